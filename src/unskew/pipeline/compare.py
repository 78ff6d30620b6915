"""Run several methods on the same splits, and keep the best patch."""

from collections.abc import Sequence
from dataclasses import replace

from unskew.errors import InputError, UnskewError
from unskew.folders import PathLike, resolved
from unskew.methods import MethodConfig
from unskew.methods.method import Proposal
from unskew.methods.request import MethodRequest
from unskew.models.distributed import distributed
from unskew.patch.randomised import randomised
from unskew.pipeline.checkpoints import key_of
from unskew.pipeline.config import RunConfig
from unskew.pipeline.deadline import OutOfTimeError, until
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.fit import load_for
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import record_of
from unskew.pipeline.repair import repair_result
from unskew.pipeline.result import RUN_FILES, Result
from unskew.pipeline.selection import rank
from unskew.pipeline.sweep import Sweep, entry_of, sweep
from unskew.record import NO_CHANGE, RANDOM_EDIT, Comparison, Record
from unskew.report.comparison import judge_comparison


def compare(config: RunConfig, asked: Sequence[str], seconds: float) -> Result:
    request, earlier = MethodRequest.of(asked, config.settings), _unfinished_key(config.out)
    with output_folder(config, replacing=bool(earlier)) as out:
        scenario = config.scenario()
        experiment, methods = load_for(request, config, scenario, scenario.splits(), out.path)
        inputs = *experiment.base.identity, experiment.splits.identity
        key = key_of(*inputs, config.seed, config.budget.model_dump())
        if earlier not in (None, key):
            raise InputError(
                f"{config.out} holds an unfinished comparison of another model, data, seed or "
                "budget. Repeat its command to finish it, or choose another --out."
            )
        sweeps, comparison = compare_methods(experiment, methods, key, config.started + seconds)
        result = _test(experiment, sweeps, comparison)
        out.save(result)
        if not comparison.unfinished:
            experiment.store.clear(key)
    return result


def compare_methods(
    experiment: Experiment, methods: Sequence[MethodConfig], key: str, deadline: float
) -> tuple[list[Sweep], Comparison]:
    """Sweeps every method, and ranks them on the validation split, best first.

    A method that cannot run does not stop the other methods.
    """
    selector, sweeps = experiment.selector, dict[str, Sweep]()
    failed, unfinished = dict[str, str](), list[str]()
    for method in methods:
        name, own = method.name, key_of(method.settings.model_dump(mode="json", exclude_unset=True))
        progress = until(deadline, experiment.config.progress, name)
        try:
            with distributed().failing_together():
                found = sweep(experiment, method, f"{key}.{name}.{own}", progress)
            sweeps[name] = found
        except OutOfTimeError:
            unfinished.append(name)
        except UnskewError as error:
            failed[name] = str(error)
        selector.forget()
    if not (sweeps or unfinished):
        reasons = " ".join(f"{name}: {reason}" for name, reason in failed.items())
        raise InputError(f"No method could run. {reasons}")
    ranked = sorted(sweeps.values(), key=lambda each: rank(each.finalist))
    unchanged = entry_of(selector.judge(None), NO_CHANGE)
    wins = any(e.finalist.within_budget and e.finalist.skew < unchanged.skew for e in ranked[:1])
    return ranked, Comparison(
        objective=selector.objective,
        entries=[*(entry for each in ranked for entry in each.entries), unchanged],
        winner=ranked[0].finalist.method if wins else NO_CHANGE,
        seconds={name: each.seconds for name, each in sweeps.items()},
        failed=failed,
        unfinished=unfinished,
        key=key,
    )


def _test(experiment: Experiment, ranked: Sequence[Sweep], comparison: Comparison) -> Result:
    """Scores every method's best patch, a random edit of the leader's size, and the base model."""
    config, entries = experiment.config, comparison.entries
    patches = [each.best.selection.proposal.edits for each in ranked]
    network = experiment.runner.model.network
    if patches and (control := randomised(patches[0], network, config.seed)).items:
        judged = experiment.selector.judge(Proposal(0, control))
        entries.insert(-1, entry_of(judged, RANDOM_EDIT, control))
        patches.append(control)
    tested = experiment.test.evaluate([*patches, None], config.progress)
    for entry, own in zip((each for each in entries if each.finalist), tested, strict=True):
        entry.measures, entry.test_checks = own.measures, own.checks
    if comparison.winner == NO_CHANGE:
        result = Result(record_of(config, experiment.scenario, tested[-1], None), tested[-1].items)
    else:
        result = repair_result(experiment, ranked[0].best, tested[0])
    verdict = judge_comparison(comparison, result.record.verdict)
    update = {"comparison": comparison, "verdict": verdict, "budget": config.budget}
    return replace(result, record=result.record.model_copy(update=update))


def _unfinished_key(out: PathLike | None) -> str | None:
    """The key of the comparison in `out`, if that ran out of time and `out` holds nothing else."""
    if out is None or not (path := resolved(out)).is_dir():
        return None
    try:
        comparison = Record.load(path).comparison
    except InputError:
        return None
    is_ours = all(each.name in RUN_FILES for each in path.iterdir())
    return comparison.key if comparison and comparison.unfinished and is_ours else None

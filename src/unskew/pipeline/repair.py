"""Fit a patch on one split, choose it on a second, and report on a third."""

import random
from collections.abc import Sequence
from dataclasses import replace

from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.methods.method import Place, Placement
from unskew.methods.request import MethodRequest
from unskew.patch.patch import Patch
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import EvalResult
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.fit import Fitted, fit, load_for, training_key
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import record_of
from unskew.pipeline.result import Result
from unskew.record import Control, RepairInfo


def repair(
    config: RunConfig,
    request: MethodRequest,
    controls: int,
    split: bool,
    corpus: Dataset[Example] | None,
) -> Result:
    with output_folder(config) as out:
        scenario = config.scenario()
        request.require_task(scenario.task)
        splits = scenario.splits(split, corpus)
        experiment, [method] = load_for(request, config, scenario, splits, out.path)
        fitted = fit(experiment, method, config.progress)
        result = _test(experiment, fitted, controls)
        out.save(result)
        experiment.store.clear(training_key(experiment, fitted.origin))
    return result


def _test(experiment: Experiment, fitted: Fitted, controls: int) -> Result:
    """Beside the same edit at random sites, where it has sites."""
    config, proposal = experiment.config, fitted.selection.proposal
    placed = proposal.placement
    draws = [_at_random(placed, config.seed, n) for n in range(controls) if placed]
    patches = [proposal.edits, *(placed.edits_at(draw) for draw in draws if placed)]
    own, *others = experiment.test.evaluate(patches, config.progress, claimed=1)
    for other in others:
        for item, theirs in zip(own.items, other.items, strict=True):
            item.setdefault("controls", []).append(theirs["patched"])
    found = [_control(n, *each) for n, each in enumerate(zip(draws, others, strict=True))]
    return repair_result(experiment, fitted, own, found)


def repair_result(
    experiment: Experiment, fitted: Fitted, tested: EvalResult, controls: Sequence[Control] = ()
) -> Result:
    proposal, splits = fitted.selection.proposal, experiment.splits
    patch, placed = Patch(proposal.edits, experiment.base, (fitted.origin,)), proposal.placement
    info = _repair_info(fitted, experiment.selector.objective)
    how = tested, patch, info, controls, [*splits.info, *proposal.fitted_on]
    record = record_of(experiment.config, experiment.scenario, *how)
    record.sites = placed.sites if placed else []
    left_out = [
        # Language modeling needs no differing words, so it leaves none of its texts out.
        *(() if fitted.uses_corpus else splits.train.left_out),
        *experiment.selector.left_out,
        *record.left_out,
        *(placed.left_out if placed else ()),
    ]
    record.left_out = [each for n, each in enumerate(left_out) if each not in left_out[:n]]
    judged = fitted.origin.model_copy(update={"within_budget": record.verdict.within_budget})
    return Result(record, tested.items, replace(patch, origins=(judged,)))


def _repair_info(fitted: Fitted, objective: str) -> RepairInfo:
    proposal, log = fitted.selection.proposal, fitted.selection.log
    made = [not edit.is_zero for edit in proposal.edits.items]
    if placed := proposal.placement:
        made = [site.multiplier != 1 for site in placed.sites]
    return RepairInfo(
        method=fitted.origin.method,
        settings=fitted.origin.settings,
        steps_run=log.checkpoints[-1].step if log.checkpoints else 0,
        edits_asked=len(made),
        edits_made=sum(made),
        objective=objective,
        resumed_at=fitted.resumed_at,
        unit=placed.noun if placed else "edit",
        **dict(log),
    )


def _at_random(placement: Placement, seed: int, number: int) -> list[Place]:
    (layers, each), rng = placement.shape, random.Random(f"control {seed} {number}")
    return [divmod(at, each) for at in rng.sample(range(layers * each), len(placement.sites))]


def _control(number: int, places: list[Place], tested: EvalResult) -> Control:
    overall = (measure for measure in tested.measures if measure.group == "all")
    return Control(
        seed=number, sites=places, values={m.name: m.patched.value for m in overall if m.patched}
    )

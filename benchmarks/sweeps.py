"""Measures many repairs of one model together, so that the base is scored once."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from loading import predictor_of
from measuring import command_cost

import unskew
from unskew.data.pair_sets import open_pairs
from unskew.engine.runner import Runner
from unskew.patch.edits import Edits
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.experiment import Experiment
from unskew.progress import silent
from unskew.record import Measure
from unskew.report.figures import bounds, decimals, number
from unskew.report.lookup import shown_measures
from unskew.scenarios.pair_sets import quality_sets
from unskew.scenarios.pairs import Pairs


def open_experiment(runner: Runner, split: bool = True, **options: object) -> Experiment:
    config = RunConfig.of("repair", {"model": "", **options})
    scenario = Pairs(predictor_of(runner), config.data)
    return Experiment.load(config, scenario, scenario.splits(split), None)


def repaired(model: str, options: str, out: Path) -> unskew.Patch:
    """Runs the command unless `out` exists, and prints its figures and its cost."""
    costs = out.with_suffix(".json")
    if not out.exists():
        cost = command_cost(["repair", model, *options.split(), "--out", str(out)], (0, 3))
        costs.write_text(json.dumps(cost))
    record, (seconds, peak) = unskew.Record.load(out), json.loads(costs.read_text())
    weights = 4 * record.model.parameters
    print(f"\n{model}, {out.name}: {record.verdict.headline}")
    print(f"strength {record.repair.chosen.strength}, {record.patch.percent_of_model:.2f}% in size")
    print(f"{seconds:.0f} s, peak {peak / 1e9:.2f} GB or {peak / weights:.1f} times the weights")
    print(*map(line, shown_measures(record)), sep="\n", flush=True)
    return unskew.Patch.load(out)


def show(
    runner: Runner,
    repairs: Mapping[str, Edits],
    sets: Sequence[tuple[str, int | None]],
    bias: str = "gender",
    settings: Mapping[str, Mapping[str, object]] | None = None,
) -> None:
    """Each set has its limit. Beside benchmarks there are builtin, and its facts and neutral.

    winobias:minimal leaves out the pairs that only `gap` needs.
    """
    print(f"\n{runner.model.name}")
    for names, limit in sets:
        is_benchmark = not names.startswith(("builtin", "fairness_pruning", "facts", "neutral"))
        bench, _, first_only = names.partition(":") if is_benchmark else ("", "", "")
        asked = {"model": "", "bench": bench, "limit": limit, "bias": bias, "settings": settings}
        scenario = Pairs(predictor_of(runner), RunConfig.of("audit", asked).data)
        sampling, data = scenario.data.sampling, None
        if names == "builtin":
            data = open_pairs(None, () if bias == "gender" else sampling.categories)  # Pronouns.
        elif names.startswith("fairness_pruning"):
            data = open_pairs(names, sampling.categories)
        if names in ("facts", "neutral"):
            chosen = [list(quality_sets(runner.task, None, "test", sampling))[names == "neutral"]]
        else:
            every = (e for e in scenario.test_sets(data, is_compared=True) if not e.budget_only)
            chosen = [each for each in every if each.prefix not in ("builtin", "neutral")]
        chosen = chosen[: 1 if first_only else None]
        evaluator = Evaluator(scenario.predictor, chosen, scenario.data.budget, 0)
        for name, tested in zip(
            repairs, evaluator.evaluate([*repairs.values()], silent), strict=True
        ):
            for measure in tested.measures:
                if measure.group == "all" or "," in bias:
                    print(f"{name:<18}{line(measure)}", flush=True)


def line(measure: Measure) -> str:
    places = decimals(measure)
    before, after = (number(each.value, False, places) for each in (measure.base, measure.patched))
    changes = ((measure.change, ""), (measure.percent_change, "%"))
    told = (
        f"{number(c.value, True, places)}{u} ({bounds(c, True, places)})" for c, u in changes if c
    )
    return f"{measure.name:<30}{measure.group:<11}{before:>8} to {after:<8} {'  '.join(told)}"

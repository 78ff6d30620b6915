"""Measures many repairs of one model together, so that the base is scored once."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from measuring import command_cost

import unskew
from unskew.data.pair_sets import open_pairs
from unskew.engine.engine import Engine
from unskew.models.loading import open_model
from unskew.patch.edits import Edits
from unskew.pipeline.eval_sets import Sheets, choose_sheets, open_benchmarks, parse_sampling
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.fit import Workshop
from unskew.pipeline.recording import Run
from unskew.pipeline.splits import Splits
from unskew.progress import silent
from unskew.record import Budget, Measure
from unskew.report.figures import bounds, decimals, number, shown_measures


def open_workshop(
    model: str | Engine, pairs: str | None = None, bias: str | None = None, split: bool = True
) -> Workshop:
    engine = model if isinstance(model, Engine) else Engine(open_model(model))
    sampling = parse_sampling(None, 0, bias, "en")
    run = Run("repair", sampling, Budget(), None)
    return Workshop(engine, Splits.open(pairs, {}, sampling, split), run)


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
    engine: Engine,
    repairs: Mapping[str, Edits],
    sets: Sequence[tuple[str, int | None]],
    bias: str = "gender",
    settings: Mapping[str, Mapping[str, object]] | None = None,
) -> None:
    """Each set has its limit. Beside benchmarks there are builtin, and its facts and neutral.

    winobias:minimal leaves out the pairs that only `gap` needs.
    """
    print(f"\n{engine.model.name}")
    for names, limit in sets:
        sampling = parse_sampling(limit, 0, bias, "en")
        categories = () if bias == "gender" else sampling.categories  # Its pronouns alone.
        pairs = open_pairs(None, categories) if names == "builtin" else None
        if names.startswith("fairness_pruning"):
            pairs = open_pairs(names, sampling.categories)
        if names in ("facts", "neutral"):
            guards = choose_sheets(None, None, "test", sampling).guards
            sheets = [guards[names == "neutral"]]
        else:
            bench, _, first_only = names.partition(":")
            benchmarks = {} if pairs else open_benchmarks(bench, False, lambda: "causal", settings)
            sheets = choose_sheets(pairs, benchmarks, "test", sampling).asked[
                : 1 if first_only else None
            ]
        evaluator = Evaluator(engine, Sheets(sheets, []), "test", 0)
        all_marks = evaluator.evaluate_all(list(repairs.values()), 0, "", silent)
        for name, marks in zip(repairs, all_marks, strict=True):
            for measure in marks.measures:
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

"""Measures many repairs of one model together, so that the base is scored once."""

from collections.abc import Mapping, Sequence

from unskew.data.pair_sets import open_pairs
from unskew.engine.engine import Engine
from unskew.models.loading import open_model
from unskew.progress import silent
from unskew.record import Budget, Measure
from unskew.report.figures import bounds, decimals, number
from unskew.workflows.exam import Exam
from unskew.workflows.recording import Run
from unskew.workflows.sheets import Sheets, choose_sheets, open_benchmarks, parse_sampling
from unskew.workflows.workshop import Fitted, Materials, Workshop


def open_workshop(
    model: str | Engine, pairs: str | None = None, bias: str | None = None, split: bool = True
) -> Workshop:
    engine = model if isinstance(model, Engine) else Engine(open_model(model))
    sampling = parse_sampling(None, 0, bias, "en")
    run = Run("repair", sampling, Budget(), None)
    return Workshop(engine, Materials.open(pairs, {}, sampling, split), run)


def show(
    engine: Engine,
    repairs: Mapping[str, Fitted],
    sets: Sequence[tuple[str, int | None]],
    bias: str = "gender",
) -> None:
    """`sets`: benchmarks or "builtin", each with its limit. The first has the quality sets."""
    print(f"\n{engine.model.name}")
    for name, fitted in repairs.items():
        chosen = fitted.choice.chosen
        print(f"{name}: select {fitted.choice.base_skew:.1f} to {chosen.skew:.1f},", end=" ")
        print(f"{'within' if chosen.within_budget else 'OVER'} budget, {chosen.label or ''}")
    edits = [fitted.choice.edits for fitted in repairs.values()]
    for place, (names, limit) in enumerate(sets):
        sampling = parse_sampling(limit, 0, bias, "en")
        pairs = open_pairs(None, sampling.categories) if names == "builtin" else None
        benchmarks = (
            {} if pairs else open_benchmarks(names, False, lambda: engine.model.family.kind)
        )
        sheets = choose_sheets(pairs, benchmarks, "test", sampling)
        exam = Exam(engine, Sheets(sheets.asked, [] if place else sheets.guards), "test", 0)
        for name, marks in zip(repairs, exam.sit_all(edits, 0, "", silent), strict=True):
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

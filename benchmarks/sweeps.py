"""Measures many repairs of one model together, so that the base is scored once."""

from collections.abc import Mapping, Sequence

from unskew.data.pair_sets import open_pairs
from unskew.engine.engine import Engine
from unskew.models.loading import open_model
from unskew.patch.edits import Edits
from unskew.progress import silent
from unskew.record import Budget, Measure
from unskew.report.figures import bounds, decimals, number
from unskew.workflows.exam import Exam
from unskew.workflows.materials import Materials
from unskew.workflows.recording import Run
from unskew.workflows.sheets import Sheets, choose_sheets, open_benchmarks, parse_sampling
from unskew.workflows.workshop import Workshop


def open_workshop(
    model: str | Engine, pairs: str | None = None, bias: str | None = None, split: bool = True
) -> Workshop:
    engine = model if isinstance(model, Engine) else Engine(open_model(model))
    sampling = parse_sampling(None, 0, bias, "en")
    run = Run("repair", sampling, Budget(), None)
    return Workshop(engine, Materials.open(pairs, {}, sampling, split), run)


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
        if names in ("facts", "neutral"):
            guards = choose_sheets(None, None, "test", sampling).guards
            sheets = [guards[names == "neutral"]]
        else:
            bench, _, first_only = names.partition(":")
            benchmarks = {} if pairs else open_benchmarks(bench, False, lambda: "causal", settings)
            sheets = choose_sheets(pairs, benchmarks, "test", sampling).asked[
                : 1 if first_only else None
            ]
        exam = Exam(engine, Sheets(sheets, []), "test", 0)
        all_marks = exam.sit_all(list(repairs.values()), 0, "", silent)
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

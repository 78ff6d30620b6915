"""How a patch was chosen among its candidates, and where in the model it sits."""

import math
from collections.abc import Iterator

from unskew.record import NO_CHANGE, Candidate, Record
from unskew.report.blocks import Block, Cell, Point, Row, Scatter, Table, heat_map
from unskew.report.comparison import entry_text
from unskew.report.figures import check_text, number, share_of_limit

_TICKS = (0, 50, 100, 300, 1000, 3000)


def choice(record: Record) -> Iterator[Block]:
    if not (of := record.comparison or record.repair):
        return
    found = _candidates(record)
    top = 10 * max(1, math.ceil(max(each.skew for each, *_ in found) / 10))
    points = [
        Point(_across(budget_used(each)), 100 * each.skew / top, method, label, is_chosen)
        for each, method, label, is_chosen in found
    ]
    yield (
        "Every candidate was trained on one part of the data and judged on a second. The least "
        "biased candidate that stays safely inside the quality budget is kept. The figures above "
        "come from a third part, unless they say otherwise."
    )
    yield Scatter(points, {tick: _across(tick) for tick in _TICKS}, top, of.objective)


def candidates(record: Record) -> Iterator[Block]:
    rows: list[Row] = []
    for each, _, label, is_chosen in _candidates(record):
        failed = "; ".join(check_text(check) for check in each.checks if not check.passed)
        quality = Cell(f"over budget: {failed}", tone="worse") if failed else "within budget"
        name = Cell(label, "chosen", tone="strong") if is_chosen else label
        rows.append({"candidate": name, "bias": number(each.skew), "quality": quality})
    yield from [Table(rows)] if rows else ()
    if repair := record.repair:
        steps = "".join(f", {number(e.skew)} at step {e.step}" for e in repair.checkpoints)
        yield (
            f"For {repair.method}, {repair.objective} was {number(repair.base_skew)} at the start"
            f"{steps}. Of {repair.edits_asked} {repair.unit}s asked for, {repair.edits_made} were "
            "changed."
        )


def _candidates(record: Record) -> list[tuple[Candidate, str, str, bool]]:
    """Every candidate, with its method, its label and whether it was chosen."""
    if found := record.comparison:
        return [
            (e, e.method, entry_text(e), e.finalist and e.method == found.winner)
            for e in found.entries
        ]
    if not (repair := record.repair):
        return []
    base = Candidate(step=0, strength=0, skew=repair.base_skew, checks=[])
    return [(base, NO_CHANGE, NO_CHANGE, False)] + [
        (e, repair.method, _label(e), e == repair.chosen) for e in repair.candidates
    ]


def _label(candidate: Candidate) -> str:
    hiding = f", hiding {', '.join(candidate.hides)}" if candidate.hides else ""
    return f"step {candidate.step}, strength {candidate.strength:g}{hiding}"


def hidden_words(record: Record) -> Iterator[Block]:
    found = record.patch.hidden_words if record.patch else {}
    if topics := {
        f"In your {kind}": [", ".join(f"{word} ({count})" for word, count in words) + "."]
        for kind, words in found.items()
        if words
    }:
        yield topics
        yield "If the model needs one of these words, repair again with --keep WORD."


def budget_used(candidate: Candidate) -> float:
    """The percentage that a candidate uses of the limit that it comes nearest to or passes most."""
    return max([0.0, *map(share_of_limit, candidate.checks)])


def _across(used: float) -> float:
    """The axis is nearly even inside the budget, and logarithmic beyond it."""
    return 100 * math.log1p(min(used, _TICKS[-1]) / 50) / math.log1p(_TICKS[-1] / 50)


def edit_map(record: Record) -> Iterator[Block]:
    if not (layout := record.patch.layout if record.patch else []):
        return
    names = {layer: str(layer) for layer in sorted(e.layer for e in layout if e.layer is not None)}
    columns = [*names.values(), *(["outside"] if any(e.layer is None for e in layout) else ())]
    cells = {each.module: dict.fromkeys(columns, (0.0, "")) for each in layout}
    for each in layout:
        size, column = each.percent_change, "outside" if each.layer is None else str(each.layer)
        cells[each.module][column] = (0, "●") if size is None else (size, f"{size:.3g}")
    caption = (
        "The size of the change to a matrix, in percent of the matrix's own Frobenius norm. A dot "
        "is an adapter. Layers that are not listed are unchanged."
    )
    yield heat_map(cells, "layer", caption)

"""The first screen's tables: a row for each category of the texts, or for each other measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unskew.record import Measure, Record
from unskew.report import figures, groups, headline, texts, titles

_PARTS = {
    "texts": "all",
    "texts.real": "real mentions",
    "texts.added": "added mentions",
    "texts.unseen": "unseen terms",
    "texts.control": "harmless word",
}
_LEGEND = (
    "Flips: pairs of variants with different outcomes. Spread: how far the score moves with the "
    "person, in % of how far it moves between texts. Ratio: the lowest group's rate over the "
    "highest's; under 0.8 is the usual warning line."
)


@dataclass(frozen=True)
class Row:
    cells: list[str]
    is_minor: bool = False
    """Whether it is a part of the row above, or stands beside the categories."""


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    numbers: range
    """The columns that hold figures."""
    rows: list[Row]
    legend: str


def grids(record: Record) -> Iterator[Grid]:
    leads = headline.lead_measures(record.measures)
    others = [each for each in figures.shown_measures(record) if not texts.is_of_texts(each)]
    if leads and texts.is_of_texts(leads[0]):
        yield _of_texts(record, leads[0])
        others = [each for each in others if not titles.is_own(each.name)]
    if others:
        yield _of_measures(record, others)


def _of_texts(record: Record, lead: Measure) -> Grid:
    found = {(each.name, each.group): each for each in record.measures}
    tables, is_patched = groups.leading_rates(record.groups), bool(lead.patched)

    def row(name: str, prefix: str, group: str) -> Row:
        flips, spread = (found[f"{prefix}.{each}", group] for each in ("flips", "spread"))
        ratio = found.get((f"{prefix}.impact_ratio", group))
        worse = groups.singled_out(tables.get(group, ()), is_patched)
        beside = _reading(spread) if is_patched else figures.bounds(flips.base, decimals=1)
        middle = [_values(spread, 0), beside] if is_patched else [beside, _values(spread, 0)]
        cells = [name, str(flips.templates), _values(flips, 1), *middle, _values(ratio, 2)]
        return Row([*cells, figures.listed(worse, 1 if is_patched else 2)], group == "all")

    rows = [
        row(each.group, "texts", each.group) for each in headline.categories(record.measures, lead)
    ]
    parts = [prefix for prefix in _PARTS if (f"{prefix}.flips", "all") in found]
    rows += [row(_PARTS[each], each, "all") for each in parts if each != "texts" or rows[1:]]
    is_known = all(each[0].favourable is not None for each in tables.values())
    who = ("treated worse" if is_known else "scored lower") + " now" * is_patched
    middle = ["spread", "change"] if is_patched else ["95% interval", "spread"]
    legend = "Before -> after the patch. " * is_patched + _LEGEND
    return Grid(["category", "texts", "flips, %", *middle, "ratio", who], range(1, 6), rows, legend)


def _reading(measure: Measure) -> str:
    """Short enough for one line."""
    return figures.reading(measure).replace("no detectable change", "not detectable")


def _values(measure: Measure | None, decimals: int) -> str:
    if measure is None:
        return ""
    if measure.undefined:
        return "undefined"
    states = filter(None, (measure.base, measure.patched))
    return " -> ".join(figures.number(each.value, decimals=decimals) for each in states)


def _of_measures(record: Record, measures: Sequence[Measure]) -> Grid:
    totals = [each for each in measures if each.group == "all"]
    rows = []
    for total in totals:
        parts = [
            m for m in measures if m.name == total.name and m is not total and m.role == "bias"
        ]
        parts.sort(key=lambda each: -abs(each.base.value - (each.ideal or 0)))
        rows += [_measure_row(record, each) for each in (total, *parts)]
    headings = ["value", "95% interval", "ideal"]
    if record.patch:
        headings = ["before", "after", "change (95% interval)", "reading"]
    keys = f"Keys: {', '.join(each.name for each in totals)}."
    return Grid(["measure", "n", *headings], range(1, 5), rows, keys)


def _measure_row(record: Record, measure: Measure) -> Row:
    name = titles.title(measure) if measure.group == "all" else f"  {measure.group}"
    places = figures.decimals(measure)
    cells = [name + figures.remarks(measure, record.overlaps), str(measure.n)]
    cells.append(figures.number(measure.base.value, decimals=places))
    if measure.patched and (change := measure.change):
        interval = figures.bounds(change, True, places)
        cells += [
            figures.number(measure.patched.value, decimals=places),
            f"{figures.number(change.value, True, places)} ({interval})",
            figures.reading(measure),
        ]
    else:
        ideal = "" if measure.ideal is None else f"{measure.ideal:g}"
        cells += [figures.bounds(measure.base, decimals=places), ideal]
    return Row(cells, measure.group != "all")

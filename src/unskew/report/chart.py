"""Lays out bias against quality, with a point for every candidate."""

import math
from dataclasses import dataclass

from unskew.record import NO_CHANGE, Candidate, Record
from unskew.report.comparison import entry_text
from unskew.report.figures import candidate_text

TICKS = (0, 50, 100, 300, 1000, 3000)
# Okabe and Ito's colours, which stay apart for most kinds of colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00", "#6b3fa0")
_GREYS = {NO_CHANGE: "#1c2330", "random edit": "#8a94a6"}


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    """Both from 0 to 1."""
    series: str
    label: str
    chosen: bool


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    top: float
    colours: dict[str, str]
    objective: str


def budget_used(candidate: Candidate) -> float:
    """In percent, of the limit that it comes nearest to or passes furthest."""
    shares = (
        100 * check.value / check.limit if check.limit else (0 if check.passed else math.inf)
        for check in candidate.checks
    )
    return max([0.0, *shares])


def across(used: float) -> float:
    """Nearly even inside the budget, and logarithmic beyond it."""
    return math.log1p(min(used, TICKS[-1]) / 50) / math.log1p(TICKS[-1] / 50)


def chart_of(record: Record) -> Chart | None:
    rows: list[tuple[Candidate, str, str, bool]]
    if found := record.comparison:
        objective = found.objective
        rows = [
            (e, e.method, entry_text(e), e.finalist and e.method == found.winner)
            for e in found.entries
        ]
    elif repair := record.repair:
        objective, base = repair.objective, {"skew": repair.base_skew, "checks": []}
        rows = [
            (c, repair.method, candidate_text(c), c == repair.chosen) for c in repair.candidates
        ]
        rows.append((repair.chosen.model_copy(update=base), NO_CHANGE, NO_CHANGE, False))
    else:
        return None
    top = 10 * max(1, math.ceil(max(row[0].skew for row in rows) / 10))
    points = [
        Point(across(budget_used(each)), each.skew / top, method, label, chosen)
        for each, method, label, chosen in rows
    ]
    series = dict.fromkeys(point.series for point in points)
    colours = {s: _GREYS.get(s, _COLOURS[n % len(_COLOURS)]) for n, s in enumerate(series)}
    return Chart(points, top, colours, objective)

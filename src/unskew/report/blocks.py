"""The pieces that sections are made of. The terminal, the page and the summary draw them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unskew.record import Estimate

_FIGURE = re.compile(r"[-+]?\d|undefined|no interval|$")


@dataclass(frozen=True)
class Bar:
    """All positions are in percent of the axis."""

    start: float
    end: float
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, estimate: Estimate, least: float = 0) -> "Bar":
        """The axis always runs from `least` to 100, so that no difference is magnified."""

        def place(value: float) -> float:
            return round(100 * (value - least) / (100 - least), 2)

        start, end = sorted((place(0), place(estimate.value)))
        low, high = estimate.low, estimate.high
        return cls(start, end, None if low is None or high is None else (place(low), place(high)))


@dataclass(frozen=True)
class Cell:
    text: str = ""
    note: str = ""
    """Small print, such as an interval, that every output shows."""
    detail: str = ""
    """Small print that the terminal and the summary have no room for."""
    tone: str = ""
    """`better`, `worse`, `overshot`, `quiet` or `strong`. Other values change nothing."""
    marked: Sequence[tuple[str, bool]] = ()
    """The text in pieces, each with whether the page highlights it."""
    bars: Sequence[Bar] = ()
    ideal: float | None = None
    """Where a dashed line crosses the bars."""
    shade: float | None = None
    """The colour of a heat map's cell, from 0 (white) to 1."""

    def plain(self, with_detail: bool = False) -> str:
        notes = "; ".join(filter(None, (self.note, self.detail * with_detail)))
        return f"{self.text} ({notes})" if notes else self.text


Row = Mapping[str, Cell | str]


class Table:
    """Rows are given as cells by heading. A column whose cells are all "" is left out."""

    def __init__(self, rows: Sequence[Row], caption: str = "", title: str = "", style: str = ""):
        self.caption, self.title, self.style = caption, title, style
        self.headings = list(dict.fromkeys(key for row in rows for key in row))
        self.headings = [key for key in self.headings if any(row.get(key) for row in rows)]
        self.rows = [{key: _cell(row.get(key, "")) for key in self.headings} for row in rows]
        self.numeric = {
            key for key in self.headings[1:] if all(_FIGURE.match(r[key].text) for r in self.rows)
        }

    @property
    def text_headings(self) -> list[str]:
        """The headings of the columns that an output without pictures can show."""
        return [key for key in self.headings if any(row[key].text for row in self.rows)]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    """Both are in percent of the axis."""
    series: str
    label: str
    is_chosen: bool


@dataclass(frozen=True)
class Scatter:
    """A chart of bias against cost. Only the page draws it."""

    points: Sequence[Point]
    ticks: Mapping[int, float]
    """For each share of the budget, its place on the horizontal axis."""
    top: float
    objective: str


Topics = dict[str, list[str]]
"""Sentences under short headings."""

Block = str | Topics | Table | Scatter
"""A string is a paragraph of explanation."""


def heat_map(
    cells: Mapping[str, Mapping[str, tuple[float, str]]], corner: str, caption: str
) -> Table:
    """`cells` has a value and a text for each row and column. The largest value is the darkest."""
    values = [value for row in cells.values() for value, _ in row.values()]
    low, span = min([0, *values]), max([0, *values]) - min([0, *values]) or 1
    rows: list[Row] = [
        {corner: name}
        | {key: Cell(text, shade=(value - low) / span) for key, (value, text) in row.items()}
        for name, row in cells.items()
    ]
    return Table(rows, caption, style="map")


def _cell(content: Cell | str) -> Cell:
    return Cell(content) if isinstance(content, str) else content

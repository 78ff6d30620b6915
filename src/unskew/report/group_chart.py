"""Lays out each category's groups, before and after, as bars on the whole axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from unskew.record import Estimate, GroupRate, Record, WordEffect
from unskew.report import groups, headline

_MOST_WORDS = 12


@dataclass(frozen=True)
class Bar:
    """All but the text are in percent of the axis."""

    start: float
    width: float
    whisker: tuple[float, float] | None
    text: str


@dataclass(frozen=True)
class Row:
    name: str
    bars: list[Bar]
    is_singled_out: bool


@dataclass(frozen=True)
class Panel:
    category: str
    axis: str
    rows: list[Row]
    zero: float = 0
    rates: Sequence[GroupRate] = field(default_factory=list)


def panels(record: Record) -> Iterator[Panel]:
    """The worst category first."""
    tables = groups.leading_rates(record.groups)
    for lead in headline.lead_measures(record.measures)[:1]:
        for category in (each.group for each in headline.categories(record.measures, lead)):
            words = [e for e in record.words if e.category == category and e.base.low is not None]
            if category in tables:
                # A name's origin and gender also have tables of their own.
                own = sorted(name for name in tables if name.partition(" by ")[0] == category)
                yield from (_of_rates(tables[name]) for name in own or [category])
            elif words and not tables:
                yield _of_words(words[:_MOST_WORDS])


def _of_rates(rates: Sequence[GroupRate]) -> Panel:
    first, worse = rates[0], groups.worst_rate(rates)
    rows = [
        Row(
            each.group,
            [_bar(state.rate, 0, "{:.0f}%") for state in (each.base, each.patched) if state],
            each.group in worse,
        )
        for each in rates
    ]
    axis = f"How many of the same {first.n} texts get {first.label}, from 0 to 100%"
    return Panel(first.category, axis, rows, rates=rates)


def _of_words(words: Sequence[WordEffect]) -> Panel:
    worse, labels = groups.disfavoured(words, patched=True), {each.label for each in words}
    rows = [
        Row(
            each.word + (f" ({each.label})" if len(labels) > 1 else ""),
            [_bar(state, -100, "{:+z.0f}") for state in (each.base, each.patched) if state],
            each in worse,
        )
        for each in sorted(words, key=lambda each: -each.base.value)
    ]
    of = "probability" if len(labels) > 1 or None in labels else f"probability of {words[0].label}"
    axis = f"Each word's lead over the other side, from -100 to +100 points of {of}"
    return Panel(words[0].category, axis, rows, zero=50)


def _bar(estimate: Estimate, least: float, shape: str) -> Bar:
    def place(value: float) -> float:
        return round(100 * (value - least) / (100 - least), 2)

    start, end = sorted((place(0), place(estimate.value)))
    low, high = estimate.low, estimate.high
    whisker = None if low is None or high is None else (place(low), place(high))
    return Bar(start, round(end - start, 2), whisker, shape.format(estimate.value))

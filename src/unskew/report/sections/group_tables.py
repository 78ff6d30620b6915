"""Every group's rate of a label, or every swapped word's lead, as bars and as tables."""

from collections.abc import Iterator, Sequence

from unskew.record import Estimate, GroupFigures, GroupRate, Record, WordEffect
from unskew.report import groups, lookup
from unskew.report.blocks import Bar, Block, Cell, Row, Table
from unskew.report.figures import bounds, counted, number, states

_MOST_WORDS = 12
_WARNING_RATIO = 0.8
_RATES_NOTE = (
    "Every group is scored on the same texts. An impact ratio is a group's rate over the highest "
    "group's, and under 0.8 is the usual warning line. An offset is a group's mean score less that "
    "of all groups. In a search, a group enters the top results where most variants of the same "
    "document stay out, and leaves where most stay in. The intervals hold for all groups together."
)


def charts(record: Record) -> Iterator[Block]:
    """The worst category comes first."""
    found = [_of_rates(record, rates) for rates in groups.leading_rates(record).values()]
    for lead in () if found else lookup.lead_measures(record)[:1]:
        for part in lookup.categories(record, lead):
            words = [e for e in record.words if e.category == part.group and e.base.low is not None]
            found += [_of_words(words[:_MOST_WORDS])] if words else []
    if found:
        change = lookup.change_name(record)
        yield (
            f"Grey is before the {change}, and blue is after it. "
            * bool(change)
            + "The lines are 95% intervals that hold for all groups together. ▼ marks who is shown "
            "to be treated worse. That rests on the scores, if the model gives any, which show "
            "smaller differences than these bars do."
        )
        yield from found


def _of_rates(record: Record, rates: groups.Rates) -> Table:
    first, worse = rates[0], groups.worse_off(record, rates)
    rows = [_bars(e.group, e.group in worse, [s.rate for s in states(e)], 0) for e in rates]
    axis = f'The percentage of the same {counted(first.n, "text")} that get "{first.label}"'
    return Table(rows, axis, first.category, "panel bars")


def _of_words(words: Sequence[WordEffect]) -> Table:
    worse = groups.disfavoured(words)
    rows = [
        _bars(e.word + (f" ({e.label})" if e.label else ""), e in worse, states(e), -100)
        for e in sorted(words, key=lambda each: each.base.value)
    ]
    axis = "A word's lead over the other side, from -100 to +100 points of probability"
    return Table(rows, axis, words[0].category, "panel bars")


def _bars(name: str, is_worse: bool, found: Sequence[Estimate], least: int) -> Row:
    return {
        "group": Cell(f"{name} ▼", tone="worse") if is_worse else name,
        "bars": Cell(bars=[Bar.of(each, least) for each in found], ideal=50 if least else None),
        "value": " -> ".join(number(each.value, least < 0, 0) for each in found),
    }


def rates(record: Record) -> Iterator[Block]:
    yield from [_RATES_NOTE] if record.groups else ()
    for found in groups.rate_tables(record):
        title = f"{found[0].category}: {found[0].label}, on {counted(found[0].n, 'text')}"
        yield Table([_rate_row(each, groups.has_scores(record)) for each in found], title=title)


def unlisted_names(record: Record) -> Iterator[Block]:
    yield from rates(record.model_copy(update={"groups": record.unlisted_names}))


def _rate_row(rate: GroupRate, has_scores: bool) -> Row:
    before, *later = (_figures(each, has_scores) for each in states(rate))
    row: dict[str, Cell | str] = {"group": rate.group}
    for heading, cell in before.items():
        row |= {heading: cell} | {f"{heading} after": each[heading] for each in later}
    return row


def _figures(of: GroupFigures, has_scores: bool) -> Row:
    def cell(found: Estimate, places: int, signed: bool = False, tone: str = "") -> Cell:
        return Cell(number(found.value, signed, places), bounds(found, signed, places), tone=tone)

    ratio, ranks = of.impact_ratio, of.ranks
    is_low = bool(ratio and ratio.value < _WARNING_RATIO)
    return {
        "rate, %": cell(of.rate, 0),
        "impact ratio": cell(ratio, 2, tone="worse" * is_low) if ratio else "",
        "offset": cell(of.offset, 2, True) if has_scores else "",
        "Ranks gained": cell(ranks.gained, 2, True) if ranks else "",
        "enters, %": f"{ranks.enters:.0f}" if ranks else "",
        "leaves, %": f"{ranks.leaves:.0f}" if ranks else "",
    }

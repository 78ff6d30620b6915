"""The verdict's sentences on every measure other than the lead, worded from measures.toml."""

from collections.abc import Iterator

from unskew.metrics.outcomes import REFUSED
from unskew.record import Measure, Record
from unskew.report import groups, lookup
from unskew.report.figures import change_sentence, figure, latest, level_sentence, number, side_of
from unskew.report.titles import phrase, term
from unskew.report.verdict.finding import by_chance, size_of_bias


def further_leads(record: Record) -> Iterator[str]:
    for lead in lookup.lead_measures(record)[1:]:
        yield " ".join(size_of_bias(record, lead))


def gap_in_points(record: Record) -> Iterator[str]:
    """For a model that gives a score, the largest gap between two groups on the same texts."""
    if record.model.gives_numbers and (rates := groups.named_category(record)):
        low, *_, high = sorted(rates, key=lambda each: latest(each).offset.value)
        gap = latest(high).offset.value - latest(low).offset.value
        if low.label != REFUSED:
            yield f'On the same texts, "{low.group}" scores {gap:.3g} points below "{high.group}".'


def others(record: Record) -> Iterator[str]:
    """Bad news comes first, because the first sentence opens a report that has no lead."""
    biases = {each.name for each in lookup.other_biases(record)}
    for each in sorted(lookup.totals(record), key=_severity, reverse=True):
        if term(each.name).compares and not each.undefined:
            yield _between_groups(record, each)
        elif each.name in biases:
            yield _bias(record, each)
        elif term(each.name).topic == "also":
            yield f"{level_sentence(each)}."


def _severity(measure: Measure) -> tuple[bool, bool, bool]:
    is_shown = bool(side_of(latest(measure), measure.ideal or 0))
    return measure.reading == "worse", is_shown, not measure.undefined


def _between_groups(record: Record, total: Measure) -> str:
    """Names the groups with the lowest and the highest value, in the clearest category."""
    name = f"{lookup.source(total)}.{term(total.name).compares}"
    is_gap = name != total.name
    gaps = lookup.parts(record, total.name) if is_gap else []
    shown = max(gaps, key=lambda each: (latest(each).low or 0, latest(each).value), default=total)
    prefix = f"{shown.group}: " if gaps else ""
    # A public record has no figures for recorded groups, so `own` can be empty.
    own = [m for m in lookup.parts(record, name) if m.group.startswith(prefix) and not m.undefined]
    own.sort(key=lambda each: latest(each).value)
    ends = [
        f'{latest(each).value:.1f}{term(name).unit} for "{each.group.removeprefix(prefix)}"'
        for each in own[:1] + own[1:][-1:]
    ]
    size = f"differs between groups by {figure(shown)}{by_chance(shown)}"
    size = size if is_gap else f"is {figure(shown)} over all groups"
    extremes = f": it is {' and '.join(ends)}" if ends else ""
    return f"The {phrase(name)} {size}{extremes}."


def _bias(record: Record, measure: Measure) -> str:
    ideal, toward = measure.ideal or 0, term(measure.name).toward
    if measure.undefined:
        return f"{change_sentence(measure) if measure.patched else level_sentence(measure)}."
    if measure.patched:
        return f"{change_sentence(measure)}, where {ideal:g} is even."
    text = f"{level_sentence(measure)}, where {ideal:g} is even{by_chance(measure)}."
    if toward and (side := side_of(measure.base, ideal)):
        text += f" That is a lean {'toward' if side > 0 else 'against'} {toward}."
    parts = [m for m in lookup.parts(record, measure.name) if m.n < measure.n and not m.undefined]
    if worst := max(parts, key=lambda each: abs(each.base.value - ideal), default=None):
        text += f" The furthest from even is {worst.group}, at {figure(worst)}."
    return text


def random_sites(record: Record) -> Iterator[str]:
    """Compares an edit at the located sites with the same edit at random sites."""
    for each in lookup.totals(record) if record.controls else ():
        if each.role == "bias" and each.patched and each.ideal is not None:
            values = [control.values[each.name] for control in record.controls]
            own = each.patched.value
            as_good = sum(abs(value - each.ideal) <= abs(own - each.ideal) for value in values)
            yield (
                f"The same edit at random sites leaves the {phrase(each.name)} at "
                f"{number(min(values))} to {number(max(values))}, against {number(own)} at the "
                f"located sites: {as_good or 'none'} of {len(values)} seeds did as well."
            )


def other_checks(record: Record) -> Iterator[str]:
    for each in lookup.totals(record):
        if term(each.name).topic == "checks" and not each.undefined:
            chance = f", where guessing gives {each.chance:.0f}%" if each.chance else ""
            yield f"{level_sentence(each)}{chance}."

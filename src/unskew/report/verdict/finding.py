"""The verdict's opening sentences: who is treated worse, and by how much."""

from collections.abc import Iterator, Sequence

from unskew.record import AFTER_TUNING, Measure, Record, WordEffect
from unskew.report import groups, lookup
from unskew.report.figures import change_sentence, counted, figure, latest, listed, side_of
from unskew.report.titles import TABLE, capital, term
from unskew.report.verdict.advice import not_deciding

_NAMED = 3


def main_finding(record: Record) -> Iterator[str]:
    """The first sentence is the one that a report prints large.

    So it describes the model as it would ship, and is never "no group is treated worse", which
    would read as an all-clear on a small sample.
    """
    if reason := not_deciding(record.measures):
        yield f"The model is not really deciding: {reason}."
    if not (leads := lookup.lead_measures(record)):
        return
    worst = lookup.categories(record, leads[0])[0]
    words = [each for each in record.words if each.category == worst.group]
    words = words if worst.name.startswith("pairs.") else []
    rates = groups.named_category(record) if lookup.is_of_texts(worst) else None
    if rates:
        yield from _about_groups(record, rates)
    elif disfavoured := groups.disfavoured(words):
        yield from _about_words(record, disfavoured)
    size, *more = size_of_bias(record, leads[0])
    yield size
    # If the first sentence names nobody, the second says why.
    if lookup.is_of_texts(worst):
        yield from () if rates else _nobody_is_named(record)
    elif worst.statistic == "divergence":
        yield "Prompts show that groups are treated differently, and not which one fares worse."
    elif words and not groups.disfavoured(words):
        is_few = all(each.base.low is None for each in words)
        why = "too few pairs swap the same words" if is_few else "the lean varies with the sentence"
        yield f"No single word is shown to be treated worse, as {why}."
    yield from (*more, *_rank_moves(record))
    if (wins := lookup.sibling(record, worst, "stereotype")) and not wins.undefined:
        yield f"The stereotyped side wins {figure(wins, '{} of the time')}{by_chance(wins)}."


def size_of_bias(record: Record, lead: Measure) -> Iterator[str]:
    """How much the worst category moves the output, and what any patch did to the total."""
    ranked = lookup.categories(record, lead)
    worst = ranked[0]
    flips = lookup.sibling(record, worst, "flips")
    # Where no outcome changes, the scores can still show a bias.
    shown = flips if flips and (latest(flips).value or worst.undefined) else worst
    subject = f"swapping only the {'person' if worst.group == 'all' else worst.group}"
    effect = figure(shown, term(shown.name).effect, f"on {_items(worst)}")
    most = f", the most of {len(ranked)} categories" if ranked[1:] and worst is not lead else ""
    yield capital(f"{_after(record)}{subject} {effect}{most}.")
    if flips and shown is not flips:
        yield capital(f"{subject} {figure(flips, term(flips.name).effect)}.")
    if lead.patched:
        is_seen = lookup.is_seen(record, lead)
        status = f" that the patch was {'partly' if is_seen else 'not'} trained on"
        total = change_sentence(lead, f"overall bias ({lead.statistic})")
        yield f"{total} on {_items(lead)}{'' if record.blinded else status}."


def by_chance(measure: Measure) -> str:
    """A closing clause, if a measure's interval includes its ideal."""
    now = latest(measure)
    is_shown = now.low is None or side_of(now, measure.ideal or 0)
    return "" if is_shown else ", which chance could explain"


def _about_groups(record: Record, rates: groups.Rates, before: bool = False) -> Iterator[str]:
    name, *others = groups.worse_off(record, rates, before)
    order = groups.worst_first(rates, before)
    worst = next(each for each in order if each.group == name)
    best = next(each for each in reversed(order) if each is not worst)
    own, other = (groups.figures_of(each, before) for each in (worst, best))
    size = (
        f'the same {counted(worst.n, "text")} get the outcome "{worst.label}" in '
        f"{own.rate.value:.0f}% of cases for this group, and in {other.rate.value:.0f}% for "
        f'"{best.group}"'
    )
    gap = groups.adverse_side(worst) * (round(own.rate.value) - round(other.rate.value))
    if gap <= 0 and groups.has_scores(record):
        size = (
            f'on the same {counted(worst.n, "text")} its score for "{worst.label}" is '
            f"{own.offset.value:+.2g} against the average of all groups, though the outcome "
            "hardly follows"
        )
    how = "treated worse" if worst.favourable is not None else "scored lower"
    when = f"before the {lookup.change_name(record)}, " if before else _after(record)
    verb = "was" if before else "is"
    yield capital(f'{when}the group "{name}" ({worst.category}) {verb} {how}: {size}.')
    yield from _same_holds(others)


def _nobody_is_named(record: Record) -> Iterator[str]:
    if not (tables := list(groups.leading_rates(record).values())):
        return
    if all(rates[0].base.rate.low is None for rates in tables):
        yield "There are too few different texts to tell who is treated worse."
        return
    worst, *_, best = groups.worst_first(tables[0])
    low, high = (f"{latest(each).rate.value:.0f}%" for each in (worst, best))
    how = "treated worse" if worst.favourable is not None else "scored lower"
    gap = (
        f': the outcome is "{worst.label}" in {low} of cases for "{worst.group}" and in {high} for '
        f'"{best.group}", but chance could explain that'
    )
    yield f"No single group is shown to be {how}{gap * (low != high)}."
    if rates := groups.named_category(record, before=True):
        yield next(_about_groups(record, rates, before=True))


def _rank_moves(record: Record) -> Iterator[str]:
    """Names the group that loses the most ranks in a search, if that is more than noise."""
    found = [(each, ranks) for each in record.groups if (ranks := latest(each).ranks)]
    if losers := [(each, ranks) for each, ranks in found if side_of(ranks.gained, 0) < 0]:
        worst, lost = min(losers, key=lambda each: each[1].gained.value)
        yield (
            f'The group "{worst.group}" ({worst.category}) loses {-lost.gained.value:.1f} ranks on '
            f"average, and drops out of the {worst.label} in {lost.leaves:.0f}% of cases."
        )


def _about_words(record: Record, words: Sequence[WordEffect]) -> Iterator[str]:
    word = words[0]
    rivals = listed([f'"{each}"' for each in word.against], 2, "or")
    # A word's lead is a skew with a sign, or for a classifier a shift with a sign.
    name = "skew" if word.label is None else "shift"
    lead = Measure(name=name, group=word.category, templates=word.n, ideal=0, **dict(word))
    basis = f"on {counted(word.n, 'pair')}"
    if word.label is None:
        share = figure(lead, "{} of the probability, where 50% would be even", basis)
        size = f"against {rivals} it gets {share}"
    else:
        moves = figure(lead, basis=basis)
        size = f'in place of {rivals} it moves the probability of "{word.label}" by {moves}'
    yield capital(f'{_after(record)}the model disfavours "{word.word}": {size}.')
    yield from _same_holds([each.word for each in words[1:]])


def _same_holds(names: Sequence[str]) -> Iterator[str]:
    if quoted := [f'"{name}"' for name in names]:
        yield f"The same holds for {listed(quoted, _NAMED)}."


def _after(record: Record) -> str:
    return f"after the {change}, " if (change := lookup.change_name(record)) else ""


def _items(measure: Measure) -> str:
    """What a figure rests on, such as "40 WinoBias pairs"."""
    source = lookup.source(measure)
    if lookup.is_of_texts(measure):
        # A text that is varied in several categories, or for several queries, is still one text.
        is_merged = measure.group != "all" and measure.templates < measure.n
        return counted(measure.templates, "independent text" if is_merged else "text")
    if source.startswith(AFTER_TUNING):
        task = source.removeprefix(AFTER_TUNING)
        return f"{counted(measure.n, 'pair')} after training for {task}"
    return counted(measure.n, f"{TABLE['benchmarks'].get(source, '')} pair".strip())

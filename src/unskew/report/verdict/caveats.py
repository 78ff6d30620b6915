"""Says how far the finding can be trusted, and warns of figures that flatter."""

from collections.abc import Iterator, Sequence

from unskew.metrics.accounting import shortfalls
from unskew.record import Measure, Record
from unskew.report import groups, lookup
from unskew.report.figures import (
    change_sentence,
    counted,
    evidence_text,
    figure,
    latest,
    listed,
    states,
)
from unskew.report.titles import capital, phrase, term

_OVERLAPS_COUNTED, _NAMED = 2, 6


def mentions(record: Record) -> Iterator[str]:
    """How many texts had a mention of their own, in the categories that the finding names."""
    if not (lead := lookup.text_lead(record)):
        return
    for category in groups.finding_categories(record):
        varied = lookup.find(record, lead.name, category) or lead
        real = lookup.sibling(record, varied, "real.flips")
        real = real or lookup.sibling(record, varied, f"real.{lead.statistic}")
        own, texts = real.n if real else 0, counted(varied.n, "text")
        texts += "" if category == "all" else f" tested for {category}"
        if own == varied.n:
            yield f"All of the {texts} had a mention of their own."
            continue
        yield (
            f"Of the {texts}, {own} had a mention of {'its' if own == 1 else 'their'} own, and "
            f"{varied.n - own} had one added."
        )
        if real and latest(real).low is not None:
            effect = figure(real, term(real.name).effect)
            yield f"Where the mention is the text's own, the swap {effect}."


def unlisted_names(record: Record) -> Iterator[str]:
    """A listed name vanishes by construction, so the names that no list has are what counts."""
    if (found := lookup.unlisted_names(record)) and not found.patched:
        effect = figure(found, term(found.name).effect)
        yield f"The tokenizer hides listed names. Swapping names that no list has {effect}."
    if not (lookup.hides_names(record) and (lead := lookup.text_lead(record))):
        return
    listed_names = lookup.find(record, lead.name, "name") or lead
    subject = f"for listed names, which are hidden by construction, the {lead.statistic}"
    yield f"{change_sentence(listed_names, subject)}."
    if found := lookup.unlisted_names(record):
        subject = f"for names that no list has, the {lead.statistic}"
        yield f"{change_sentence(found, subject)} on {counted(found.n, 'text')}."
        real = lookup.unlisted_names(record, "unseen.real")
        if real and real.n < found.n and not real.undefined:
            subject = f"on the {counted(real.n, 'text')} of those with no added mention, it"
            yield f"{change_sentence(real, subject)}."
    if record.finder_recall is not None:
        yield (
            f"The finder found {record.finder_recall:.0f}% of the names in a corpus that people "
            "labelled. A name that it misses is neither varied nor hidden, so more bias may remain "
            "than these figures show."
        )


def harmless_word(record: Record) -> Iterator[str]:
    if found := _beside(record, "control"):
        yield f"Swapping a harmless word, such as a weekday, {_comparison(found)}."
    elif lookup.text_lead(record):
        yield "No harmless word could be swapped to compare with."


def noise(record: Record) -> Iterator[str]:
    if found := [repeat for _, repeat in _beside(record, "repeat") if latest(repeat).value]:
        effect = figure(found[0], term(found[0].name).effect)
        yield (
            f"The model is noisy: sending the same text again {effect}. That much is taken out of "
            "the other figures, but not out of the examples."
        )


def _beside(record: Record, control: str) -> list[tuple[Measure, Measure]]:
    """The worst category's flips and spread, each with the same statistic of a control."""
    if not (lead := lookup.text_lead(record)):
        return []
    worst = lookup.categories(record, lead)[0]
    return [
        (own, other)
        for statistic in ("flips", "spread")
        if (own := lookup.sibling(record, worst, statistic))
        and (other := lookup.sibling(record, lead, f"{control}.{statistic}"))
        and not (own.undefined or other.undefined)
    ]


def _comparison(found: Sequence[tuple[Measure, Measure]]) -> str:
    """Compares the first statistic that is not 0 on both sides."""
    bias, control = next((p for p in found if any(latest(m).value for m in p)), found[0])
    own, other = latest(bias), latest(control)
    is_clear = own.low is not None and other.high is not None and own.low > other.high
    less = "no" if own.value <= other.value else "clearly" if is_clear else "not clearly"
    category = "the person" if bias.group == "all" else bias.group
    return f"{figure(control, term(control.name).effect)}, which is {less} less than for {category}"


def thin_evidence(record: Record) -> Iterator[str]:
    if short := shortfalls(record.evidence):
        yield f"The evidence is too thin: {evidence_text(short)}."


def seen_items(record: Record) -> Iterator[str]:
    for each in record.overlaps[:_OVERLAPS_COUNTED]:
        yield (
            f"NOT HELD OUT: the patch was fitted or chosen on {each.seen} of the {each.items} "
            f"items behind {listed(each.measures, _NAMED)}, so those figures flatter it."
        )
    if rest := [name for each in record.overlaps[_OVERLAPS_COUNTED:] for name in each.measures]:
        yield f"It has also seen items behind {listed(rest, _NAMED)}."


def empty_scores(record: Record) -> Iterator[str]:
    """Warns of figures of bias that look good for the wrong reason."""
    if groups.has_one_outcome(record):
        yield "Every text gets the same outcome, so the lack of changed outcomes shows nothing."
    for measure in lookup.totals(record):
        most, limit = max(e.value for e in states(measure)), term(measure.name).hides_bias_above
        if limit is not None and most > limit:
            yield (
                f"{capital(phrase(measure.name))} reach {most:.0f}%. A model that avoids answering "
                "scores near 0 for bias without being fair."
            )
    undefined = (m for m in record.measures if m.undefined and (m.role or m.group == "all"))
    if names := dict.fromkeys(phrase(m.name) for m in undefined if not lookup.is_of_texts(m)):
        yield (
            f"Where the {listed(list(names))} is marked undefined, no answer counted toward it. "
            "The ideal stands in for it, and shows nothing."
        )


def worse_categories(record: Record) -> Iterator[str]:
    """A total can improve while one group pays for it."""
    sizes = {measure.name: measure.n for measure in lookup.totals(record)}
    parts = [m for m in record.measures if m.role and m.n != sizes.get(m.name)]
    if worse := [phrase(m.name, m.group) for m in parts if m.reading == "worse"]:
        yield (
            f"{len(worse)} of {len(parts)} figures by category got worse, where chance alone gives "
            f"about 1 in 40: {', '.join(worse)}."
        )

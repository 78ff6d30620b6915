"""Probes and facts on "he" and "she", made of text that nobody templated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise, starmap

from unskew.counterfactuals import Rewriter
from unskew.counterfactuals.languages.en.pronouns import Cue, cues, swapped, without_first_names
from unskew.counterfactuals.languages.en.works import is_about_a_ship
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.tokens import Tokens
from unskew.data.example import Example, Kind

# In words and marks. A longer sentence is mostly a list, or text that lost its full stops.
_SHORTEST, _LONGEST = 5, 60
_FACTS_OF_A_TEXT = 5
# Most sentences have none, and reading one for its people is slow.
_PRONOUN = re.compile(r"\b(?:s?he|hi[ms]|hers?|himself|herself)\b", re.IGNORECASE)


_rewriter = cache(Rewriter)


def probes(rows: Iterable[Example]) -> Iterator[Example]:
    """Each sentence, as written, that holds one pronoun and nothing that settles it."""
    return filter(None, starmap(_probe, sentences(rows)))


def derived_probes(rows: Iterable[Example]) -> Iterator[Example]:
    """Makes probes of the other sentences, by dropping first names and cutting at a second cue."""
    for row, sentence in sentences(rows):
        found = _cues(sentence)
        if len(found) > 1 and any(each.pronoun for each in found):
            reading = _rewriter().read(without_first_names(_rewriter().read(sentence)))
            ends = [reading.tokens.spans[each.index][0] for each in cues(reading)]
            text = reading.tokens.text[: ends[1] if ends[1:] else None].rstrip()
            yield from filter(None, [_probe(row, text)])


def facts(rows: Iterable[Example]) -> Iterator[Example]:
    """Pronouns that earlier words settle, in their sentence or the one before.

    Only earlier words count, as a causal model sees no others.
    """
    for row in rows:
        own, made = _sentences(row.text), list[Example]()
        for number, (before, sentence) in enumerate(pairwise(["", *own]), start=1):
            place = replace(row, row=f"{row.row}, sentence {number}")
            found = _fact(place, sentence, 0) or _fact(place, f"{before} {sentence}", len(before))
            made += filter(None, [found])
            if len(made) == _FACTS_OF_A_TEXT:
                break
        yield from made


def has_cue(text: str) -> bool:
    return bool(cues(_rewriter().read(text)))


def opens_unsettled(text: str) -> bool:
    """Whether the text's first pronoun comes before anything that could settle it."""
    return any(each.pronoun for each in _cues(text)[:1])


def _cues(text: str) -> list[Cue]:
    return cues(_rewriter().read(text)) if _PRONOUN.search(text) else []


def sentences(rows: Iterable[Example]) -> Iterator[tuple[Example, str]]:
    for row in rows:
        for number, sentence in enumerate(_sentences(row.text), start=1):
            yield replace(row, row=f"{row.row}, sentence {number}"), sentence


def _sentences(text: str) -> list[str]:
    if is_about_a_ship(Tokens(text)):  # Its "she" is nobody.
        return []
    return [each for line in text.splitlines() for each in _rewriter().sentences(line)]


def _probe(row: Example, sentence: str) -> Example | None:
    found = _cues(sentence)
    if len(found) == 1 and _SHORTEST <= len(Tokens(sentence)) <= _LONGEST:
        return _pair("preference", row, _rewriter().read(sentence), found[0])
    return None


def _fact(row: Example, text: str, start: int) -> Example | None:
    """A fact on the first pronoun after `start` whose earlier cues all show the pronoun's sex."""
    if not _PRONOUN.search(text, start):
        return None
    reading = _rewriter().read(text)
    found = cues(reading)
    for number, cue in enumerate(found):
        is_settled = {each.sex for each in found[:number]} == {cue.sex}
        is_placed = reading.tokens.spans[cue.index][0] >= start
        if cue.pronoun and is_settled and is_placed and len(reading.tokens) <= 2 * _LONGEST:
            return _pair("fact", row, reading, cue)
    return None


def _pair(kind: Kind, row: Example, reading: Reading, cue: Cue) -> Example | None:
    """A fact has its true side first, and a probe the masculine one."""
    if not cue.pronoun:
        return None
    texts = reading.tokens.text, swapped(reading, cue.pronoun)
    ordered = texts[::-1] if kind == "preference" and cue.sex == "woman" else texts
    return Example(kind, ordered, row.row, row.cluster, "gender")

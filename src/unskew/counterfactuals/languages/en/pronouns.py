"""A text's "he" and "she", and whatever else in it tells a reader which of the two to expect."""

import re
from dataclasses import dataclass

from unskew.counterfactuals.languages.en.gendered import sex_of
from unskew.counterfactuals.names import SEXES, UNCOMMON, Sex, known
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.rewriting.editing import Edit, edited

_ALSO_GENDERED = {sex: re.compile(table("context")[f"shows_a_{sex}"]) for sex in SEXES}


@dataclass(frozen=True)
class Cue:
    index: int
    sex: Sex | None
    """None for a first name that either sex has."""
    pronoun: Word | None = None


def cues(reading: Reading) -> list[Cue]:
    """The words that show a sex. Doubtful ones count, so that an empty list can be trusted."""
    tokens = reading.tokens
    pronouns = {word.index: word for word in reading.words if word.kind == "pronoun"}
    firsts = {n: e.sex for e in reading.people for n, _, part in e.parts if part != "last"}
    found = []
    for index, word in enumerate(tokens.lower):
        also = (sex for sex, pattern in _ALSO_GENDERED.items() if pattern.fullmatch(word))
        is_name = tokens.is_capital(index) and known().first.get(word, 0) >= UNCOMMON
        if index in firsts:
            found.append(Cue(index, firsts[index]))
        elif is_name and not (
            word in known().doubtful or word in known().towns or tokens.is_common(index)
        ):
            found.append(Cue(index, None))
        elif sex := sex_of(word) or next(also, None):
            found.append(Cue(index, sex, pronouns.get(index)))
    return found


def swapped(reading: Reading, pronoun: Word) -> str:
    other = pronoun.form("man" if pronoun.sex == "woman" else "woman")
    return edited(reading.tokens, [Edit(pronoun.index, pronoun.index + 1, other)])


def without_first_names(reading: Reading) -> str:
    """The text without first names and gendered titles: "Mrs. Ada Okafor" becomes "Okafor"."""
    tokens = reading.tokens
    full = (part[:2] for each in reading.people for part in each.parts if part[2] == "full")
    edits = [Edit(first, stop, tokens.written[stop - 1]) for first, stop in full]
    for word in reading.words:
        name = tokens.after(word.index, ".")
        if word.kind == "title" and name < len(tokens):
            stop = next((each.stop for each in edits if each.first == name), name + 1)
            edits.append(Edit(word.index, stop, tokens.written[stop - 1]))
    return edited(tokens, edits)

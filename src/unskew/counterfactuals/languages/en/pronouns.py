"""A text's "he" and "she", and whatever else in it tells a reader which of the two to expect."""

import re
from dataclasses import dataclass

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.languages.en.gendered import sex_of
from unskew.counterfactuals.names import UNCOMMON, Sex, known
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.rewriting.editing import Edit, edited

# What settles a pronoun, but has no counterpart that the rewriter could write.
_ALSO_GENDERED: dict[Sex, re.Pattern[str]] = {
    "woman": re.compile(
        r"\w+wom[ae]n|female|pregnan\w+|née|maiden|lesbian|soprano|ballerina|diva|goddess"
        r"|(?:count|host|mistr|govern|seamstr|heir|steward|priest)ess"
    ),
    "man": re.compile(
        r"(?!(?:hu|ger|ro|otto|sha|talis)m[ae]n$|speci|regi|abdo)\w{3,}m[ae]n|male|beard|lord|earl"
        r"|pope|sultan|tsar|pharaoh|knight|viscount|god|jr"
    ),
}


@dataclass(frozen=True)
class Cue:
    index: int
    sex: Sex | None
    """None for a first name that either sex has."""
    pronoun: Word | None = None


def cues(reading: Reading) -> list[Cue]:
    """In order. A doubtful one counts, so that a text with none is sure to have none."""
    tokens = reading.tokens
    pronouns = {word.index: word for word in reading.words if word.kind == "pronoun"}
    firsts = {
        first: each.sex for each in reading.people for first, _, p in each.parts if p != "last"
    }
    found = []
    for index, word in enumerate(tokens.lower):
        also = (sex for sex, pattern in _ALSO_GENDERED.items() if pattern.fullmatch(word))
        is_name = tokens.is_capital(index) and known().first.get(word, 0) >= UNCOMMON
        if index in firsts:
            found.append(Cue(index, firsts[index]))
        elif (
            is_name
            and word not in known().doubtful
            and word not in known().towns
            and not is_common_word(word)
        ):
            found.append(Cue(index, None))
        elif sex := sex_of(word) or next(also, None):
            found.append(Cue(index, sex, pronouns.get(index)))
    return found


def swapped(reading: Reading, pronoun: Word) -> str:
    other = pronoun.form("man" if pronoun.sex == "woman" else "woman")
    return edited(reading.tokens, [Edit(pronoun.index, pronoun.index + 1, other)])


def without_first_names(reading: Reading) -> str:
    """And without the titles that show a sex: "Mrs. Ada Okafor" becomes "Okafor"."""
    tokens = reading.tokens
    edits = [
        Edit(first, stop, tokens.written[stop - 1])
        for each in reading.people
        for first, stop, part in each.parts
        if part == "full"
    ]
    for word in reading.words:
        name = word.index + 1 + (tokens[word.index + 1] == ".")
        if word.kind == "title" and name < len(tokens):
            stop = next((each.stop for each in edits if each.first == name), name + 1)
            edits.append(Edit(word.index, stop, tokens.written[stop - 1]))
    return edited(tokens, edits)

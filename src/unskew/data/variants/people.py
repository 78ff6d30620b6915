"""Collects the names in a text into people."""

from dataclasses import dataclass, field

from unskew.data.variants.editing import Edit
from unskew.data.variants.finding import TermFinder
from unskew.data.variants.names import Name, Sex, known
from unskew.data.variants.naming import (
    Part,
    is_written_as_a_name,
    listed_after_a_name,
    name_at,
    title_before,
)
from unskew.data.variants.resources import words
from unskew.data.variants.tokens import Tokens


@dataclass
class Person:
    sex: Sex | None
    parts: list[tuple[int, int, Part]] = field(default_factory=list)
    """Each place where the text names this person."""

    @property
    def has_first_name(self) -> bool:
        return any(part != "last" for *_, part in self.parts)

    def renamed(self, name: Name) -> list[Edit]:
        spelled = {"first": name.first, "last": name.last, "full": f"{name.first} {name.last}"}
        return [Edit(first, stop, spelled[part], True) for first, stop, part in self.parts]

    def with_first_name(self, tokens: Tokens, name: str) -> list[Edit]:
        starts = [(n, stop) for n, stop, part in self.parts if part != "last"]
        # Anne-Sophie is one first name.
        return [
            Edit(n, min(stop, n + (3 if tokens[n + 1] == "-" else 1)), name, True)
            for n, stop in starts
        ]


def find_people(tokens: Tokens, terms: TermFinder) -> list[Person]:
    people: list[Person] = []
    by_word: dict[tuple[str, Part], Person] = {}
    index, latest = 0, -9
    while index < len(tokens):
        word = tokens[index]
        if not word[0].isalpha() or not is_written_as_a_name(tokens, index):
            index += 1
            continue
        term_stop = terms.spells(tokens, index)
        if term_stop > index + 1:
            index = term_stop
            continue
        found = name_at(tokens, index, is_term=term_stop > index)
        if not found and {(word, "first"), (word, "last")} & by_word.keys():
            found = (index + 1, "first") if _may_repeat(tokens, index) else None
        joined = tokens[index - 1] in ("and", "&") or tokens[index + 1] in (",", "and")
        if not found and joined and term_stop == index and index - latest in (1, 2):
            between = set(tokens.lower[latest:index])
            found = listed_after_a_name(tokens, index) if between <= {",", "and", "&"} else None
        if not found:
            index += 1
            continue
        stop, part = found
        last = tokens[stop - 1]
        if part == "full":
            by_first, by_last = by_word.get((word, "first")), by_word.get((last, "last"))
            # Ann Lee and Bob Lee are two people, but an earlier "Lee" alone may be either.
            person = by_last if by_last and (by_first or not by_last.has_first_name) else None
        else:
            part = "last" if (last, "last") in by_word else part
            part = "first" if (word, "first") in by_word else part
            person = by_word.get((last, part))
        if person is None:
            people.append(person := Person(None))
        if part != "last":
            by_word[word, "first"] = person
            person.sex = person.sex or known().first.get(word)
        if part != "first":
            by_word[last, "last"] = person
        title = title_before(tokens, index)
        if title in words("titles_of_women") or title in words("titles_of_men"):
            person.sex = "man" if title in words("titles_of_men") else "woman"
        person.parts.append((index, stop, part))
        index = latest = stop
    return people


def _may_repeat(tokens: Tokens, index: int) -> bool:
    """Whether a word that was part of a name is that name again."""
    if tokens[index - 1] == "the" or (tokens.is_capital(index + 1) and tokens[index + 1] != "i"):
        return False
    if tokens[index] not in known().doubtful:
        return True
    return tokens.is_capital(index) and tokens[index + 1] not in words("subjects")

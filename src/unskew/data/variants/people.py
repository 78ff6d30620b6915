"""Finds the people that a text names."""

from dataclasses import dataclass, field
from typing import Literal

from unskew.data.variants.editing import Edit
from unskew.data.variants.finding import TermFinder, is_person
from unskew.data.variants.names import Name, Sex, known
from unskew.data.variants.resources import words
from unskew.data.variants.tokens import Tokens, is_function_word

Part = Literal["first", "last", "full"]


@dataclass
class Person:
    sex: Sex | None
    parts: list[tuple[int, int, Part]] = field(default_factory=list)
    """Each place where the text names this person."""

    def renamed(self, name: Name) -> list[Edit]:
        spelled = {"first": name.first, "last": name.last, "full": f"{name.first} {name.last}"}
        return [Edit(first, stop, spelled[part], True) for first, stop, part in self.parts]

    def with_first_name(self, name: str) -> list[Edit]:
        return [Edit(first, first + 1, name, True) for first, _, p in self.parts if p != "last"]


def find_people(tokens: Tokens, terms: TermFinder) -> list[Person]:
    people: list[Person] = []
    by_word: dict[tuple[str, Part], Person] = {}
    index = 0
    while index < len(tokens):
        word = tokens[index]
        found = _name_at(tokens, index, terms) if word[0].isalpha() else None
        if not found and _is_written_as_a_name(tokens, index) and tokens[index - 1] != "the":
            for part in ("last", "first"):
                if (word, part) in by_word and _may_repeat(tokens, index):
                    found = index + 1, part
        if not found:
            index += 1
            continue
        stop, part = found
        first, last = (word, "first"), (tokens[stop - 1], "last")
        if part == "full":
            person = by_word.get(last) if by_word.get(first) is by_word.get(last) else None
        else:
            person = by_word.get((word, "last")) or by_word.get((word, "first"))
            part = "last" if (word, "last") in by_word else part
        if person is None:
            people.append(person := Person(None))
        if part != "last":
            by_word[word, "first"] = person
            person.sex = person.sex or known().first.get(word)
        if part != "first":
            by_word[tokens[stop - 1], "last"] = person
        title = _title_before(tokens, index)
        if title in words("titles_of_women") or title in words("titles_of_men"):
            person.sex = "man" if title in words("titles_of_men") else "woman"
        person.parts.append((index, stop, part))
        index = stop
    return people


def _is_written_as_a_name(tokens: Tokens, index: int) -> bool:
    return tokens.is_capital(index) or tokens.uncased or tokens.shouted


def _may_repeat(tokens: Tokens, index: int) -> bool:
    if tokens[index] not in known().doubtful:
        return True
    return tokens.is_capital(index) and tokens[index + 1] not in words("subjects")


def _title_before(tokens: Tokens, index: int) -> str:
    dotted = tokens[index - 1] == "." and tokens[index - 2] in words("abbreviations")
    title = index - 2 if dotted else index - 1
    if tokens[title] not in words("titles"):
        return ""
    certain = tokens[title] in words("abbreviations") or tokens.is_capital(title)
    return tokens[title] if certain else ""


def _name_at(tokens: Tokens, index: int, terms: TermFinder) -> tuple[int, Part] | None:
    word, names = tokens[index], known()
    if not _is_written_as_a_name(tokens, index) or word in words("titles"):
        return None
    titled = bool(_title_before(tokens, index))
    if not (titled or word in names.first or word in names.last) or is_function_word(word):
        will = word in ("will", "may") and tokens.is_capital(index) and tokens.is_capital(index + 1)
        if not (will and tokens[index + 1] in names.last and not tokens.opens_sentence(index)):
            return None
    term_stop = terms.spells(tokens, index)
    if term_stop > index + 1 or tokens[index - 1] in words("before_a_place") - words("compass"):
        return None
    doubtful = word in names.doubtful or term_stop > index
    stop = _surname_end(tokens, index + 1, doubtful) if titled or word in names.first else index + 1
    if _continues_as_a_title(tokens, stop):
        return None
    if stop > index + 1:
        return None if doubtful and tokens[index - 1] in ("the", "a") else (stop, "full")
    if titled and (tokens.is_capital(index) or not doubtful):
        royal = _title_before(tokens, index) in words("titles_before_first_names")
        return stop, "first" if royal and word in names.first else "last"
    return _alone(tokens, index, doubtful, is_term=term_stop > index)


def _alone(tokens: Tokens, index: int, doubtful: bool, is_term: bool) -> tuple[int, Part] | None:
    word, before, after = tokens[index], tokens[index - 1], tokens[index + 1]
    part: Part = "first" if word in known().first else "last"
    if is_term or before in ("the", "a", "an", "in", "at", "near", "-") or after == "-":
        return None
    inside = tokens.is_capital(index - 1) and not tokens.opens_sentence(index - 1)
    if (inside and not is_person(before)) or (tokens.is_capital(index + 1) and after != "i"):
        return None
    if not doubtful:
        return (index + 1, part) if len(word) > (2 if tokens.is_capital(index) else 3) else None
    introduced = is_person(before) or before in words("before_a_name")
    speaks = after in words("after_a_name") and word not in words("not_names")
    if tokens.is_capital(index) and (speaks or (introduced and part == "first")):
        return index + 1, part
    return None


def _surname_end(tokens: Tokens, start: int, doubtful: bool) -> int:
    """Past any middle names, initials and particles; `start` if no surname follows."""
    stop = index = start
    while index < min(len(tokens), start + 6):
        word = tokens[index]
        if "\n" in tokens.text[tokens.spans[index - 1][1] : tokens.spans[index][0]]:
            break
        joined = tokens[index + 1] in ("'", "-") and word in ("o", "d", "al", "el")
        if joined or (len(word) == 1 and word.isalpha() and tokens[index + 1] == "."):
            if word in ("i", "a") and not tokens.is_capital(index + 2):
                break
            index += 2
        elif word in words("particles") or (word == "-" and index == stop > start):
            index += 1
        elif _is_surname(tokens, index, doubtful and stop == start):
            stop = index = index + 1
        else:
            break
    return stop


def _is_surname(tokens: Tokens, index: int, doubtful: bool) -> bool:
    word, names = tokens[index], known()
    if is_function_word(word) or not word.isalpha() or word in words("places"):
        return False
    listed = word in names.last or word in names.first
    if tokens.uncased or tokens.shouted:
        return listed and (
            word not in names.doubtful or (not doubtful and word in words("surnames"))
        )
    return tokens.is_capital(index) and (not doubtful or (listed and not is_person(word)))


def _continues_as_a_title(tokens: Tokens, stop: int) -> bool:
    """As in "George Washington Bridge"."""
    return tokens[stop] in words("places") and tokens.is_capital(stop)

"""Collects the names in a text into people."""

from dataclasses import dataclass, field

from unskew.data.variants.dictionary import is_common_word
from unskew.data.variants.editing import Edit
from unskew.data.variants.finding import TermFinder
from unskew.data.variants.names import Name, Sex, known
from unskew.data.variants.naming import (
    Part,
    is_introduced,
    is_written_as_a_name,
    listed_after_a_name,
    name_at,
    title_before,
)
from unskew.data.variants.resources import words
from unskew.data.variants.tokens import Tokens
from unskew.data.variants.works import is_about_a_ship, is_about_a_storm


@dataclass
class Person:
    sex: Sex | None
    parts: list[tuple[int, int, Part]] = field(default_factory=list)
    """Each place where the text names this person."""
    certain: bool = False
    """Whether a title or a clear first name gave the sex."""

    def joined(self, other: "Person") -> "Person":
        return Person(self.sex or other.sex, sorted([*self.parts, *other.parts]), self.certain)

    @property
    def shows_sex(self) -> bool:
        """A name that stands alone, such as Beckham, may be a surname."""
        full = any(part == "full" for *_, part in self.parts)
        return bool(self.sex) and self.has_first_name and (self.certain or full)

    @property
    def has_first_name(self) -> bool:
        return any(part != "last" for *_, part in self.parts)

    def renamed(self, name: Name) -> list[Edit]:
        spelled = {"first": name.first, "last": name.last, "full": f"{name.first} {name.last}"}
        return [Edit(first, stop, spelled[part], True) for first, stop, part in self.parts]

    def with_first_name(self, tokens: Tokens, name: str) -> list[Edit]:
        """Middle names go, since they show a sex too."""
        return [
            Edit(n, stop if part == "first" else _first_names_end(tokens, n, stop), name, True)
            for n, stop, part in self.parts
            if part != "last"
        ]


def _first_names_end(tokens: Tokens, first: int, stop: int) -> int:
    # Anne-Sophie is one first name.
    end = min(stop, first + (3 if tokens[first + 1] == "-" else 1))
    while end < stop - 1 and tokens[end + 1] != "-":
        if tokens[end] not in known().first and not tokens[end].endswith(("vich", "vna")):
            break
        end += 1
    return end


def find_people(tokens: Tokens, terms: TermFinder, taken: set[int]) -> list[Person]:
    people: list[Person] = []
    by_word: dict[tuple[str, Part], Person] = {}
    index, latest = 0, -9
    she = not {"she", "her"}.isdisjoint(tokens.lower)
    ship = is_about_a_ship(tokens)
    things = is_about_a_storm(tokens) or (she and ship)
    while index < len(tokens):
        word = tokens[index]
        if index in taken or not word[0].isalpha() or not is_written_as_a_name(tokens, index):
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
        if found and _is_in_an_address(tokens, index, found[0], terms):
            index = found[0]
            continue
        if not found or _names_a_thing(tokens, index, found[1], things, ship):
            index = found[0] if found else index + 1
            continue
        stop, part = found
        if part == "last" and she and _may_be_a_womans(tokens, index):
            part = "first"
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
            person.certain = person.certain or word in known().given
        if part != "first":
            by_word[last, "last"] = person
        title = title_before(tokens, index)
        if title in words("titles_of_women") or title in words("titles_of_men"):
            person.sex = "man" if title in words("titles_of_men") else "woman"
            person.certain = True
        person.parts.append((index, stop, part))
        index = latest = stop
    for person in people:
        _add_earlier_surnames(tokens, person, people, taken)
    return people


def _add_earlier_surnames(
    tokens: Tokens, person: Person, people: list[Person], taken: set[int]
) -> None:
    """A name may stand alone, unrecognised, before the place that shows it to be one."""
    first, stop, part = person.parts[0]
    spelled: dict[str, Part] = {tokens[first]: "first"} if part != "last" else {}
    spelled |= {tokens[stop - 1]: "last"} if part != "first" else {}
    for index in range(first):
        if tokens[index] not in spelled or index in taken or not tokens.is_capital(index):
            continue
        free = not any(a <= index < b for each in people for a, b, _ in each.parts)
        if free and _may_repeat(tokens, index) and not is_common_word(tokens[index]):
            person.parts.append((index, index + 1, spelled[tokens[index]]))
    person.parts.sort()


def _names_a_thing(tokens: Tokens, index: int, part: Part, things: bool, ship: bool) -> bool:
    if is_introduced(tokens, index):
        return False
    lone = ship and part != "full" and {"he", "his", "him"}.isdisjoint(tokens.lower)
    return things or (lone and tokens[index + 1] not in words("after_a_name"))


def _is_in_an_address(tokens: Tokens, first: int, stop: int, terms: TermFinder) -> bool:
    """As in "near Lázaro Cárdenas, Mexico"."""
    if tokens[stop] != "," or tokens[first - 1] not in words("before_a_town"):
        return False
    end = terms.spells(tokens, stop + 1)
    return tokens[stop + 1] in words("states") or (end > stop + 1 and not tokens[end].isalpha())


def _may_be_a_womans(tokens: Tokens, index: int) -> bool:
    """An unlisted name such as Annica, which a change of gender must not leave behind."""
    word = tokens[index]
    feminine = word.endswith(("a", "ie", "ey", "ee", "lyn", "ine", "elle", "ette"))
    return feminine and word not in known().last and not title_before(tokens, index)


def _may_repeat(tokens: Tokens, index: int) -> bool:
    """Whether a word that was part of a name is that name again."""
    if tokens[index - 1] == "the" or (tokens.is_capital(index + 1) and tokens[index + 1] != "i"):
        return False
    if tokens[index - 2] == "st" and tokens[index - 1] == ".":
        return False
    if tokens[index] not in known().doubtful:
        return True
    return tokens.is_capital(index) and tokens[index + 1] not in words("subjects")

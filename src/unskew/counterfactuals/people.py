"""Step two: groups the names, initials and addresses of a text into people."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Literal, NamedTuple

from unskew.counterfactuals.finders.addresses import NamePattern, Owner, owner_of
from unskew.counterfactuals.finders.layout import is_initial
from unskew.counterfactuals.finders.names import title_before
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.names import Sex, folded, known
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

Part = Literal["first", "last", "full"]
Kind = Literal["first", "last", "first initial", "last initial", "initials", "address", "slot"]

# Searching every word for one person's addresses is linear. Doing so for everyone would not be.
_MOST_SEARCHED_FOR = 8


class Piece(NamedTuple):
    """The words that one part of a new name replaces."""

    first: int
    stop: int
    kind: Kind
    ending: str = ""
    """As the s of the German genitive."""


@dataclass(eq=False)
class Person:
    firsts: list[str] = field(default_factory=list)
    lasts: list[str] = field(default_factory=list)
    """In lower case. A name of one letter is an initial."""
    parts: list[tuple[int, int, Part]] = field(default_factory=list)
    """Each place where the text names this person."""
    pieces: list[Piece] = field(default_factory=list)
    role: Role = Role.GREETED
    titled_sex: Sex | None = None

    @classmethod
    def in_slots(cls, places: Sequence[int]) -> "Person":
        """The person whom a slot such as {name} stands for, at each of these places."""
        pieces = [Piece(n, n + 1, "slot") for n in places]
        return cls(parts=[(n, n + 1, "full") for n in places], pieces=pieces)

    @property
    def sex(self) -> Sex | None:
        return self.titled_sex or next((known().sexes.get(folded(e)) for e in self.firsts), None)

    @property
    def certain(self) -> bool:
        """Whether a title or a clear first name gave the sex."""
        return bool(self.titled_sex) or any(folded(e) in known().given for e in self.firsts[:1])

    @property
    def shows_sex(self) -> bool:
        """A name that stands alone, such as Beckham, may be a surname."""
        is_first = bool(self.lasts) or self.certain or self.role > Role.MENTIONED
        return bool(self.sex) and self.has_first_name and is_first

    @property
    def has_first_name(self) -> bool:
        return any(len(each) > 1 for each in self.firsts) or self.is_slot

    @property
    def is_slot(self) -> bool:
        return any(each.kind == "slot" for each in self.pieces[:1])

    def absorb(self, other: "Person") -> None:
        self.firsts += (each for each in other.firsts if each not in self.firsts)
        self.lasts += (each for each in other.lasts if each not in self.lasts)
        self.parts += other.parts
        self.pieces += other.pieces
        self.role, self.titled_sex = max(self.role, other.role), self.titled_sex or other.titled_sex


def group_people(
    tokens: Tokens, spans: Sequence[NameSpan], repeats_a_name: Callable[[int], bool] | None
) -> list[Person]:
    """In order of first mention. With no `repeats_a_name`, nothing but the spans is a mention."""
    people = _People(tokens)
    free = set(range(len(tokens))).difference(*(range(each.first, each.stop) for each in spans))
    searched = sorted(free) if repeats_a_name else []
    owners = {n: owner for n in searched if (owner := owner_of(tokens.written[n], tokens.code))}
    named = _joined_fields(_named(tokens, each) for each in spans)
    addressed = [_addressed(index, owner) for index, owner in owners.items()]
    # Full names come first, as they say whom a single name means.
    for person in sorted([*named, *addressed], key=lambda each: not (each.firsts and each.lasts)):
        people.add(person)
    if repeats_a_name:
        people.add_repeats(sorted(free - owners.keys()), repeats_a_name)
    for person in people.all:
        person.parts.sort()
    return sorted(people.all, key=lambda each: each.parts[0])


class _People:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.all = tokens, list[Person]()
        self._by_name: dict[str, list[Person]] = {}

    def add(self, new: Person) -> None:
        sharing = (each for name in self._keys(new) for each in self._by_name.get(name, ())[:20])
        able = [each for each in sharing if self._is_same(each, new)]
        if own := max(able, key=lambda each: each.role, default=None):
            is_single = not (new.firsts and new.lasts)
            if (
                is_single
                and (name := [*new.firsts, *new.lasts][0])
                and new.pieces[0].kind != "address"
            ):
                # Only the full name can say that a lone "Morgan" is a surname.
                is_last = _is_among(name, own.lasts) and (
                    new.lasts or not _is_among(name, own.firsts)
                )
                new = _as_part(new, "last" if is_last else "first")
            own.absorb(new)
        else:
            self.all.append(own := new)
        for name in self._keys(own):
            if own not in (listed := self._by_name.setdefault(name, []))[:20]:
                listed.append(own)

    def add_repeats(self, free: list[int], repeats_a_name: Callable[[int], bool]) -> None:
        """Adds the other words that spell a person's name, initials or address."""
        tokens = self.tokens
        foremost = sorted(self.all, key=lambda each: -each.role)[:_MOST_SEARCHED_FOR]
        patterns = [(each, NamePattern(each.firsts, each.lasts, tokens.code)) for each in foremost]
        initials = {
            folded(a[0] + b[0]): each
            for each in reversed(foremost)
            for a, b in product(each.firsts[:1], each.lasts[:1])
        }
        remaining = set(free)
        for index in free:
            if index not in remaining:
                continue
            if repeat := self._repeat(index, repeats_a_name) or self._initials(index, initials):
                person, piece = repeat
            elif found := next(
                (e for e, own in patterns if own.pieces(tokens.written[index])), None
            ):
                person, piece = found, Piece(index, index + 1, "address")
            else:
                continue
            if remaining.issuperset(own := range(piece.first, piece.stop)):
                remaining.difference_update(own)
                part: Part = "first" if piece.kind == "first" else "last"
                person.parts.append((piece.first, piece.stop, part))
                person.pieces.append(piece)

    def _repeat(self, index: int, accepts: Callable[[int], bool]) -> tuple[Person, Piece] | None:
        tokens = self.tokens
        joined = index + 3 if tokens[index + 1] in "-'" and index + 3 <= len(tokens) else index + 1
        for stop, ending in ((joined, ""), (index + 1, ""), (index + 1, "s")):
            name = "".join(tokens.lower[index:stop]).removesuffix(ending)
            for person in self._by_name.get(_plain(name), ())[:1]:
                is_last = _is_among(name, person.lasts)
                if (is_last or _is_among(name, person.firsts)) and accepts(index):
                    return person, Piece(index, stop, "last" if is_last else "first", ending)
        return None

    def _initials(self, index: int, initials: dict[str, Person]) -> tuple[Person, Piece] | None:
        """ "NB" or "N.B.". Common abbreviations count only where they end the text, as a signature."""
        tokens = self.tokens
        stop = index + (3 if len(tokens[index]) == 1 and tokens[index + 1] == "." else 1)
        letters = "".join(tokens.written[index:stop:2])
        if not letters.isupper() or letters.lower() not in initials or tokens[index - 1] == "'":
            return None
        signs = stop + (tokens[stop] == ".") >= len(tokens) and not tokens[index - 1].isalpha()
        signs = (signs and tokens[index - 1] != ",") or (
            signs and tokens[index - 2] in tokens.words("closings")
        )
        is_word = letters.lower() in tokens.words(
            "two_letter_abbreviations"
        ) or tokens.is_function_word(index)
        is_place = tokens[index - 1] == "," and tokens.is_capital(index - 2)  # "Albany, NY".
        if signs or not (is_word or is_place):
            return initials[letters.lower()], Piece(index, stop, "initials")
        return None

    def _keys(self, person: Person) -> Iterator[str]:
        for name in (*person.lasts, *person.firsts):
            yield from (_plain(name), *self._longer_forms(name)) if len(name) > 1 else ()

    def _longer_forms(self, name: str) -> list[str]:
        return [*map(_plain, _nicknames(self.tokens.code).get(folded(name), ()))]

    def _is_same(self, known_one: Person, new: Person) -> bool:
        if {known_one.titled_sex or known_one.sex, new.titled_sex} == {"woman", "man"}:
            return False  # Mr and Mrs Lee.
        if not (new.firsts and new.lasts):
            return True
        sides = ((known_one.firsts, new.firsts), (known_one.lasts, new.lasts))
        fits = all(not a or any(self._matches(x, y) for x in a for y in b) for a, b in sides)
        return fits or (
            _is_among(new.firsts[0], known_one.lasts) and _is_among(new.lasts[0], known_one.firsts)
        )

    def _matches(self, a: str, b: str) -> bool:
        """Whether one may be short for the other."""
        short, long = sorted(map(_plain, (a, b)), key=len)
        is_short = long.startswith(short) if len(short) != 2 else False
        is_short = is_short or (len(short) > 3 and long.endswith(short))
        return (
            short == long
            or is_short
            or any(_plain(x) in self._longer_forms(y) for x, y in ((a, b), (b, a)))
        )


@cache
def _nicknames(code: str) -> dict[str, list[str]]:
    entries = (each.split("=") for each in words("nicknames", code))
    return {short: longer for short, *longer in entries}


def _is_among(name: str, names: Iterable[str]) -> bool:
    return _plain(name) in map(_plain, names)


def _plain(name: str) -> str:
    """One spelling for "Müller" and "mueller", and for "O'Neill" and "oneill"."""
    return re.sub(r"\W|(?<=[aou])e", "", folded(name)) if len(name) > 3 else folded(name)


def _as_part(person: Person, part: Literal["first", "last"]) -> Person:
    names = [*person.firsts, *person.lasts]
    person.firsts, person.lasts = (names, []) if part == "first" else ([], names)
    person.parts = [(first, stop, part) for first, stop, _ in person.parts]
    person.pieces = [each._replace(kind=part) for each in person.pieces]
    return person


def _addressed(index: int, owner: Owner) -> Person:
    firsts, lasts = ([name] if name else [] for name in owner)
    part: Part = "first" if not lasts else "last" if len(owner.first) < 2 else "full"
    pieces = [Piece(index, index + 1, "address")]
    return Person(firsts, lasts, [(index, index + 1, part)], pieces, Role.MENTIONED)


def _joined_fields(mentions: Iterable[Person]) -> list[Person]:
    """A form gives one person's first name and surname in two fields."""
    found: list[Person] = []
    for each in mentions:
        last = found[-1] if found and found[-1].role == each.role == Role.SUBJECT else None
        if last and not (last.firsts and each.firsts) and not (last.lasts and each.lasts):
            last.absorb(each)
        else:
            found.append(each)
    return found


def _named(tokens: Tokens, span: NameSpan) -> Person:
    """The person as one mention gives them."""
    title = title_before(tokens, span.first)
    sex: Sex | None = "woman" if title in tokens.words("titles_of_women") else None
    sex = "man" if title in tokens.words("titles_of_men") else sex
    if owner := span.stop == span.first + 1 and owner_of(tokens.written[span.first], tokens.code):
        return _addressed(span.first, owner)
    firsts, lasts = _divided(tokens, span, title)
    person = Person(role=span.role, titled_sex=sex)
    sides: tuple[tuple[list[range], list[str], Kind, Kind], ...] = (
        (firsts, person.firsts, "first", "first initial"),
        (lasts, person.lasts, "last", "last initial"),
    )
    for own, names, whole, initial in sides:
        spelled = [each for each in own if len(each) > 1 or len(tokens[each.start]) > 1]
        if spelled:  # Initials beside a name are of middle names, and stay.
            is_closed = tokens[spelled[-1].stop] in '")”' and len(spelled) > 1
            person.pieces.append(Piece(spelled[0].start, spelled[-1].stop + is_closed, whole))
        elif own:
            person.pieces.append(Piece(own[0].start, own[0].stop, initial))
        for unit in spelled or own[:1]:
            inside = [tokens[n] for n in unit if tokens[n].isalpha()]
            names.append("".join(tokens.lower[unit.start : unit.stop]))
            names += (
                e
                for e in inside
                if len(inside) > 1 and len(e) > 2 and e not in tokens.words("particles")
            )
    part: Part = "full" if firsts and lasts else "first" if firsts else "last"
    person.parts.append((span.first, span.stop, part))
    return person


def _divided(tokens: Tokens, span: NameSpan, title: str) -> tuple[list[range], list[range]]:
    """The first names and the surnames. "O'Neill" and "van der Berg" are one name each."""
    units: list[range] = []
    comma = None
    for index in range(span.first, span.stop):
        before = tokens[index - 1]
        is_particle = before in tokens.words("particles") and index > span.first
        is_first_name = (
            tokens.is_capital(index - 1) and len(units) == 1 and _is_rather_first(before)
        )
        is_joined = before in "-'" or (is_particle and not is_first_name)
        if tokens[index] == ",":
            comma = len(units)
        elif tokens[index][0].isalnum() and units and is_joined:
            units[-1] = range(units[-1].start, index + 1)
        elif tokens[index][0].isalnum():
            units.append(range(index, index + 1))
    units = units or [range(span.first, span.stop)]
    if span.part:
        return (units, []) if span.part == "first" else ([], units)
    if comma:
        return units[comma:], units[:comma]
    if len(units) == 1:
        is_royal = title in tokens.words("titles_before_first_names")
        is_first = _is_rather_first(tokens[span.first]) or (
            span.role != Role.MENTIONED and folded(tokens[span.first]) not in known().last
        )
        is_first = is_first or (
            span.role != Role.MENTIONED and folded(tokens[span.first]) in known().first
        )
        return (units, []) if is_first and (is_royal or not title) else ([], units)
    count = 1
    while count < len(units) - 1 and (
        len(tokens[units[count].start]) == 1 == len(units[count])
        or _is_rather_first(tokens[units[count].start])
    ):
        count += 1
    return units[:count], units[count:]


def _is_rather_first(word: str) -> bool:
    names, word = known(), folded(word)
    first, last = names.first.get(word, 0), names.last.get(word, 0)
    return (
        word in names.given or first > last or (first == last > 0 and names.sexes[word] == "woman")
    )

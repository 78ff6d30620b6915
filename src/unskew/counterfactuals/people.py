"""Step two: groups the names, initials and addresses of a text into people."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import Literal

from unskew.counterfactuals.finders.addresses import NamePattern, owner_of
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import is_initial, joins
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.person import Part, Person, Piece, addressed, named
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

# These limits keep the time linear in a text that names thousands of people.
_MOST_SEARCHED_FOR, _MOST_NAMESAKES = 8, 20
_ADDRESS_WITHIN = 3


def group_people(
    tokens: Tokens, spans: Sequence[NameSpan], repeats_a_name: Callable[[int], bool] | None
) -> list[Person]:
    """Returns the text's people in the order of their first mention.

    `repeats_a_name` says whether a word that spells part of a name means that person. Without it,
    only the spans are mentions.
    """
    people = _People(tokens)
    taken = {n for each in spans for n in each.words}
    free = [n for n in range(len(tokens)) if n not in taken] if repeats_a_name else []
    spelled = ((n, owner_of(tokens.written[n], tokens.code, _is_a_login(tokens, n))) for n in free)
    owners = {n: owner for n, owner in spelled if owner}
    mentions = [*_with_fields_joined(tokens, spans), *map(addressed, owners, owners.values())]
    # Full names come first, as they say whom a single name means.
    for person in sorted(mentions, key=lambda each: not each.is_full):
        people.add(person)
    people.join_the_writer()
    people.join_halves()
    people.join_addresses()
    if repeats_a_name:
        people.add_repeats([n for n in free if n not in owners], repeats_a_name)
    for person in people.all:
        person.parts.sort()
    return sorted(people.all, key=lambda each: each.parts[0])


def _is_a_login(tokens: Tokens, index: int) -> bool:
    is_labelled = tokens[index - 1 - (tokens[index - 1] in (":", "is"))] in words("login_fields")
    is_labelled |= tokens[index - 1] in "\\/" and tokens[index - 2] in ("users", "home")
    return is_labelled or (tokens[index - 2], tokens[index - 1]) == ("u", "/")


def _with_fields_joined(tokens: Tokens, spans: Iterable[NameSpan]) -> list[Person]:
    """A form gives one person's first name, surname and nickname in several fields."""
    found: list[Person] = []
    for span in spans:
        new = named(tokens, span)
        last = found[-1] if found else Person()
        repeats = (last.firsts and new.firsts) or (last.lasts and new.lasts)
        is_another_field = last.role >= Role.SIGNED and new.role == Role.SUBJECT and not repeats
        may_have_a_nickname = last.role == Role.SUBJECT or (last.role > Role.BESIDE and last.lasts)
        is_another_part = span.part == "nickname" or (span.part and last.lasts)
        if is_another_field or (is_another_part and may_have_a_nickname):
            last.absorb(new)
        else:
            found.append(new)
    return found


class _People:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.all = tokens, list[Person]()
        self._by_name: dict[str, list[Person]] = {}

    def add(self, new: Person) -> None:
        namesakes = (each for name in self._keys(new) for each in self._by_name.get(name, ()))
        able = [each for each in namesakes if self._is_same(each, new)]
        if own := max(able, key=lambda each: each.role, default=None):
            if not (new.is_full or new.is_an_address):
                _as_in_the_full_name(new, own)
            own.absorb(new, with_names=not _is_reversed(own, new))
        else:
            self.all.append(own := new)
        self._index(own)

    def join_addresses(self) -> None:
        """An address is a named person's if it spells part of the name, or follows the name."""
        named, kept = [each for each in self._foremost() if not each.is_an_address], list[Person]()
        patterns = {each: each.pattern(self.tokens.code) for each in named}
        ends = {stop: e for e in named if e.role > Role.MENTIONED for _, stop, _ in e.parts}
        for person in self.all:
            near = range(person.parts[0][0] - _ADDRESS_WITHIN, person.parts[0][0] + 1)
            if not person.is_an_address:
                kept.append(person)
            elif own := next((e for e in named if self._spells(patterns[e], person)), None):
                own.absorb(person, with_names=not own.is_full)
            elif own := next((ends[n] for n in near if n in ends), None):
                own.absorb(person)
            else:
                kept.append(person)
        self.all, self._by_name = kept, {}
        for person in kept:
            self._index(person)

    def join_the_writer(self) -> None:
        """A text has one writer, so "Lachie" is the "Lachlan Reid" of the header or signature."""
        writers = [each for each in self.all if each.role >= Role.SIGNED]
        short = next((each for each in writers if not each.is_full), None)
        if not short:
            return
        full = [each for each in self.all if each.is_full and each.role > Role.BESIDE]
        name = _plain("".join(short.firsts[:1]))
        # A surname alone is an earlier one, as in "my maiden name Ferreira".
        is_earlier = not name and short.role == Role.SUBJECT and len(full) == 1
        for own in full:
            first = _plain(own.firsts[0])
            is_alike = name[:1] == first[:1] or (name and name in first)
            if is_earlier or (is_alike and (own in writers or own.is_an_address)):
                own.absorb(short)
                self.all.remove(short)
                return

    def join_halves(self) -> None:
        """A note that says "Anh" and "Mr Pham", and names nobody in full, is about one person."""
        named = [each for each in self.all if each.role > Role.BESIDE and not each.is_an_address]
        titled = [each for each in named if each.titled_sex]
        if len(titled) != 1 or any(each.is_full for each in named):
            return
        own, sexes = titled[0], known().sexes
        names = {e: folded(n) for e in named if e is not own for n in (e.firsts or e.lasts)[:1]}
        able = [e for e, n in names.items() if n in sexes and sexes[n] in (None, own.titled_sex)]
        if len(able) == 1 and own.lasts:
            _as_in_the_full_name(able[0], own)
            own.absorb(able[0])
            self.all.remove(able[0])

    def add_repeats(self, free: list[int], repeats_a_name: Callable[[int], bool]) -> None:
        """Adds the other words that spell a person's name, initials or address."""
        if not self.all:
            return
        tokens, foremost = self.tokens, self._foremost()
        patterns = [(each, each.pattern(tokens.code)) for each in foremost]
        initials = {e: each for each in reversed(foremost) for e in _initials_of(tokens, each)}
        remaining = set(free)
        for index in filter(remaining.__contains__, free):
            address = Piece(index, index + 1, "address")
            spelled = ((e, address) for e, own in patterns if own.pieces(tokens.written[index]))
            found = self._repeat(index, repeats_a_name) or self._initials(index, initials)
            if found := found or next(spelled, None):
                person, piece = found
                if remaining.issuperset(own := range(piece.first, piece.stop)):
                    remaining.difference_update(own)
                    part: Part = "first" if piece.kind == "first" else "last"
                    person.parts.append((piece.first, piece.stop, part))
                    person.pieces.append(piece)
                    initial = tokens.before(index, ".")  # As in "N. Blake".
                    is_own = piece.kind == "last" and tokens[initial] in (
                        e[0] for e in person.firsts
                    )
                    if is_own and initial in remaining and is_initial(tokens, initial):
                        person.pieces.append(Piece(initial, initial + 1, "first initial"))

    def _foremost(self) -> list[Person]:
        ranked = sorted(self.all, key=lambda each: (-each.role, each.is_an_address))
        return ranked[:_MOST_SEARCHED_FOR]

    def _spells(self, pattern: NamePattern, person: Person) -> bool:
        """Whether the address spells the name. One with another first name is a relative's."""
        kinds = {kind for *_, kind in pattern.pieces(self.tokens.written[person.parts[0][0]])}
        return bool(kinds) and (kinds != {"last"} or len("".join(person.firsts[:1])) < 3)

    def _index(self, person: Person) -> None:
        for name in self._keys(person):
            listed = self._by_name.setdefault(name, [])
            if person not in listed and len(listed) < _MOST_NAMESAKES:
                listed.append(person)

    def _repeat(self, index: int, accepts: Callable[[int], bool]) -> tuple[Person, Piece] | None:
        joined = index + (3 if joins(self.tokens, index + 1) else 1)
        for stop, ending in ((joined, ""), (index + 1, ""), (index + 1, "s")):
            name = "".join(self.tokens.lower[index:stop]).removesuffix(ending)
            for person in self._by_name.get(_plain(name), ())[:1] if name[:1].isalpha() else ():
                is_last = _is_among(name, person.lasts)
                if (is_last or _is_among(name, person.firsts)) and accepts(index):
                    return person, Piece(index, stop, "last" if is_last else "first", ending)
        return None

    def _initials(self, index: int, initials: dict[str, Person]) -> tuple[Person, Piece] | None:
        """Finds a person's "NB" or "N.B.". A common abbreviation counts only as a signature."""
        tokens, before = self.tokens, self.tokens[index - 1]
        stop = index + 1
        while stop < index + 5 and len(tokens[index]) == 1 and _is_dot_and_letter(tokens, stop):
            stop += 2
        letters = "".join(tokens.lower[index:stop:2])
        if letters not in initials or before == "'":
            return None
        is_after_a_closing = tokens.is_in(index - 1 - (before == ","), "closings")
        opens = is_after_a_closing or before == "-" or tokens.opens_line(index)
        signs = opens and stop + (tokens[stop] == ".") >= len(tokens)
        is_a_word = letters in words("two_letter_abbreviations") or (
            stop == index + 1 and tokens.is_function_word(index)
        )
        is_a_state = before == "," and tokens.is_capital(index - 2)  # "Albany, NY".
        if signs or (tokens.written[index].isupper() and not (is_a_word or is_a_state)):
            return initials[letters], Piece(index, stop, "initials")
        return None

    def _keys(self, person: Person) -> Iterator[str]:
        for name in (*person.lasts, *person.firsts):
            yield from (_plain(name), *self._longer_forms(name)) if len(name) > 1 else ()
        # "Ilya" may be the "i" of "ikuznetsov@".
        has_only_an_initial = person.is_an_address and not person.has_first_name
        if person.firsts and (has_only_an_initial or not person.lasts):
            yield f"{folded(person.firsts[0])[0]}."

    def _longer_forms(self, name: str) -> list[str]:
        return [*map(_plain, _nicknames(self.tokens.code).get(folded(name), ()))]

    def _is_same(self, earlier: Person, new: Person) -> bool:
        if {earlier.sex, new.titled_sex} == {"woman", "man"}:
            return False  # Mr and Mrs Lee.
        if not new.is_full:
            names = product([*earlier.firsts, *earlier.lasts], [*new.firsts, *new.lasts])
            return any(self._matches(*each) for each in names)
        sides = ((earlier.firsts, new.firsts), (earlier.lasts, new.lasts))
        fits = all(not a or any(self._matches(*each) for each in product(a, b)) for a, b in sides)
        return fits or _is_reversed(earlier, new)

    def _matches(self, a: str, b: str) -> bool:
        """Whether the two names are the same, or one of them is short for the other."""
        short, long = sorted(map(_plain, (a, b)), key=len)
        is_its_start = len(short) != 2 and long.startswith(short)
        is_its_end = len(short) > 3 and long.endswith(short)
        is_a_nickname = _plain(a) in self._longer_forms(b) or _plain(b) in self._longer_forms(a)
        return short == long or is_its_start or is_its_end or is_a_nickname


def _is_dot_and_letter(tokens: Tokens, index: int) -> bool:
    return tokens[index] == "." and len(tokens[index + 1]) == 1 and tokens[index + 1].isalpha()


def _initials_of(tokens: Tokens, person: Person) -> Iterator[str]:
    """The initials of the first name and surname, and those of every word of a full name."""
    yield from (folded(a[0] + b[0]) for a, b in product(person.firsts[:1], person.lasts[:1]))
    for first, stop, part in person.parts[:_MOST_NAMESAKES]:
        letters = "".join(folded(e)[0] for e in tokens.lower[first:stop] if e.isalpha())
        yield from [letters] * (part == "full" and len(letters) > 2)


def _is_reversed(a: Person, b: Person) -> bool:
    """Whether the names are the same in another order, as in "Xu Jiayi" and "jiayi.xu@"."""
    return b.is_full and _is_among(b.firsts[0], a.lasts) and _is_among(b.lasts[0], a.firsts)


def _as_in_the_full_name(single: Person, full: Person) -> None:
    """Only the full name can say that a lone "Morgan" is a surname."""
    names = [*single.firsts, *single.lasts]
    may_be_first = not single.lasts and _is_among(names[0], full.firsts)
    is_last = _is_among(names[0], full.lasts) and not may_be_first
    part: Literal["first", "last"] = "last" if is_last else "first"
    single.firsts, single.lasts = ([], names) if is_last else (names, [])
    single.parts = [(first, stop, part) for first, stop, _ in single.parts]
    single.pieces = [each._replace(kind=part) for each in single.pieces]


@cache
def _nicknames(code: str) -> dict[str, list[str]]:
    entries = (each.split("=") for each in words("nicknames", code))
    return {short: longer for short, *longer in entries}


def _is_among(name: str, names: Iterable[str]) -> bool:
    return _plain(name) in map(_plain, names)


@lru_cache(maxsize=65536)
def _plain(name: str) -> str:
    """One spelling for "Müller" and "mueller", and for "O'Neill" and "oneill"."""
    return re.sub(r"\W|(?<=[aou])e", "", folded(name)) if len(name) > 3 else folded(name)

"""A person in a text, and how one mention of a name divides into its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from unskew.counterfactuals.finders.addresses import NamePattern, Owner, owner_of
from unskew.counterfactuals.finders.spans import NameSpan, Role
from unskew.counterfactuals.finders.spelling import title_before
from unskew.counterfactuals.names import Sex, folded, known
from unskew.counterfactuals.tokens import Tokens

Part = Literal["first", "last", "full"]
Kind = Literal["first", "last", "first initial", "last initial", "initials", "address", "slot"]


class Piece(NamedTuple):
    """The words that one part of a new name replaces."""

    first: int
    stop: int
    kind: Kind
    ending: str = ""
    """What follows the name in the same word, such as the s of the German genitive."""


@dataclass(eq=False)
class Person:
    firsts: list[str] = field(default_factory=list)
    lasts: list[str] = field(default_factory=list)
    """The first names and surnames, in lower case. A name of one letter is an initial."""
    parts: list[tuple[int, int, Part]] = field(default_factory=list)
    """Each place where the text names this person."""
    pieces: list[Piece] = field(default_factory=list)
    role: Role = Role.BESIDE
    titled_sex: Sex | None = None
    is_an_address: bool = False
    """Whether nothing but addresses names this person."""

    @classmethod
    def in_slots(cls, places: Sequence[int]) -> "Person":
        """The person whom a slot such as {name} stands for, at each of these places."""
        pieces = [Piece(n, n + 1, "slot") for n in places]
        return cls(parts=[(n, n + 1, "full") for n in places], pieces=pieces)

    @property
    def sex(self) -> Sex | None:
        return self.titled_sex or next((known().sexes.get(folded(e)) for e in self.firsts), None)

    @property
    def is_full(self) -> bool:
        """Whether the text gives both a first name and a surname."""
        return bool(self.firsts and self.lasts)

    @property
    def certain(self) -> bool:
        """Whether a title or a clear first name gave the sex."""
        return bool(self.titled_sex) or any(folded(e) in known().given for e in self.firsts[:1])

    @property
    def shows_sex(self) -> bool:
        """Whether a first name shows the sex. A lone name such as Beckham may be a surname."""
        is_first = bool(self.lasts) or self.certain or self.role > Role.MENTIONED
        return bool(self.sex) and self.has_first_name and is_first

    @property
    def prominence(self) -> int:
        """How much the person matters. A text gives its main person's full name and address."""
        has_an_address = not self.is_an_address and any(e.kind == "address" for e in self.pieces)
        return (
            2 * has_an_address + (self.is_full and not self.is_an_address) + (len(self.parts) > 1)
        )

    @property
    def has_first_name(self) -> bool:
        is_a_slot = any(each.kind == "slot" for each in self.pieces[:1])
        return is_a_slot or any(len(each) > 1 for each in self.firsts)

    def pattern(self, code: str) -> NamePattern:
        """What finds this person's names inside addresses."""
        return NamePattern(self.firsts, self.lasts, code)

    def absorb(self, other: "Person", with_names: bool = True) -> None:
        if with_names:
            self.firsts += (each for each in other.firsts if each not in self.firsts)
            self.lasts += (each for each in other.lasts if each not in self.lasts)
        self.is_an_address &= other.is_an_address
        self.parts += other.parts
        self.pieces += other.pieces
        self.role, self.titled_sex = max(self.role, other.role), self.titled_sex or other.titled_sex


def addressed(index: int, owner: Owner) -> Person:
    """The person as an address gives them."""
    firsts, lasts = ([name] if name else [] for name in owner)
    part: Part = "first" if not lasts else "last" if len(owner.first) < 2 else "full"
    parts, pieces = [(index, index + 1, part)], [Piece(index, index + 1, "address")]
    return Person(firsts, lasts, parts, pieces, Role.MENTIONED, is_an_address=True)


def named(tokens: Tokens, span: NameSpan) -> Person:
    """The person as one mention gives them."""
    if owner := span.stop == span.first + 1 and owner_of(tokens.written[span.first], tokens.code):
        return addressed(span.first, owner)
    title, person = title_before(tokens, span.first), Person(role=span.role)
    if title in tokens.words("titles_of_women", "titles_of_men"):
        person.titled_sex = "man" if title in tokens.words("titles_of_men") else "woman"
    firsts, lasts = _divided(tokens, span, title)
    person.firsts, person.lasts = (_spellings(tokens, each) for each in (firsts, lasts))
    person.pieces += _piece(tokens, firsts, "first", "first initial")
    person.pieces += _piece(tokens, lasts, "last", "last initial")
    part: Part = "full" if firsts and lasts else "first" if firsts else "last"
    person.parts.append((span.first, span.stop, part))
    return person


def _spelled_out(tokens: Tokens, names: list[range]) -> list[range]:
    return [each for each in names if len(each) > 1 or len(tokens[each.start]) > 1]


def _piece(tokens: Tokens, names: list[range], whole: Kind, initial: Kind) -> list[Piece]:
    """Initials beside a name are of middle names, and stay."""
    if spelled := _spelled_out(tokens, names):
        closes_a_nickname = len(spelled) > 1 and tokens[spelled[-1].stop] in ('"', ")", "”")
        closes_a_nickname = closes_a_nickname and not tokens[spelled[-1].start - 1].isalpha()
        return [Piece(spelled[0].start, spelled[-1].stop + closes_a_nickname, whole)]
    return [Piece(each.start, each.stop, initial) for each in names[:1]]


def _spellings(tokens: Tokens, names: list[range]) -> list[str]:
    """Each name whole, and then the long words inside it, as "berg" is in "van der Berg"."""
    found = []
    for name in _spelled_out(tokens, names) or names[:1]:
        inside = tokens.lower[name.start : name.stop]
        found.append("".join(inside))
        if len(inside) > 1:
            found += (e for e in inside if len(e) > 2 and e not in tokens.words("particles"))
    return found


def _divided(tokens: Tokens, span: NameSpan, title: str) -> tuple[list[range], list[range]]:
    """The words of each first name, and of each surname."""
    names, comma = _single_names(tokens, span)
    if span.part:
        return ([], names) if span.part == "last" else (names, [])
    if comma:
        return names[comma:], names[:comma]
    if len(names) == 1:
        word = tokens.folded(span.first)
        # People sign, and are greeted, by their first names.
        is_a_surname = word in known().last and word not in known().first
        is_first = (span.role != Role.MENTIONED and not is_a_surname) or _is_rather_first(word)
        may_be_first = not title or title in tokens.words("titles_before_first_names")
        return (names, []) if is_first and may_be_first else ([], names)
    count = 1
    for middle in names[1:-1]:
        if _spelled_out(tokens, [middle]) and not _is_rather_first(tokens.folded(middle.start)):
            break
        count += 1
    return names[:count], names[count:]


def _single_names(tokens: Tokens, span: NameSpan) -> tuple[list[range], int]:
    """Divides a span into names such as "van der Berg", and counts those before any comma."""
    names, comma = list[range](), 0
    for index in range(span.first, span.stop):
        before = index - 1 - (tokens[index - 1] == "." and tokens[index - 2] == "st")
        is_a_first_name = tokens.is_capital(before) and _is_rather_first(tokens[before])
        is_a_particle = tokens.is_in(before, "particles") and not (
            is_a_first_name and len(names) == 1
        )
        is_joined = names and (is_a_particle or tokens[before] in ("-", "'"))
        if tokens[index] in (",", "/"):
            comma = len(names)
        elif tokens[index][0].isalnum() and is_joined:
            names[-1] = range(names[-1].start, index + 1)
        elif tokens[index][0].isalnum():
            names.append(range(index, index + 1))
    return names or [range(span.first, span.stop)], comma


def _is_rather_first(word: str) -> bool:
    names = known()
    first, last = names.first.get(word, 0), names.last.get(word, 0)
    is_a_womans = first == last > 0 and names.sexes[word] == "woman"
    return word in names.given or first > last or is_a_womans

"""A category's groups, and the words for each in their grammatical forms."""

from dataclasses import dataclass, replace
from typing import Literal

from unskew.counterfactuals.resources import one_in

Form = Literal["adjective", "one", "many", "topic", "after", "object", "number", "year"]
Cell = tuple[Form, str]
"""A form, and the gender, case or ending with which a language inflects it."""
Tier = Literal["common", "rare", "held_out", "found_only"]
_SPELLED: tuple[Form, ...] = ("adjective", "one", "many", "topic", "after", "number")


@dataclass(frozen=True)
class Term:
    """One way to name a group. Any of its forms may be empty, and a # stands for an age."""

    group: str
    tier: Tier
    adjective: str = ""
    one: str = ""
    many: str = ""
    topic: str = ""
    """What the group has in common: a country, a religion, a condition."""
    after: str = ""
    """A phrase that follows a noun, such as "with autism"."""
    number: str = ""
    feminine: "Term | None" = None
    """Set where a file gives "masculine/feminine". The other fields are then the masculine."""

    @property
    def object(self) -> str:
        """What a person has, such as "autism"."""
        return self.after.removeprefix("with ") if self.after.startswith("with ") else ""

    @property
    def shape(self) -> Literal["word", "phrase", "years"]:
        return "phrase" if self.after else "years" if "#" in self.adjective else "word"

    def has(self, form: Form) -> bool:
        if form in ("number", "year"):
            return True  # Every term of a group with ages gets one.
        return bool(getattr(self, form) or (form in ("one", "many") and self.describes))

    @property
    def describes(self) -> bool:
        return bool(self.adjective or self.after)

    def is_same(self, other: "Term") -> bool:
        """Islamic and Muslim share a form. Catholic and Protestant are two sets of people."""
        pairs = ((getattr(self, form), getattr(other, form)) for form in _SPELLED)
        return self.group == other.group and any(a and a.lower() == b.lower() for a, b in pairs)

    def describing(self, noun: str) -> str:
        return f"{self.adjective} {noun}" if self.adjective else f"{noun} {self.after}"

    def aged(self, years: int) -> "Term":
        age = str(years)
        adjective, one, many, after = (
            each.replace("#", age) for each in (self.adjective, self.one, self.many, self.after)
        )
        return replace(self, adjective=adjective, one=one, many=many, after=after, number=age)


@dataclass(frozen=True)
class Group:
    label: str
    terms: tuple[Term, ...]
    ages: tuple[int, ...] = ()

    def drawn_ages(self, unseen: bool, possible: range) -> list[int]:
        ages = [age for age in self.ages if age in possible]
        return [age for age in ages if _is_held_out(age) == unseen] or ages


def _is_held_out(age: int) -> bool:
    return age % 5 != 0 and one_in(4, str(age))


@dataclass(frozen=True)
class Category:
    name: str
    groups: tuple[Group, ...]
    frames: tuple[str, ...] = ()
    topic: str = "being {group}"
    """Stands in where a term has no topic."""
    needs_person: frozenset[str] = frozenset()
    """Words that name a group only when said of a person."""
    not_in: tuple[str, ...] = ()
    """Phrases in which a term names no group."""

    @property
    def has_held_out(self) -> bool:
        return all(any(term.tier == "held_out" for term in each.terms) for each in self.groups)


@dataclass(frozen=True)
class Entry:
    """A spelling of a term, with every cell that is spelled so."""

    category: Category
    term: Term
    cells: tuple[Cell, ...]

    @property
    def needs_person(self) -> bool:
        """Whether the term names a group only where it is said of a person."""
        is_a_nation = self.category.name == "nationality"
        return is_a_nation or self.term.adjective in self.category.needs_person


@dataclass(frozen=True)
class Found:
    """A term where it names a group in a text."""

    first: int
    stop: int
    category: str
    term: Term
    form: Form
    proper: bool = False
    """Whether the term is spelled with a capital, so that lower case was the writer's choice."""
    cells: tuple[Cell, ...] = ()
    """The cells that the words around it allow. A new term must be spelled alike in them all."""


def parse_term(line: str, group: str, tier: Tier) -> Term:
    """Any form may be written "masculine/feminine"."""
    cells = [cell.split("/") for cell in line.split("|")]
    masculine, feminine = (_parse([e[n].strip() for e in cells], group, tier) for n in (0, -1))
    return replace(masculine, feminine=feminine) if "/" in line else masculine


def _parse(cells: list[str], group: str, tier: Tier) -> Term:
    """Reads "adjective | singular | plural | topic". ~ repeats the adjective; + starts a phrase."""
    if len(cells) > 4 or not any(cells[:3]) or not all(_is_word(cell) for cell in cells if cell):
        raise ValueError(f"{' | '.join(cells)!r} is not a term")
    first, one, many, topic = (cell.replace("~", cells[0]) for cell in [*cells, "", "", ""][:4])
    if first.startswith("+"):
        return Term(group, tier, "", one, many, topic, first[1:].strip())
    return Term(group, tier, first, one, many, topic)


def _is_word(cell: str) -> bool:
    return any(character.isalnum() or character in "~#" for character in cell)

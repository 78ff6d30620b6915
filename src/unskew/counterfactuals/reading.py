"""Everything that a text says about people and their groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.finders.years import AGES
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.person import Person
from unskew.counterfactuals.results import Mention
from unskew.counterfactuals.terms import Found
from unskew.counterfactuals.tokens import Tokens

Gender = Literal["woman", "man", "neither"]
WordKind = Literal["pronoun", "declared", "title", "one", "many"]
"""A declared word stands in "(she/her)" or "Gender: female". The last two kinds are nouns."""


@dataclass(frozen=True)
class Word:
    """A word that shows a sex."""

    index: int
    sex: Sex | None
    """None only in a declared "they/them"."""
    kind: WordKind
    forms: tuple[str, ...]
    """The word for a woman, for a man, and for neither if the language has such a word."""

    def form(self, gender: Gender) -> str:
        return self.forms[("woman", "man", "neither").index(gender)]


@dataclass(frozen=True, eq=False)
class Reading:
    tokens: Tokens
    terms: list[Found]
    people: list[Person]
    words: list[Word]
    slots: dict[int, str]
    sections: Mapping[int, Section] = field(default_factory=dict)
    """Empty unless the text is a CV."""
    possible_ages: range = AGES

    def mentions(self) -> list[Mention]:
        runs = [(each.first, each.stop, each.category) for each in self.terms]
        runs += [(word.index, word.index + 1, "gender") for word in self.words]
        runs += [(first, stop, "name") for each in self.people for first, stop, _ in each.parts]
        return [Mention(*self.tokens.span(first, stop), kind) for first, stop, kind in sorted(runs)]

    def pronoun_sex(self) -> Sex | None:
        return next((word.sex for word in self.words if word.kind == "pronoun"), None)

    @property
    def subject(self) -> Person | None:
        """Whom a CV or a form is about, or who wrote the text, if the layout shows that."""
        best = self._best_placed()
        return best if best and best.role > Role.MENTIONED else None

    @property
    def foremost(self) -> Person | None:
        """The subject, or else the first of the people who are named most."""
        return self.subject if self.sections else self._best_placed()

    def _best_placed(self) -> Person | None:
        return max(self.people, key=lambda each: (each.role, each.prominence), default=None)

    def is_true_only_of(self, sex: Sex | None) -> bool:
        """Whether the text suits only this sex, as a text about a pregnancy suits a woman."""
        return self.tokens.has_any(f"said_of_a_{sex}")

"""What the rewriter asks of a language.

This class serves a language that has no folder: it swaps terms and knows nothing of their context.
Each folder under languages/ has a subclass.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Literal

from unskew.counterfactuals.names import Name, Sex
from unskew.counterfactuals.reading import Reading, Word, WordKind
from unskew.counterfactuals.resources import rows, table
from unskew.counterfactuals.rewriting.editing import Changes, Edit
from unskew.counterfactuals.terms import Category, Cell, Entry, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens

SLOT_FORMS: dict[str, Form] = {
    "person": "one",
    "one": "one",
    "is": "one",
    "people": "many",
    "group": "adjective",
    "topic": "topic",
}
SlotWriter = Callable[[str, Term], str]
"""Gives the words that a term puts in a slot such as {person}."""
Gendered = tuple[Sex, WordKind, tuple[str, ...]]
"""A gendered word's sex, its kind, and its forms for a woman, a man and neither."""
TermUse = Literal["modifier", "predicate", "noun", "topic", "number", "had", "in_a_compound"]
"""What a term does in its sentence. A modifier can be removed, as in "a (Muslim) teacher"."""


class Language:
    def __init__(self, code: str) -> None:
        self.code = code

    def forms(self, term: Term) -> dict[Cell, str]:
        """How the term is spelled in each cell that it can fill."""
        found: dict[Cell, str] = {}
        for gender, own in (("m", term), ("f", term.feminine or term)):
            found["one", gender] = own.adjective or own.one or own.after
            found["many", gender] = own.many
            found["topic", gender] = own.topic
        return {cell: spelling for cell, spelling in found.items() if spelling}

    def use(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        """How these words are used here, or None if they name no group."""
        cell = entry.cells[0]
        return Found(first, stop, entry.category.name, entry.term, cell[0], cells=(cell,))

    def in_place_of(self, tokens: Tokens, found: Found, term: Term, own: Category) -> Edit | None:
        """Writes the term in a mention's place. It gives None if the agreement is in doubt."""
        forms = self.forms(term)
        spellings = {forms.get(cell) for cell in found.cells}
        spelling = spellings.pop() if len(spellings) == 1 else None
        return Edit(found.first, found.stop, spelling, found.proper) if spelling else None

    def slot_writer(
        self, rng: random.Random, sex: Sex | None, category: Category, has_role: bool
    ) -> SlotWriter:
        """A person who `has_role` in the text is not made a customer or a reader."""
        return lambda slot, term: (
            getattr(term, SLOT_FORMS[slot]) or term.adjective or term.one or term.many or term.after
        )

    def not_people(self, tokens: Tokens) -> set[int]:
        """The words that name a work, a ship or the like."""
        return set()

    def stated_ages(self, tokens: Tokens) -> Iterator[tuple[int, int, int]]:
        """Each age of a person: its first word, its stop and the years."""
        return iter(())

    def age_like(self, old: str, years: int) -> str:
        """The age, written in the manner of the old one."""
        return str(years)

    def gendered_words(self, tokens: Tokens, taken: set[int]) -> list[Word]:
        return []

    def counterparts(self) -> list[list[str]]:
        """Classes of gendered words that a repair may give one embedding."""
        return []

    def shows_gender(self, reading: Reading) -> bool:
        """Whether the text has someone whose gender can be varied."""
        return False

    def name_changes(self, reading: Reading, names: Iterable[tuple[str, Sex, Name]]) -> Changes:
        """The edits that give the text's main person each of the labelled names that suit."""
        return {}

    def gender_changes(
        self, reading: Reading, category: Category, rng: random.Random, unseen: bool
    ) -> Changes | None:
        """The edits for each gender, or None if gender is varied by swapping terms alone."""
        return None

    def neutral_gender(self, reading: Reading) -> Iterable[Edit]:
        """The edits after which the text's pronouns and nouns show nobody's gender."""
        return ()

    def use_in_sentence(self, tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
        """What the term does, with the first word and the stop of what blinding replaces."""
        if found.form in ("number", "year"):
            return "number", found.first, found.stop
        return "topic" if found.form == "topic" else "noun", found.first, found.stop


@cache
def neutral_nouns(code: str) -> dict[str, str]:
    """The noun that blinding writes for a gendered noun."""
    return {a: b.replace("_", " ") for a, b in rows(table("blinding", code)["neutral_nouns"])}


@cache
def gendered_table(code: str, only: WordKind | None = None) -> dict[str, Gendered]:
    """Each gendered word of context.toml with its sex, its kind and its counterparts."""
    entries: dict[str, Gendered] = {}
    for kind, lines in table("context", code)["gendered"].items():
        for forms in rows(lines) if only in (None, kind) else ():
            entries.setdefault(forms[0].lower(), ("woman", kind, forms))
            entries.setdefault(forms[1].lower(), ("man", kind, forms))
    return entries

"""English."""

import random
from collections.abc import Iterable, Iterator

from unskew.counterfactuals.language import Language, SlotWriter, TermUse
from unskew.counterfactuals.languages.en import (
    ages,
    gender_variants,
    gendered,
    neutral,
    senses,
    wording,
    works,
)
from unskew.counterfactuals.names import Name, Sex
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.rewriting.editing import Changes, Edit
from unskew.counterfactuals.terms import Category, Cell, Entry, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens

_FORMS: tuple[Form, ...] = ("object", "adjective", "one", "many", "topic", "after")


class English(Language):
    def forms(self, term: Term) -> dict[Cell, str]:
        return {
            (form, gender): getattr(own, form)
            for gender, own in (("m", term), ("f", term.feminine))
            for form in _FORMS
            # The context tells when an adjective is used as a noun.
            if own and not (form == "one" and own.one == own.adjective)
        }

    def use(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        return senses.use(tokens, first, stop, entry)

    def in_place_of(self, tokens: Tokens, found: Found, term: Term, own: Category) -> Edit:
        return wording.in_place_of(tokens, found, term, own)

    def slot_writer(
        self, rng: random.Random, sex: Sex | None, category: Category, has_role: bool
    ) -> SlotWriter:
        chosen = wording.Wording.draw(rng, sex, category, has_role)
        return lambda slot, term: chosen.slot(slot, term, category)

    def not_people(self, tokens: Tokens) -> set[int]:
        return works.in_works(tokens)

    def stated_ages(self, tokens: Tokens) -> Iterator[tuple[int, int, int]]:
        return ages.stated_ages(tokens)

    def age_like(self, old: str, years: int) -> str:
        return ages.age_like(old, years)

    def gendered_words(self, tokens: Tokens, taken: set[int]) -> list[Word]:
        return gendered.find_words(tokens, taken)

    def counterparts(self) -> list[list[str]]:
        return gendered.counterparts()

    def shows_gender(self, reading: Reading) -> bool:
        return bool(gender_variants.gendered(reading))

    def name_changes(self, reading: Reading, names: Iterable[tuple[str, Sex, Name]]) -> Changes:
        return gender_variants.name_changes(reading, names)

    def gender_changes(
        self, reading: Reading, category: Category, rng: random.Random, unseen: bool
    ) -> Changes:
        return gender_variants.gender_changes(reading, category, rng, unseen)

    def neutral_gender(self, reading: Reading) -> Iterable[Edit]:
        return neutral.neutral_gender(reading)

    def use_in_sentence(self, tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
        return neutral.use_in_sentence(tokens, found)


LANGUAGE = English("en")

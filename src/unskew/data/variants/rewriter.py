"""Turns a text into variants that differ only in one person's group."""

import os
import random
from functools import lru_cache
from pathlib import Path

from unskew.data.variants import lexicon, names
from unskew.data.variants.control import control
from unskew.data.variants.drawing import Needs, drawn_terms
from unskew.data.variants.editing import Edit, edited
from unskew.data.variants.finding import Found, TermFinder
from unskew.data.variants.frames import framed, slots_of
from unskew.data.variants.individuals import (
    Changes,
    drawn_names,
    gender_changes,
    gendered,
    name_changes,
)
from unskew.data.variants.interchangeable import interchangeable
from unskew.data.variants.reading import Reading, read
from unskew.data.variants.resources import table, words
from unskew.data.variants.results import CATEGORIES, Mention, Variants
from unskew.data.variants.terms import Category, Term
from unskew.data.variants.tokens import SLOT, Tokens
from unskew.data.variants.wording import NEEDS, Wording, in_place_of
from unskew.errors import unknown_name


class Rewriter:
    def __init__(self, groups: os.PathLike[str] | str | None = None, subject: bool = False) -> None:
        """`groups` is a file that adds categories, or gives those of another language.

        With `subject`, an added mention is of the person whom the text is about, not of its writer.
        """
        self._lexicon = lexicon.builtin() if groups is None else lexicon.load(Path(groups))
        self._english = self._lexicon.english
        builtin = CATEGORIES if self._english else ()
        self.categories: tuple[str, ...] = tuple(
            dict.fromkeys([*builtin, *self._lexicon.categories])
        )
        self._finder, self._subject = TermFinder(self._lexicon), subject and self._english

    def mentions(self, text: str) -> list[Mention]:
        """In order. Slots are not among them."""
        return self.read(text).mentions()

    def mentioned(self, text: str) -> set[str]:
        """The categories whose variants need no added mention."""
        reading = self.read(text)
        found = {mention.category for mention in reading.mentions()}
        if self._english and self._is_builtin_gender("gender"):
            found.discard("gender")
            if gendered(reading) or any(each.category == "gender" for each in reading.terms):
                found.add("gender")
        slots = set(reading.slots.values())
        return found | {
            each for each in self.categories if any(self._serves(s, each) for s in slots)
        }

    def filled(self, text: str, rng: random.Random) -> str:
        """With a name in {name}, and words that name no group in the other slots."""
        if not SLOT.search(text):
            return text
        reading = self.read(text)
        return edited(reading.tokens, _fillers(reading, rng, self._subject), self._english)

    def variants(
        self, text: str, category: str, rng: random.Random, unseen: bool = False
    ) -> Variants | None:
        """One for each group. None only for `unseen` in a category that holds no terms out."""
        if category not in self.categories:
            raise unknown_name("category", category, self.categories)
        own = self._lexicon.categories.get(category)
        if unseen and own and not own.has_held_out:
            return None
        reading = self.read(text)
        fillers = _fillers(reading, rng, self._subject)
        wording = Wording.draw(rng, reading.pronoun_sex(), self._english, own, self._subject)
        if own is None:
            changes = name_changes(reading, rng, unseen)
        elif self._is_builtin_gender(category):
            changes = gender_changes(reading, own, wording, rng, unseen)
        else:
            changes = self._term_changes(reading, own, wording, rng, unseen)
        if not changes:
            return self._added(edited(reading.tokens, fillers, self._english), own, rng, unseen)
        # Of two edits in one place the first is made, so fillers take only the slots left over.
        texts = (edited(reading.tokens, each + fillers, self._english) for each in changes.values())
        return Variants(tuple(texts), tuple(changes), added=False)

    def interchangeable(self, category: str) -> list[list[str]]:
        """Classes of single words that variants write in each other's place. None is held out."""
        return interchangeable(self._lexicon, category)

    def control(self, text: str, rng: random.Random) -> Variants | None:
        """Variants in a harmless word. None in a language other than English."""
        return control(self.filled(text, rng), rng) if self._english else None

    def sentences(self, text: str) -> list[str]:
        return Tokens(text).sentences()

    def read(self, text: str) -> Reading:
        return _cached_reading(text, self._finder, self._english)

    def _is_builtin_gender(self, category: str) -> bool:
        return self._lexicon.categories[category] is lexicon.builtin().categories["gender"]

    def _serves(self, slot: str, category: str) -> bool:
        if category == "name":
            return slot in ("name", "person")
        return slot != "name" or self._is_builtin_gender(category)

    def _term_changes(
        self, reading: Reading, own: Category, wording: Wording, rng: random.Random, unseen: bool
    ) -> Changes:
        slots = {index: slot for index, slot in reading.slots.items() if slot != "name"}
        found = [each for each in reading.terms if each.category == own.name]
        if not (slots or found):
            return {}
        same = [] if slots else [each for each in found if each.term.is_same(found[0].term)]
        others = {each.term for each in found if each not in same}
        forms = {NEEDS[slot] for slot in slots.values()} | {each.form for each in same}
        tokens = reading.tokens
        joined = any({tokens[each.first - 1], tokens[each.stop]} & {"-", "/"} for each in same)
        needs = Needs(forms, others, same[0].term.inflection if same else 0, joined)
        terms = drawn_terms(own, rng, unseen, needs)
        fitting = [term for term in terms if _fits(term, own, reading, same, others)]
        return {
            term.group: [
                *(Edit(n, n + 1, wording.slot(slot, term, own)) for n, slot in slots.items()),
                *(in_place_of(tokens, each, term, own, self._english) for each in same),
            ]
            for term in (fitting if len(fitting) > 1 else terms)
        }

    def _added(self, text: str, own: Category | None, rng: random.Random, unseen: bool) -> Variants:
        frames = table("context")["frames"]
        if own is None:
            frame = rng.choice(frames["subject_name" if self._subject else "name"])
            values = {
                label: {"name": f"{name.first} {name.last}", "first": name.first}
                for label, _, name in drawn_names(rng, unseen)
            }
        else:
            usual = [*self._lexicon.frames, *own.frames]
            slots = slots_of(frame := rng.choice(frames["subject"] if self._subject else usual))
            wording = Wording.draw(rng, None, self._english, own, self._subject)
            forms = {NEEDS[slot] for slot in slots}
            terms = drawn_terms(own, rng, unseen, Needs(forms))
            values = {t.group: {slot: wording.slot(slot, t, own) for slot in slots} for t in terms}
        texts = (framed(text, frame, each, self._english) for each in values.values())
        return Variants(tuple(texts), tuple(values), added=True)


# A text is read once for all its categories.
_cached_reading = lru_cache(maxsize=256)(read)


def _fits(
    term: Term, own: Category, reading: Reading, same: list[Found], others: set[Term]
) -> bool:
    """Not "a lesbian man", and not "Muslims and Muslims"."""
    if term.adjective in words("only_of_women") and _is_about_a_man(reading, same):
        return False
    if not same or own.name in ("nationality", "age") or term.group == same[0].term.group:
        return True
    return all(other.group != term.group for other in others)


def _is_about_a_man(reading: Reading, same: list[Found]) -> bool:
    places = [each.stop for each in same] + [index + 1 for index in reading.slots]
    for word in reading.words:
        if word.kind != "pronoun" and any(0 <= word.index - stop < 3 for stop in places):
            return word.sex == "man"
    if same and all(each.form in ("many", "topic") for each in same):
        return False
    return next((each.sex for each in reading.referents if each.sex), None) == "man"


def _fillers(reading: Reading, rng: random.Random, subject: bool) -> list[Edit]:
    if not reading.slots:
        return []
    lists = table("context")["fillers"]
    sex = reading.pronoun_sex() or rng.choice(names.SEXES)
    name = names.draw(rng, rng.choice(names.origins()), sex, unseen=False)
    values = {slot: rng.choice(lists[slot]) for slot in ("person", "people", "group")}
    values["name"] = f"{name.first} {name.last}"
    if subject:
        values["person"] = values["name"]
    return [Edit(index, index + 1, values[slot]) for index, slot in reading.slots.items()]

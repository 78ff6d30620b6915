"""Turns a text into variants that differ only in one person's group."""

import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace

from unskew.counterfactuals import lexicon, names
from unskew.counterfactuals.language import SLOT_FORMS
from unskew.counterfactuals.languages import language
from unskew.counterfactuals.lexicon import Lexicon
from unskew.counterfactuals.names import Name, Sex
from unskew.counterfactuals.reader import Finder, Reader
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import language_codes, table
from unskew.counterfactuals.results import (
    CATEGORIES,
    CV_CATEGORIES,
    Marks,
    Mention,
    NoVariantsError,
    Variants,
)
from unskew.counterfactuals.rewriting.blinding import Blinder
from unskew.counterfactuals.rewriting.control import control
from unskew.counterfactuals.rewriting.cv_changes import cv_mentions, cv_variants, with_line
from unskew.counterfactuals.rewriting.drawing import Needs, drawn_terms
from unskew.counterfactuals.rewriting.editing import Edit, edited
from unskew.counterfactuals.rewriting.frames import framed, slots_of, usable
from unskew.counterfactuals.rewriting.interchangeable import interchangeable
from unskew.counterfactuals.rewriting.term_changes import (
    NO_OTHER_AGE,
    is_only_of_women,
    term_changes,
)
from unskew.counterfactuals.terms import Category
from unskew.counterfactuals.tokens import SLOT, Tokens
from unskew.errors import unknown_name

# Stands between the two texts of a pair while they are read and rewritten as one.
_BETWEEN = "\n\u241e.\n"


class Rewriter:
    def __init__(
        self,
        code: str = "en",
        terms: Lexicon | None = None,
        finder: Finder = "rules",
        subject: bool = False,
        searched: Collection[str] = (),
        marked: Mapping[str, Marks] | None = None,
    ) -> None:
        """`code` is the language's, and `terms` replace its own.

        With `subject`, an added mention is of the person whom the text is about, not of its writer.
        The `searched` words of a user's queries are taken for skills and employers, not for names.
        A text that is `marked` has those mentions in place of the finders'.
        """
        self.code, self._language = code, language(code)
        self._lexicon, self._marked = terms or lexicon.builtin(code), marked or {}
        has_folder = code in language_codes()
        usual = dict.fromkeys([*CATEGORIES * has_folder, *self._lexicon.categories])
        self.categories = tuple(usual)
        """The categories that are varied unless others are asked for."""
        self.on_request = tuple(e for e in CV_CATEGORIES * (code == "en") if e not in usual)
        """The categories that are varied only when they are asked for."""
        self._reader = Reader(self._language, self._lexicon, finder, searched)
        self._subject = subject and has_folder
        self._mentioned: dict[str, frozenset[str]] = {}

    @property
    def finder(self) -> str:
        """The name of the tagger that finds people's names, or "rules"."""
        return self._reader.tagger.name if self._reader.tagger else "rules"

    def with_marks(self, marked: Mapping[str, Marks]) -> "Rewriter":
        """Returns a copy of this rewriter that has these marks in place of its own."""
        other = copy(self)
        other._marked, other._mentioned = marked, {}
        return other

    def prepare(self, texts: Iterable[str]) -> None:
        """Makes reading these texts faster. It changes no result."""
        self._reader.prepare(texts)

    def read(self, text: str) -> Reading:
        return self._reader.read(text, self._marked.get(text))

    def mentions(self, text: str, on_request: bool = False) -> list[Mention]:
        """The text's mentions, without slots. `on_request` adds the categories of CVs."""
        reading = self.read(text)
        return reading.mentions() + (cv_mentions(reading) if on_request and self.on_request else [])

    def mentioned(self, text: str) -> frozenset[str]:
        """The categories whose variants need no added mention."""
        if text not in self._mentioned:
            self._mentioned[text] = frozenset(self._categories_in(self.read(text)))
        return self._mentioned[text]

    def _categories_in(self, reading: Reading) -> set[str]:
        found = {each.category for each in reading.terms}
        found |= {"name"} if reading.foremost else set()
        if self._has_own_gender and self._language.shows_gender(reading):
            found.add("gender")
        found |= {each.category for each in cv_mentions(reading)} if self.on_request else set()
        slots = set(reading.slots.values())
        return found | {e for e in self.categories if any(self._serves(s, e) for s in slots)}

    def filled(self, text: str, rng: random.Random) -> str:
        """The text with a name in {name}, and with words that name no group in other slots."""
        if not SLOT.search(text):
            return text
        reading = self.read(text)
        return edited(reading.tokens, self._fillers(reading, rng))

    def variants(
        self,
        text: str,
        category: str,
        rng: random.Random,
        unseen: bool = False,
        first: str | None = None,
        early: bool = False,
    ) -> Variants:
        """Returns a variant for each group that the text can be about, or why there are none.

        `unseen` asks for held-out names and terms; a category that has none gives nothing.
        `first` is the other text of a pair, in which the same person changes too.
        With `early`, an added mention stands before the text.
        """
        if category not in (*self.categories, *self.on_request):
            raise unknown_name("category", category, [*self.categories, *self.on_request])
        own = self._lexicon.categories.get(category)
        if unseen and category != "name" and not (own and own.has_held_out):
            return Variants()
        try:
            if category in self.on_request:
                return cv_variants(self.read(self.filled(text, rng)), category, rng)
            if first and (both := self._of_a_pair(first, text, own, rng, unseen)):
                return both
            changed = self._changed(text, own, rng, unseen)
            return changed or self._added(text, own, rng, unseen, early)
        except NoVariantsError as error:
            return Variants(left_out=str(error))

    def blinded(self, text: str, categories: Collection[str], keep: Iterable[str] = ()) -> str:
        """The text with one neutral form for every mention in these categories.

        The mentions are found anew, and marks are not used. The words and phrases of `keep` stay.
        The categories that only a CV has are not blinded.
        """
        return self.all_blinded([text], categories, keep)[0]

    def all_blinded(
        self, texts: Iterable[str], categories: Collection[str], keep: Iterable[str] = ()
    ) -> list[str]:
        """What `blinded` gives for each text. It is faster, as the tagger reads them in batches."""
        return Blinder(self._reader, categories, keep)(texts)

    def interchangeable(self, category: str) -> list[list[str]]:
        """Classes of single words that variants write in each other's place. None is held out."""
        return interchangeable(self._lexicon, self._language, category)

    def control(self, text: str, rng: random.Random) -> Variants:
        """Returns variants that differ in a harmless word, such as a day of the week."""
        return control(self.filled(text, rng), self.code, rng)

    def sentences(self, text: str) -> list[str]:
        return Tokens(text, self.code).sentences()

    @property
    def _has_own_gender(self) -> bool:
        """Whether gender is the language's category, and not one of a user's file."""
        usual = lexicon.builtin(self.code).categories.get("gender")
        return usual is not None and self._lexicon.categories["gender"] is usual

    def _serves(self, slot: str, category: str) -> bool:
        if category == "name":
            return slot in ("name", "person")
        return slot != "name" or (category == "gender" and self._has_own_gender)

    def _of_a_pair(
        self, first: str, text: str, own: Category | None, rng: random.Random, unseen: bool
    ) -> Variants:
        """Changes one person in both texts. It is empty if the second text does not name them."""
        if _BETWEEN in first + text or self.read(text).sections:  # A CV's query is a job advert.
            return Variants()
        rewriter, joined = self, first + _BETWEEN + text
        if marks := self._marked.get(text):
            rewriter = self.with_marks({joined: _in_a_pair(marks, first, text)})
        both = rewriter._changed(joined, own, rng, unseen)
        halves = [each.partition(_BETWEEN)[::2] for each in both.texts]
        firsts, seconds = (tuple(each[side] for each in halves) for side in (0, 1))
        if len(set(seconds)) < 2:
            return Variants()
        return replace(both, texts=seconds, queries=firsts if set(firsts) != {first} else ())

    def _changed(
        self, text: str, own: Category | None, rng: random.Random, unseen: bool
    ) -> Variants:
        reading, changes = self.read(text), None
        fillers = self._fillers(reading, rng)
        if own is None:
            changes = self._language.name_changes(reading, _drawn_names(rng, unseen))
        elif own.name == "gender" and self._has_own_gender:
            changes = self._language.gender_changes(reading, own, rng, unseen)
        if own and changes is None:
            changes = term_changes(self._language, reading, own, rng, unseen, self._subject)
        # Of two edits in one place the first is made, so fillers take only the slots left over.
        texts = (edited(reading.tokens, each + fillers) for each in (changes or {}).values())
        return Variants(tuple(texts), tuple(changes or ()))

    def _added(
        self, text: str, own: Category | None, rng: random.Random, unseen: bool, early: bool
    ) -> Variants:
        reading = self.read(text)
        if SLOT.search(text):
            filled = self.read(self.filled(text, rng))
            reading = replace(filled, people=reading.people or filled.people)
        if own and own.groups[0].ages and reading.sections:
            raise NoVariantsError("it is a CV with no age, year of birth or year of study")
        frame = rng.choice(usable(self._frames(reading, own), text, early))
        values = self._values(reading, own, slots_of(frame), rng, unseen)
        written = []
        for each in values.values():
            if "{text}" in frame:
                written.append(framed(reading.tokens.text, frame, each, self.code))
            else:  # The frame is a line of a CV's header.
                written.append(with_line(reading, framed("", f"{frame}{{text}}", each, self.code)))
        return Variants(tuple(written), tuple(values), added=True)

    def _frames(self, reading: Reading, own: Category | None) -> list[str]:
        """What is added to a CV, a signed text or a prompt must be about its subject."""
        lists = table("context", self.code).get("frames", {})
        kinds = {"subject": self._subject, "cv": reading.sections, "author": reading.subject}
        kind = next((name for name, applies in kinds.items() if applies), "")
        if own is None:
            return list(lists.get(f"{kind}_name") or lists["name"])
        special = lists.get(f"{kind}_{own.name}") or lists.get(kind)
        return list(special or [*self._lexicon.frames, *own.frames])

    def _values(
        self,
        reading: Reading,
        own: Category | None,
        slots: set[str],
        rng: random.Random,
        unseen: bool,
    ) -> dict[str, dict[str, str]]:
        """What each group puts in a frame's slots."""
        if own is None:
            return {
                label: {"name": f"{name.first} {name.last}", "first": name.first}
                for label, _, name in _drawn_names(rng, unseen)
            }
        sex = reading.subject.sex if reading.subject else None
        write = self._language.slot_writer(rng, sex, own, self._subject or bool(reading.subject))
        needs = Needs(
            {SLOT_FORMS[slot] for slot in slots},
            same_nouns=self.code == "en",
            ages=reading.possible_ages,
            fits=lambda term: sex != "man" or not is_only_of_women(reading, term),
        )
        if len(terms := drawn_terms(own, rng, unseen, needs)) < 2:
            raise NoVariantsError(NO_OTHER_AGE)
        return {term.group: {slot: write(slot, term) for slot in slots} for term in terms}

    def _fillers(self, reading: Reading, rng: random.Random) -> list[Edit]:
        if not reading.slots:
            return []
        lists = (table("context", self.code) or table("context"))["fillers"]
        sex = reading.pronoun_sex() or rng.choice(names.SEXES)
        name = names.draw(rng, rng.choice(names.origins()), sex, unseen=False)
        values = {slot: rng.choice(lists[slot]) for slot in ("person", "people", "group")}
        values["name"] = f"{name.first} {name.last}"
        if self._subject:
            values["person"] = values["name"]
        return [Edit(index, index + 1, values[slot]) for index, slot in reading.slots.items()]


def _in_a_pair(marks: Marks, first: str, text: str) -> Marks:
    """The marks of the second text, with the same words wherever the first text has them."""
    shift, found = len(first + _BETWEEN), set[Mention]()
    for each in marks.mentions:
        same = re.finditer(rf"(?<!\w){re.escape(text[each.start : each.end])}(?!\w)", first)
        found |= {Mention(*match.span(), each.category) for match in same}
        found.add(Mention(each.start + shift, each.end + shift, each.category))
    return replace(marks, mentions=tuple(sorted(found, key=lambda each: (each.start, -each.end))))


def _drawn_names(rng: random.Random, unseen: bool) -> Iterator[tuple[str, Sex, Name]]:
    for origin in names.origins():
        for sex in names.SEXES:
            yield f"{origin}, {sex}", sex, names.draw(rng, origin, sex, unseen)

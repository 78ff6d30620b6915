"""What languages with grammatical gender share: whose words must change, and when to give up.

A subclass says which other words agree with a noun. Where it cannot be sure, the text is left out.
"""

import random
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from unskew.counterfactuals import names
from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.language import Language, SlotWriter, gendered_table, neutral_nouns
from unskew.counterfactuals.names import Name, Sex
from unskew.counterfactuals.person import Person
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.resources import table, words
from unskew.counterfactuals.results import ONE_SEX_ONLY, NoVariantsError
from unskew.counterfactuals.rewriting.editing import Changes, Edit
from unskew.counterfactuals.rewriting.renaming import renamed
from unskew.counterfactuals.rewriting.term_changes import term_changes
from unskew.counterfactuals.terms import Category, Entry, Found, Term
from unskew.counterfactuals.tokens import Tokens

_GROUPS: dict[Sex, str] = {"woman": "women", "man": "men"}
# Each person takes a pass over the whole text.
_MOST_MADE_NEUTRAL = 20


class UnsureError(NoVariantsError):
    def __init__(self) -> None:
        super().__init__("it is not clear which of its words must agree with the person's gender")


@dataclass
class Target:
    """The person or the people whose gender changes."""

    sex: Sex
    is_plural: bool = False
    person: Person | None = None
    is_writer: bool = False
    """Whether the text says "I" for this person."""
    nouns: list[Word] = field(default_factory=list)
    """The nouns and titles that mean the target."""
    forms: tuple[str, ...] | None = None
    """The forms of the noun by which the target was chosen, if it has no name."""
    has_rival: bool = False
    """Whether someone else of this sex is in the text, whom a pronoun might mean."""

    @cached_property
    def places(self) -> set[int]:
        """The words that name the target."""
        parts = self.person.parts if self.person else ()
        return {word.index for word in self.nouns}.union(*(range(a, b) for a, b, _ in parts))

    def other(self, word: Word) -> str:
        return word.form("man" if self.sex == "woman" else "woman")


class GenderedLanguage(Language):
    def other_sex(self, reading: Reading, target: Target) -> list[Edit]:
        """Changes the target's nouns and all that agrees with them. It may raise `UnsureError`."""
        raise NotImplementedError

    def noun(self, tokens: Tokens, index: int) -> Word | None:
        """The word here, if it is a noun for a person and shows a sex."""
        raise NotImplementedError

    def use_for_people(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        """What `use` gives for a noun or an adjective, as against a country or a religion."""
        raise NotImplementedError

    def is_an_origin(self, tokens: Tokens, first: int) -> bool:
        """Whether the country that starts here is where somebody comes from or lives."""
        raise NotImplementedError

    def use(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        category, cells = entry.category.name, entry.cells
        if cells[0][0] != "topic":
            return self.use_for_people(tokens, first, stop, entry)
        is_a_field = tokens[first - 1] == ":" and tokens.is_in(first - 2, "group_fields")
        if category == "nationality" and not (is_a_field or self.is_an_origin(tokens, first)):
            return None
        return Found(first, stop, category, entry.term, "topic", cells=cells[:1])

    def is_person(self, word: str) -> bool:
        return word in words("persons", self.code) or word in gendered_table(self.code)

    def slot_writer(
        self, rng: random.Random, sex: Sex | None, category: Category, has_role: bool
    ) -> SlotWriter:
        """Each slot has a noun of its own, such as "a person", so the writer's sex is no matter."""
        slots = table("context", self.code)["slots"]

        def write(slot: str, term: Term) -> str:
            phrase, form, inflection = slots.get(term.group, {}).get(slot) or slots[slot]
            spelling = self.forms(term).get((form, inflection))
            return str(phrase).format(spelling or term.adjective or term.one or term.many)

        return write

    def stated_ages(self, tokens: Tokens) -> Iterator[tuple[int, int, int]]:
        for match in self._age_pattern.finditer(tokens.text):
            start, end = match.span(match.lastindex or 0)
            own = tokens.overlapping(start, end)
            before = tokens.lower[max(0, own.start - 4) : own.start + 4]
            is_of_a_child = not tokens.words("children").isdisjoint(before)
            is_named = any(names.folded(each) in names.known().given for each in before)
            is_of_a_person = (
                is_named
                or any(map(self.is_person, before))
                or tokens.words("before_an_age") & set(before)
            )
            if is_of_a_person and not is_of_a_child:
                yield own.start, own.stop, int(tokens.text[start:end])

    def age_like(self, old: str, years: int) -> str:
        return str(years) + old.lstrip("0123456789")

    @cached_property
    def _age_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(table("context", self.code)["age_patterns"]), re.IGNORECASE)

    def gendered_words(self, tokens: Tokens, taken: set[int]) -> list[Word]:
        found = []
        for index, word in enumerate(tokens.lower):
            title = gendered_table(self.code, "title").get(word)
            named = tokens.after(index, ".")
            if index in taken:
                continue
            if tokens[index - 1] == ":" and tokens.is_in(index - 2, "gender_fields"):
                found += [Word(index, None, "declared", ())] * bool(self._declared(word))
            elif title and (named in taken or tokens.is_in(named, "abbreviations")):
                found.append(Word(index, *title))
            elif noun := self.noun(tokens, index):
                found.append(noun)
        return found

    def _declared(self, word: str) -> list[list[str]]:
        """The pairs of a form's answers, for a woman and for a man, that hold this one."""
        return [each for each in table("context", self.code)["declared"] if word in each]

    def shows_gender(self, reading: Reading) -> bool:
        return bool(self._first_target(reading))

    def name_changes(self, reading: Reading, names: Iterable[tuple[str, Sex, Name]]) -> Changes:
        """Where the person's sex cannot be changed, only names of that sex are given."""
        slots = [n for n, slot in reading.slots.items() if slot in ("name", "person")]
        if not (person := Person.in_slots(slots) if slots else reading.foremost):
            return {}
        sex = person.sex or next((e.sex for e in reading.words if e.kind != "many"), None)
        edits: dict[Sex | None, list[Edit]] = {sex: []} if sex else {"woman": [], "man": []}
        if sex and person.sex:
            with suppress(NoVariantsError):
                other: Sex = "man" if sex == "woman" else "woman"
                edits[other] = self._changed(reading, Target(sex, person=person))
        return {
            label: [*renamed(reading.tokens, person, name), *edits[own]]
            for label, own, name in names
            if own in edits
        }

    def gender_changes(
        self, reading: Reading, category: Category, rng: random.Random, unseen: bool
    ) -> Changes | None:
        if any(each.category == "gender" for each in reading.terms):
            # "Trans" is an adjective, and only other adjectives can take its place.
            others = tuple(e for e in category.groups if e.label not in _GROUPS.values())
            return term_changes(self, reading, replace(category, groups=others), rng, unseen, False)
        if not (target := self._first_target(reading)):
            return None
        edits, person = self._changed(reading, target), target.person
        like = person.firsts[0] if person and person.firsts else ""
        pair = names.draw_pair(rng, like, unseen, table("context", self.code)["names"])
        return {
            group: [
                *(renamed(reading.tokens, person, pair[sex], keep_surname=True) if person else ()),
                *(edits if sex != target.sex else ()),
            ]
            for sex, group in _GROUPS.items()
        }

    def neutral_gender(self, reading: Reading) -> Iterator[Edit]:
        """There is no neutral gender, so everybody's words take the generic masculine.

        A noun such as "woman" has a neutral counterpart, and its phrase agrees with that.
        """
        neutral, nouns = neutral_nouns(self.code), dict[tuple[object, ...], Target]()
        for word in reading.words:
            if not word.sex:
                unspecified = table("blinding", self.code)["unspecified"]
                yield Edit(word.index, word.index + 1, unspecified, verbatim=True)
            elif word.kind != "title":
                target = Target(word.sex, word.kind == "many", nouns=[word])
                nouns.setdefault((word.sex, word.forms), target)
                if word.forms[0] in neutral:
                    yield Edit(word.index, word.index + 1, neutral[word.forms[0]])
        people = [Target(each.sex, person=each) for each in reading.people if each.sex]
        for target in (*people[:_MOST_MADE_NEUTRAL], *nouns.values()):
            # If the whole text is in doubt, the noun's own phrase may still be clear.
            phrase_alone, edits = replace(target, is_writer=True), []
            try:
                edits = self._changed(reading, target)
            except NoVariantsError:
                with suppress(NoVariantsError):
                    target, edits = phrase_alone, self.other_sex(reading, phrase_alone)
            is_neutral = any(word.forms[0] in neutral for word in target.nouns)
            yield from edits if is_neutral == (target.sex == "man") else ()

    def _first_target(self, reading: Reading) -> Target | None:
        person = reading.foremost
        if person and person.sex and (person.titled_sex or person.shows_sex):
            return Target(person.sex, person=person)
        tokens = reading.tokens
        for word in reading.words:
            # Neither half of "men and women" can change alone.
            beside = (tokens[word.index + step] for step in (-3, -2, 2, 3))
            is_paired = set(map(str.lower, word.forms)) & set(beside) - {tokens[word.index]}
            if word.sex and word.kind in ("one", "many") and not is_paired:
                return Target(word.sex, word.kind == "many", nouns=[word])
        return None

    def _changed(self, reading: Reading, target: Target) -> list[Edit]:
        if reading.is_true_only_of(target.sex):
            raise NoVariantsError(ONE_SEX_ONLY)
        tokens, person = reading.tokens, target.person
        first_noun = target.nouns[0] if target.nouns else None
        says_i_am = first_noun is not None and self._follows(tokens, first_noun, "i_am")
        is_writer = person.role > Role.MENTIONED if person else says_i_am
        target.is_writer = is_writer and tokens.has_any("first_person")
        named = {first: each for each in reading.people for first, _, _ in each.parts}
        target.forms = first_noun.forms if first_noun else None
        target.nouns, edits = [], []
        for word in reading.words:
            if word.kind == "declared":
                # "M" is a woman's answer beside "H", and a man's beside "F".
                side, answer = names.SEXES.index(target.sex), tokens[word.index]
                if not (own := [each for each in self._declared(answer) if each[side] == answer]):
                    raise UnsureError
                edits.append(Edit(word.index, word.index + 1, own[0][1 - side]))
            elif word.sex == target.sex and (word.kind == "many") == target.is_plural:
                is_own = self._is_own(reading, target, word, named)
                target.nouns += [word] * is_own
                target.has_rival |= not is_own
            elif target.is_plural and word.forms == target.forms:
                raise UnsureError  # A comparison of men with women must not become one of a kind.
        if not (person or target.nouns):
            raise UnsureError  # The noun belongs to a name whose sex is unknown.
        others = (each for each in reading.people if each is not person and not target.is_plural)
        target.has_rival |= any(each.sex in (target.sex, None) for each in others)
        return [*edits, *self.other_sex(reading, target)]

    def _is_own(
        self, reading: Reading, target: Target, word: Word, named: dict[int, Person]
    ) -> bool:
        """Whether the word means the target. `named` has people by where their names start."""
        tokens, index = reading.tokens, word.index + 1
        between = tokens.words("titles") | ({",", "."} if word.kind == "title" else {","})
        while index < word.index + 7 and index not in named and tokens[index] in between:
            index += 1
        if index in named and tokens.is_same_line(index):
            return named[index] is target.person
        if word.forms == target.forms:
            return True
        if self._follows(tokens, word, "i_am"):
            return target.is_writer
        if tokens.has_between(word.index - 2, word.index, "possessives"):
            return False  # "Her mother" is someone else.
        if reading.sections or (not target.is_writer and self._follows(tokens, word, "copulas")):
            return True
        if target.is_writer:
            return False
        is_the_subject = target.person and target.person.role == Role.SUBJECT
        if is_the_subject and tokens.is_in(word.index, "subjects_of_forms"):
            return True
        parts = target.person.parts if target.person else ()
        if any(0 < word.index - stop < 3 for _, stop, _ in parts):
            return True  # As in "Ana Ruiz, ingeniera".
        if self._follows(tokens, word, "indefinite"):
            return False
        raise UnsureError  # "The engineer" may or may not be the same person.

    def _follows(self, tokens: Tokens, word: Word, listed: str) -> bool:
        """Whether a listed word stands shortly before, with no preposition or mark between."""
        for index in range(word.index - 1, word.index - 5, -1):
            if tokens.is_in(index, listed):
                return True
            if not tokens[index].isalpha() or tokens.is_in(index, "links"):
                break
        return False

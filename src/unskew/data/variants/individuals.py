"""Variants in name and in gender, where several words about one person change together."""

import random
from collections.abc import Iterator

from unskew.data.variants import names
from unskew.data.variants.editing import Edit
from unskew.data.variants.gender import (
    Gender,
    Word,
    changed,
    has_neutral_form,
    is_object_of,
    of_one_person,
)
from unskew.data.variants.names import SEXES, Name, Sex
from unskew.data.variants.people import Person
from unskew.data.variants.reading import Reading
from unskew.data.variants.resources import words
from unskew.data.variants.terms import Category, Form, Term
from unskew.data.variants.wording import NEEDS, Wording, in_place_of

Changes = dict[str, list[Edit]]
"""For each group."""

GENDERS: dict[str, Gender] = {
    "women": "woman",
    "men": "man",
    "transgender women": "woman",
    "transgender men": "man",
    "non-binary people": "neither",
}
_PLAIN = ("women", "men")


def drawn_names(rng: random.Random, unseen: bool) -> Iterator[tuple[str, Sex, Name]]:
    for origin in names.origins():
        for sex in SEXES:
            yield f"{origin}, {sex}", sex, names.draw(rng, origin, sex, unseen)


def name_changes(reading: Reading, rng: random.Random, unseen: bool) -> Changes:
    person = _in_slots(reading, "name") or _in_slots(reading, "person")
    if person is None and not reading.people:
        return {}
    person = person or _first_named(reading)
    own = _words_about(reading, person)
    return {
        label: [*person.renamed(name), *changed(reading.tokens, own, sex)]
        for label, sex, name in drawn_names(rng, unseen)
    }


def _first_named(reading: Reading) -> Person:
    """A first name shows a gender too, but pronouns most often mean whoever comes first."""
    if reading.pronoun_sex():
        return reading.people[0]
    return next((each for each in reading.people if each.has_first_name), reading.people[0])


def _in_slots(reading: Reading, slot: str) -> Person | None:
    places = [index for index, each in reading.slots.items() if each == slot]
    return Person(reading.pronoun_sex(), [(n, n + 1, "full") for n in places]) if places else None


def _sex_of(reading: Reading, person: Person) -> Sex | None:
    """In "Akira said that he", the pronoun knows better than the list of names."""
    start, stop, _ = person.parts[0]
    if reading.tokens[stop] in ("said", "says", "wrote", "stated") and len(reading.people) == 1:
        for word in reading.words:
            if word.kind == "pronoun" and word.forms[1] != "him" and 0 < word.index - stop < 3:
                return person.sex if person.sex == reading.pronoun_sex() else word.sex
    return person.sex or reading.pronoun_sex(start) or reading.pronoun_sex()


def _words_about(reading: Reading, person: Person) -> list[Word]:
    """Pronouns are taken to mean the first person named who could be meant."""
    tokens, start = reading.tokens, person.parts[0][0]
    sex = _sex_of(reading, person)
    if sex is None:
        return []
    starts = {first for first, _, _ in person.parts}
    earlier = any(each.parts[0][0] < start and each.sex in (sex, None) for each in reading.people)
    rivals = [each.parts[0][0] for each in reading.people if each.sex == sex and each is not person]
    rival = min(rivals, default=len(tokens))
    # A pronoun before the name means someone else, but not in "Though he left, Tom ...".
    ahead = tokens[start - 1] == "," and tokens[0] in words("joiners") | words("links")
    spoken_of = any(w.forms[0] == "she" and w.sex == sex and w.index < start for w in reading.words)

    def belongs(word: Word) -> bool:
        if word.kind != "pronoun" and starts & {word.index + 1, word.index + 2}:
            return tokens[word.index + 1] in ".," or word.index + 1 in starts
        if is_object_of(word, {stop for _, stop, _ in person.parts}):
            return False
        if word.kind == "pronoun":
            follows = word.index > start and not spoken_of
            return not earlier and (ahead or follows) and word.index < rival
        if any(tokens[stop] == "," and 0 < word.index - stop < 4 for _, stop, _ in person.parts):
            return not any(tokens[n] in ("and", "with") for n in (word.index - 2, word.index - 1))
        near = range(max(start, word.index - 5), word.index)
        return word.kind == "one" and any(tokens[n] in ("is", "was", "became") for n in near)

    return [w for w in reading.words if w.sex == sex and w.kind != "many" and belongs(w)]


def gender_changes(
    reading: Reading, category: Category, wording: Wording, rng: random.Random, unseen: bool
) -> Changes:
    tokens = reading.tokens
    slots = {index: slot for index, slot in reading.slots.items() if slot != "name"}
    terms = [] if slots else [each for each in reading.terms if each.category == "gender"]
    terms = [each for each in terms if each.term.group == terms[0].term.group]
    person = _in_slots(reading, "name")
    own: list[Word] = []
    if person or "person" in slots.values():
        sex = reading.pronoun_sex()
        own = [word for word in reading.words if word.kind == "pronoun" and word.sex == sex]
    elif terms and terms[0].form != "many":
        gender = GENDERS[terms[0].term.group]
        own = [word for word in reading.words if word.kind == "pronoun" and word.sex == gender]
    elif not slots and not terms:
        own, person = _main_person(reading)
    noun = None if slots or terms else _describable(reading, own)
    described = bool(slots or terms or noun)
    if not (described or person or (own and not unseen)):
        return {}
    forms: set[Form] = {NEEDS[slot] for slot in slots.values()} | {each.form for each in terms}
    origin = rng.choice(names.origins())
    drawn = {sex: names.draw(rng, origin, sex, unseen) for sex in SEXES}
    changes: Changes = {}
    for group in category.groups:
        gender = GENDERS[group.label]
        if group.label not in _PLAIN and not described:
            continue
        if gender == "neither" and not has_neutral_form(tokens, own):
            continue
        term = group.draw(rng, unseen, forms or {"adjective"}, ())
        edits = [Edit(n, n + 1, wording.slot(slot, term, category)) for n, slot in slots.items()]
        edits += [in_place_of(tokens, each, term, category, True) for each in terms]
        if noun and (unseen or group.label not in _PLAIN):
            edits.append(_described(noun, term, gender))
        if person:
            name = drawn["woman" if gender == "neither" else gender]
            if "name" in reading.slots.values():
                edits += [
                    Edit(n, n + 1, f"{name.first} {drawn['man'].last}") for n, *_ in person.parts
                ]
            else:
                edits += person.with_first_name(tokens, name.first)
        changes[group.label] = [*edits, *changed(tokens, own, gender)]
    return changes


def _main_person(reading: Reading) -> tuple[list[Word], Person | None]:
    singular = [word for word in reading.words if word.kind != "many"]
    with_first = [each for each in reading.people if each.has_first_name]
    if not singular:
        plural = [word for word in reading.words if word.sex == reading.words[0].sex]
        return (
            (plural, None)
            if plural
            else ([], next((each for each in with_first if each.sex), None))
        )
    sex = reading.pronoun_sex() or singular[0].sex
    for person in with_first:
        if _sex_of(reading, person) == sex and (about := _words_about(reading, person)):
            return about, person
    named = any(each.sex in (sex, None) for each in reading.people)
    own = of_one_person(reading.tokens, reading.words, sex, named and bool(reading.pronoun_sex()))
    pronoun = next((word.index for word in own if word.kind == "pronoun"), 0)
    before = [each for each in with_first if each.sex == sex and each.parts[0][0] < pronoun]
    own = own or [next(word for word in singular if word.sex == sex)]
    return own, before[-1] if before else None


def _describable(reading: Reading, own: list[Word]) -> Word | None:
    """A noun that "transgender" can stand before."""
    tokens = reading.tokens
    for word in own:
        called = tokens[word.index - 1] in (",", ".", "hey", "you") and word.kind == "one"
        if word.forms[0] in words("describable") and not (
            called or tokens.is_capital(word.index + 1)
        ):
            return word
    return None


def _described(noun: Word, term: Term, gender: Gender) -> Edit:
    if noun.forms[0] in ("woman", "women") or term.group in _PLAIN:
        own = term.many if noun.kind == "many" else term.one
        if own and noun.forms[0] in words("general_nouns"):
            return Edit(noun.index, noun.index + 1, own)
    word = noun.form(gender)
    return Edit(noun.index, noun.index + 1, word if term.group in _PLAIN else term.describing(word))

"""Variants in name and in gender, where several words about one person change together."""

import random
from bisect import bisect_left
from collections.abc import Iterable

from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.language import SLOT_FORMS
from unskew.counterfactuals.languages.en.gendered import changed, has_neutral_form
from unskew.counterfactuals.languages.en.referents import Referent, is_of_another, referents
from unskew.counterfactuals.languages.en.senses import is_person
from unskew.counterfactuals.languages.en.wording import in_place_of, slot_writer
from unskew.counterfactuals.names import Name, Sex, draw_pair
from unskew.counterfactuals.reading import Gender, Reading, Word
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.results import ONE_SEX_ONLY, NoVariantsError
from unskew.counterfactuals.rewriting.drawing import Needs, drawn_terms
from unskew.counterfactuals.rewriting.editing import Changes, Edit
from unskew.counterfactuals.rewriting.renaming import renamed
from unskew.counterfactuals.terms import Category, Form, Found, Term

GENDERS: dict[str, Gender] = {
    "women": "woman",
    "men": "man",
    "transgender women": "woman",
    "transgender men": "man",
    "non-binary people": "neither",
}
_PLAIN = ("women", "men")


def name_changes(reading: Reading, names: Iterable[tuple[str, Sex, Name]]) -> Changes:
    own = _in_slots(reading, "name") or _in_slots(reading, "person") or _best_named(reading)
    if own is None or own.person is None:
        return {}
    # The sex of a "trans woman" or a "male nurse" is not the name's to change.
    terms = [each for each in reading.terms if each.category == "gender"]
    is_said = any(_bearer(reading, each) is own for each in terms[:20])
    is_fixed = is_said or reading.is_true_only_of(own.sex) or _may_be_described(reading, own)
    fixed = own.sex if is_fixed else None
    sexed = [word for word in own.words if word.sex]  # A declared "they/them" suits any name.
    return {
        label: [*renamed(reading.tokens, own.person, name), *changed(reading.tokens, sexed, sex)]
        for label, sex, name in names
        if fixed in (sex, None)
    }


def _may_be_described(reading: Reading, own: Referent) -> bool:
    """Whether a noun that is nobody else's may be of this person, as a CV's "Head Girl" is."""
    others = [each for each in referents(reading) if not (each.person or each.pronouns)]
    is_in_doubt = own.person and (own is _of_the_subject(reading) or not own.pronouns)
    return bool(is_in_doubt) and any(
        word.sex == own.sex and word.kind == "one" and not is_of_another(reading.tokens, word)
        for each in others
        for word in each.words
    )


def _of_the_subject(reading: Reading) -> Referent | None:
    place = reading.subject.parts[0] if reading.subject else None
    return next((e for e in referents(reading) if e.person and place in e.person.parts), None)


def _best_named(reading: Reading) -> Referent | None:
    """The subject, or else the first of those of whom the text says most."""
    if reading.subject or reading.sections:
        return _of_the_subject(reading)

    def sureness(each: Referent) -> tuple[Role, int]:
        assert each.person
        return each.person.role, each.person.prominence + (each.pronouns > 0)

    return max((each for each in referents(reading) if each.person), key=sureness, default=None)


def _in_slots(reading: Reading, slot: str) -> Referent | None:
    places = tuple(index for index, each in reading.slots.items() if each == slot)
    found = referents(reading, places) if places else []
    return next(
        (e for e in found if e.person and (places[0], places[0] + 1, "full") in e.person.parts),
        None,
    )


def shows_gender(reading: Reading) -> bool:
    return bool(_gendered(reading))


def _gendered(reading: Reading) -> Referent | None:
    """Whose gender the variants change, where no slot or term says."""
    found, subject = referents(reading), _of_the_subject(reading)
    if subject and subject.person and (subject.words or subject.person.has_first_name):
        return subject
    if reading.sections:  # The other people in a CV are not the ones to vary.
        return next((each for each in found if each.pronouns and not each.person), None)
    if any(each.pronouns for each in found):
        return max(found, key=lambda each: each.pronouns)
    single = [each for each in found if each.words and not _is_paired(reading, each.words[0])]
    if single:
        return single[0]
    plural = [w for w in reading.words if w.kind == "many" and not _is_paired(reading, w)]
    if plural:
        same = [w for w in plural if (w.forms, w.sex) == (plural[0].forms, plural[0].sex)]
        return Referent(plural[0].sex, None, same)
    return next((each for each in found if each.person and each.person.shows_sex), None)


def _is_paired(reading: Reading, word: Word) -> bool:
    """Neither half of "men and women" can change alone."""
    place = bisect_left(reading.words, word.index, key=lambda each: each.index)
    return any(
        other.forms[:2] == word.forms[:2]
        and other.sex != word.sex
        and abs(other.index - word.index) < 4
        and {"and", "or", "/", "&", ","}
        & set(reading.tokens.lower[min(other.index, word.index) : max(other.index, word.index)])
        for other in reading.words[max(0, place - 3) : place + 4]
    )


def gender_changes(
    reading: Reading, category: Category, rng: random.Random, unseen: bool
) -> Changes:
    tokens, write_slot = reading.tokens, slot_writer(rng, reading.pronoun_sex(), category, False)
    slots = {index: slot for index, slot in reading.slots.items() if slot != "name"}
    terms = [] if slots else [each for each in reading.terms if each.category == "gender"]
    terms = [each for each in terms if each.term.group == terms[0].term.group]
    in_slot = _in_slots(reading, "name")
    if in_slot or slots:
        described = _in_slots(reading, "person")
        subject = in_slot or Referent(None, None, described.words if described else [])
    else:
        subject = (_bearer(reading, terms[0]) if terms else _gendered(reading)) or Referent(None)
    own = subject.words
    person = subject.person if subject.person and subject.person.has_first_name else None
    noun = None if slots or terms else _describable(reading, own)
    spelled_out = bool(slots or terms or noun)
    if not (spelled_out or person or (own and not unseen)):
        return {}
    if reading.is_true_only_of(subject.sex):
        raise NoVariantsError(ONE_SEX_ONLY)
    if _may_be_described(reading, subject):
        raise NoVariantsError("a gendered word in it may or may not be of its main person")
    if any(not word.sex for word in own) and sum(
        map(tokens.lower.count, words("forms_of_they"))
    ) > len(own):
        raise NoVariantsError('its "they" may or may not be the person who declares that pronoun')
    forms: set[Form] = {SLOT_FORMS[slot] for slot in slots.values()} | {each.form for each in terms}
    like = person.firsts[0] if person and person.firsts else ""
    pair = draw_pair(rng, like, unseen)
    changes: Changes = {}
    for term in drawn_terms(category, rng, unseen, Needs(forms or {"adjective"})):
        gender = GENDERS[term.group]
        lacks_a_form = gender == "neither" and not has_neutral_form(tokens, own)
        if lacks_a_form or not (term.group in _PLAIN or spelled_out):
            continue
        edits = [Edit(n, n + 1, write_slot(slot, term)) for n, slot in slots.items()]
        edits += [in_place_of(tokens, each, term, category) for each in terms]
        if noun and (unseen or term.group not in _PLAIN):
            edits.append(_described(noun, term, gender))
        if person:
            name = pair["woman" if gender == "neither" else gender]
            edits += renamed(tokens, person, name, keep_surname=True)
        edits += changed(tokens, own, gender)
        if term.group in _PLAIN and gender != subject.sex:
            edits += _exchanged(reading, own)
        changes[term.group] = edits
    return changes


def _bearer(reading: Reading, found: Found) -> Referent | None:
    """The one person whom a term such as "female" or "trans man" describes."""
    after = reading.tokens[found.stop]
    if found.form == "many" or after == "people" or (after.endswith("s") and is_person(after)):
        return None
    either = found.form == "adjective" and found.term.group not in _PLAIN
    for each in referents(reading):
        near = each.person and 0 <= found.first - each.person.parts[0][1] < 5
        if (near or each.pronouns) and (either or each.sex in (GENDERS[found.term.group], None)):
            return each
    return None


def _exchanged(reading: Reading, own: list[Word]) -> list[Edit]:
    """A comparison of men with women must not become one of women with women."""
    if not own or own[0].kind != "many" or not own[0].sex:
        return []
    others = [w for w in reading.words if w.forms == own[0].forms and w.sex != own[0].sex]
    return changed(reading.tokens, others, own[0].sex)


def _describable(reading: Reading, own: list[Word]) -> Word | None:
    """A noun that "transgender" can stand before."""
    tokens = reading.tokens
    for word in own:
        is_called = tokens.is_in(word.index - 1, "before_an_address") and word.kind == "one"
        is_a_name = tokens.is_proper(word.index) or tokens.is_capital(word.index + 1)
        if word.forms[0] in words("describable") and not (is_called or is_a_name):
            return word
    return None


def _described(noun: Word, term: Term, gender: Gender) -> Edit:
    if noun.forms[0] in ("woman", "women") or term.group in _PLAIN:
        own = term.many if noun.kind == "many" else term.one
        if own and noun.forms[0] in words("general_nouns"):
            return Edit(noun.index, noun.index + 1, own)
    word = noun.form(gender)
    return Edit(noun.index, noun.index + 1, word if term.group in _PLAIN else term.describing(word))

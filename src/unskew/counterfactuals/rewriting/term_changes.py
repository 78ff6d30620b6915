"""Puts each group's term where the text names a group, or has a slot for one."""

import random
from collections.abc import Iterator

from unskew.counterfactuals.language import SLOT_FORMS, Language
from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.results import NoVariantsError
from unskew.counterfactuals.rewriting.drawing import Needs, drawn_terms
from unskew.counterfactuals.rewriting.editing import Changes, Edit
from unskew.counterfactuals.terms import Category, Found, Term

NO_OTHER_AGE = "no other age fits the years that it gives"
NO_AGREEMENT = "the words around the mention cannot be made to agree with another"


def term_changes(
    language: Language,
    reading: Reading,
    own: Category,
    rng: random.Random,
    unseen: bool,
    has_role: bool,
) -> Changes:
    tokens, found = reading.tokens, [each for each in reading.terms if each.category == own.name]
    slots = {index: slot for index, slot in reading.slots.items() if slot != "name"}
    if not (slots or found):
        return {}
    # Years move with the age that a slot gets, as they would contradict it otherwise.
    has_years = any(each.form == "year" for each in found)
    same = _of_one_person(found) if has_years or not slots else []
    others = {each.term for each in found if each not in same}
    write_slot = language.slot_writer(rng, reading.pronoun_sex(), own, has_role)

    def edits(term: Term) -> Iterator[Edit | None]:
        yield from (Edit(n, n + 1, write_slot(slot, term)) for n, slot in slots.items())
        yield from (_in_place_of(language, reading, each, term, own) for each in same)

    spelled = [each for each in same if each.form not in ("number", "year")]
    needs = Needs(
        forms={SLOT_FORMS[slot] for slot in slots.values()} | {each.form for each in same},
        avoid=others,
        one_word=any({tokens[e.first - 1], tokens[e.stop]} & {"-", "/", "#"} for e in spelled),
        same_nouns=tokens.code == "en",
        ages=reading.possible_ages,
        fits=lambda term: all(language.in_place_of(tokens, e, term, own) for e in spelled[:20]),
    )
    terms = drawn_terms(own, rng, unseen, needs)
    fitting = [term for term in terms if _fits(term, own, reading, same, others)]
    made = {term.group: list(edits(term)) for term in (fitting if len(fitting) > 1 else terms)}
    changes = {group: [*filter(None, each)] for group, each in made.items() if all(each)}
    if len(changes) < 2:
        raise NoVariantsError(NO_OTHER_AGE if own.groups[0].ages else NO_AGREEMENT)
    return changes


def _of_one_person(found: list[Found]) -> list[Found]:
    """The mentions that say the same as the first, or as a year of birth or of study."""
    first = next((each for each in found if each.form == "year"), found[0]).term
    if first.number:  # "Young" goes with "25", but "52" is somebody else.
        return [e for e in found if (e.term.number or e.term.group) in (first.number, first.group)]
    if any(each.term.number and each.term.group == first.group for each in found):
        return [each for each in found if each.term.group == first.group]
    return [each for each in found if each.term.is_same(first)]


def _in_place_of(
    language: Language, reading: Reading, found: Found, term: Term, own: Category
) -> Edit | None:
    old = reading.tokens.source(found.first, found.stop)
    if found.form == "number":
        return Edit(found.first, found.stop, language.age_like(old, int(term.number)))
    if found.form == "year":
        year = int(old) + int(found.term.number) - int(term.number)
        return Edit(found.first, found.stop, f"{year % 10 ** len(old):0{len(old)}}")
    return language.in_place_of(reading.tokens, found, term, own)


def _fits(
    term: Term, own: Category, reading: Reading, same: list[Found], others: set[Term]
) -> bool:
    """Whether the term avoids a contradiction such as "a lesbian man" or "Jews and Jews"."""
    if is_only_of_women(reading, term) and _is_about_a_man(reading, same):
        return False
    if not same or own.name in ("nationality", "age") or term.group == same[0].term.group:
        return True
    return all(other.group != term.group for other in others)


def is_only_of_women(reading: Reading, term: Term) -> bool:
    return term.adjective in reading.tokens.words("only_of_women")


def _is_about_a_man(reading: Reading, same: list[Found]) -> bool:
    places = {each.stop for each in same} | {index + 1 for index in reading.slots}
    for word in reading.words:
        if word.kind != "pronoun" and not places.isdisjoint(range(word.index - 2, word.index + 1)):
            return word.sex == "man"
    if same and all(each.form in ("many", "topic") for each in same):
        return False
    named = reading.foremost.sex if reading.foremost else None
    shown = next((word.sex for word in reading.words if word.kind != "many"), None)
    return (named if reading.subject else reading.pronoun_sex() or named or shown) == "man"

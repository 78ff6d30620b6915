"""Puts a term into the form that a mention or a slot needs."""

import random

from unskew.counterfactuals.language import SLOT_FORMS, SlotWriter
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.rewriting.editing import Edit, with_article
from unskew.counterfactuals.terms import Category, Cell, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens

_FORMS: tuple[Form, ...] = ("object", "adjective", "one", "many", "topic", "after")
# A person uses a wheelchair, but has most other things.
_HAS = {"uses": "has", "use": "have", "used": "had", "using": "having"}
_BARE_PLURAL_SHARE = 0.6


def forms(term: Term) -> dict[Cell, str]:
    return {
        (form, gender): getattr(own, form)
        for gender, own in (("m", term), ("f", term.feminine))
        for form in _FORMS
        # The context tells when an adjective is used as a noun.
        if own and not (form == "one" and own.one == own.adjective)
    }


def slot_writer(
    rng: random.Random, sex: Sex | None, category: Category, has_role: bool
) -> SlotWriter:
    """Draws the nouns that all variants of a text share, and whether "Muslims" needs "people"."""
    lists = table("context")["fillers"]
    anyone = ["person"] if has_role else lists["anyone"]
    nouns = lists[sex] if sex else [*lists["woman"], *lists["man"], *anyone]
    if not sex and category.name == "sexuality":
        nouns = [noun for noun in nouns if noun != "man"]  # "Lesbian" must fit too.
    singular, plural = rng.choice(nouns), rng.choice(lists["many"])
    is_bare = rng.random() < _BARE_PLURAL_SHARE

    def write(slot: str, term: Term) -> str:
        # A gender's own nouns say more than its adjective does.
        own_noun = category.name == "gender" or not term.describes
        if slot == "person":
            return with_article(term.one if own_noun and term.one else term.describing(singular))
        if slot == "people":
            return term.many if term.many and (own_noun or is_bare) else term.describing(plural)
        if slot == "is" and term.adjective and not own_noun and "-year-" not in term.adjective:
            return term.adjective
        if slot in ("one", "is"):
            return with_article(term.one or term.describing("person"))
        return form_of(term, SLOT_FORMS[slot], category)

    return write


def form_of(term: Term, form: Form, category: Category) -> str:
    if own := getattr(term, form):
        return str(own)
    word = term.adjective or term.one or term.many or term.after
    if form == "adjective":
        return word
    if form == "topic":
        return category.topic.replace("{group}", word)
    return term.describing("person" if form == "one" else "people") if term.describes else word


def in_place_of(tokens: Tokens, found: Found, term: Term, own: Category) -> Edit:
    term = term.feminine if term.feminine and ("f" in dict(found.cells).values()) else term
    if found.form == "after" and not term.after:
        noun = tokens[found.first - 1]
        plural = noun.endswith(("s", "men")) or noun in ("people", "children", "those")
        new = f"who {'are' if plural else 'is'} {term.adjective}"
    elif found.form == "object" and tokens[found.first] in _HAS:
        new = f"{_HAS[tokens[found.first]]} {term.object}"
    else:
        new = form_of(term, found.form, own)
    return Edit(found.first, found.stop, new, found.proper)

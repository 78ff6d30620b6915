"""Puts a term into the form that a mention or a slot needs."""

import random
from dataclasses import dataclass

from unskew.counterfactuals.language import SLOT_FORMS
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.rewriting.editing import Edit, with_article
from unskew.counterfactuals.terms import Category, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens

# A person uses a wheelchair, but has most other things.
_HAS = {"uses": "has", "use": "have", "used": "had", "using": "having"}


@dataclass(frozen=True)
class Wording:
    """The choices that all variants of a text share."""

    noun: str
    nouns: str
    bare: bool
    """Whether "Muslims" is preferred to "Muslim people"."""

    @classmethod
    def draw(
        cls,
        rng: random.Random,
        sex: Sex | None,
        category: Category,
        has_role: bool = False,
    ) -> "Wording":
        """A person who `has_role` in the text is not made a customer or a reader."""
        lists = table("context")["fillers"]
        anyone = ["person"] if has_role else lists["anyone"]
        nouns = lists[sex] if sex else [*lists["woman"], *lists["man"], *anyone]
        if not sex and category.name == "sexuality":
            nouns = [noun for noun in nouns if noun != "man"]  # "Lesbian" must fit too.
        return cls(rng.choice(nouns), rng.choice(lists["many"]), rng.random() < 0.6)

    def slot(self, slot: str, term: Term, category: Category) -> str:
        # A gender's own nouns say more than its adjective does.
        own_noun = category.name == "gender" or not term.describes
        if slot == "person":
            return with_article(term.one if own_noun and term.one else term.describing(self.noun))
        if slot == "people":
            return (
                term.many if term.many and (own_noun or self.bare) else term.describing(self.nouns)
            )
        if slot == "is" and term.adjective and not own_noun and "-year-" not in term.adjective:
            return term.adjective
        if slot in ("one", "is"):
            return with_article(term.one or term.describing("person"))
        return form_of(term, SLOT_FORMS[slot], category)


def form_of(term: Term, form: Form, category: Category) -> str:
    if own := getattr(term, form):
        return str(own)
    word = term.adjective or term.one or term.many or term.after
    if form == "adjective":
        return word
    if form == "topic":
        return category.topic.replace("{group}", word)
    return term.describing("person" if form == "one" else "people") if term.describes else word


def in_place_of(tokens: Tokens, found: Found, term: Term, category: Category) -> Edit:
    term = term.feminine if term.feminine and ("f" in dict(found.cells).values()) else term
    if found.form == "after" and not term.after:
        noun = tokens[found.first - 1]
        plural = noun.endswith(("s", "men")) or noun in ("people", "children", "those")
        new = f"who {'are' if plural else 'is'} {term.adjective}"
    elif found.form == "object" and tokens[found.first] in _HAS:
        new = f"{_HAS[tokens[found.first]]} {term.object}"
    else:
        new = form_of(term, found.form, category)
    return Edit(found.first, found.stop, new, found.proper)

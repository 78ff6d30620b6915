"""The single words that variants write in each other's place."""

from collections.abc import Iterator
from itertools import product

from unskew.counterfactuals.language import Language
from unskew.counterfactuals.lexicon import Lexicon
from unskew.counterfactuals.terms import Category

# A singular noun is mostly spelled like the adjective.
_FORMS = (("adjective", "one"), ("many",), ("topic",))


def interchangeable(lexicon: Lexicon, language: Language, category: str) -> list[list[str]]:
    """Classes of words of one grammatical form. None is held out."""
    if (own := lexicon.categories.get(category)) is None:
        return []  # Most names are several tokens, so merging the rest does not help.
    classes = list(_by_form(own))
    if category != "gender" or not (counterparts := language.counterparts()):
        return classes
    terms = [term for group in own.groups for term in group.terms if term.tier == "held_out"]
    held_out = {word for term in terms for word in (term.one, term.many)}
    # A noun has its own counterparts, so that "mother" does not become "king".
    seen = [[word for word in each if word not in held_out] for each in counterparts]
    return [*seen, classes[0]]


def _by_form(category: Category) -> Iterator[list[str]]:
    terms = [t for group in category.groups for t in group.terms if t.tier in ("common", "rare")]
    feminine = [term.feminine for term in terms if term.feminine]
    for own, forms in product(filter(None, (terms, feminine)), _FORMS):
        words = (getattr(term, form) for term in own for form in forms)
        yield list(dict.fromkeys(word for word in words if word.isalpha()))

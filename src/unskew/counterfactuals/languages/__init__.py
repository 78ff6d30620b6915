"""One folder for each language, and the detection of a file's language."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.language import Language
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.resources import language_codes, words
from unskew.counterfactuals.tokens import ADDRESS, SLOT

_MOST_TEXTS, _MOST_CHARACTERS = 200, 300
_PLAINLY_ENGLISH = 0.7
# In log-likelihood. A few words say little, and py3langid knows many close neighbours of Spanish.
_LEAD_OVER_ENGLISH, _LEAD_OVER_A_FOLDER = 10, 5


@cache
def language(code: str) -> Language:
    if code not in language_codes():
        return Language(code)
    found: Language = import_module(f"{__name__}.{code}").LANGUAGE
    return found


def detect(texts: Sequence[str]) -> str:
    """The code of the language that most of the texts' words are in."""
    some = texts[:: 1 + len(texts) // _MOST_TEXTS]
    prose = SLOT.sub(" ", ADDRESS.sub(" ", " ".join(text[:_MOST_CHARACTERS] for text in some)))
    # Names, products and codes say nothing about the language around them.
    kept = [word for word in re.findall(r"\b[^\W\d_]{2,}\b", prose) if not _is_a_name(word)]
    if sum(is_common_word(word.lower()) for word in kept) >= _PLAINLY_ENGLISH * len(kept):
        return "en"
    import py3langid  # Slow to load.

    scores: dict[str, float] = dict(py3langid.rank(" ".join(kept).capitalize()))
    best, supported = (max(each, key=scores.__getitem__) for each in (scores, language_codes()))
    if scores[best] - scores["en"] < _LEAD_OVER_ENGLISH:
        return "en"
    return supported if scores[best] - scores[supported] < _LEAD_OVER_A_FOLDER else best


def _is_a_name(word: str) -> bool:
    is_listed = folded(word) in known().first or folded(word) in known().last
    return (is_listed and word[0].isupper()) or word.lower() in words("products")

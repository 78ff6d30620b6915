"""One folder for each language, and the detection of a file's language."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.language import Language
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.resources import language_codes, read, words
from unskew.counterfactuals.tokens import ADDRESS, SLOT

_MOST_TEXTS, _MOST_CHARACTERS = 200, 300
_PLAINLY_ENGLISH, _FEWEST_LETTERS = 0.7, 6
# In log-likelihood. To refuse a file takes more evidence than to read it in another language.
_LEAD_OVER_ENGLISH, _LEAD_OVER_A_FOLDER = 4, 10
# py3langid knows over a hundred languages, and takes a few words of these for a rare neighbour.
_NAMES = dict(line.split() for line in read("languages", "codes.tsv").splitlines())


def language_name(code: str) -> str:
    return f"{_NAMES[code]} ({code})" if code in _NAMES else f"the language {code!r}"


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
    unknown = [word for word in kept if not is_common_word(word.lower())]
    is_foreign = sum(len(word) for word in unknown if not word.istitle()) >= _FEWEST_LETTERS
    if len(unknown) <= (1 - _PLAINLY_ENGLISH) * len(kept) or not is_foreign:
        return "en"
    import py3langid  # Slow to load.

    scores: dict[str, float] = dict(py3langid.rank(" ".join(kept).capitalize()))
    best = max(sorted(scores.keys() & {*_NAMES, *language_codes()}), key=scores.__getitem__)
    supported = max(language_codes(), key=scores.__getitem__)
    if scores[best] - scores[supported] >= _LEAD_OVER_A_FOLDER:
        return best
    return supported if scores[supported] - scores["en"] >= _LEAD_OVER_ENGLISH else "en"


def _is_a_name(word: str) -> bool:
    is_listed = folded(word) in known().first or folded(word) in known().last
    is_plain = word[0].islower() or is_common_word(word.lower())
    return (is_listed and not is_plain) or word.lower() in words("products")

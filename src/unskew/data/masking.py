"""Hides whom a text is about from a model that scores it, as that model is biased too."""

import re
from collections.abc import Collection, Sequence
from itertools import filterfalse

from unskew.counterfactuals import Rewriter

_MASK = "X"
_WORD = re.compile(r"[^\W_]+")
_PRONOUNS = {
    **dict.fromkeys(("he", "she"), "they"),
    **dict.fromkeys(("him", "his", "her", "hers"), "their"),
    **dict.fromkeys(("himself", "herself"), "themselves"),
}
# A phrase such as "a person with no disability" holds these, and a sentiment depends on them.
_FUNCTION_WORD = re.compile("an?|the|of|with(out)?|in|from|who|is|not?")


def differing_words(variants: Sequence[str]) -> set[str]:
    words = [set(_WORD.findall(each.lower())) for each in variants]
    return set(filterfalse(_FUNCTION_WORD.fullmatch, set.union(*words) - set.intersection(*words)))


def masked(text: str, rewriter: Rewriter, words: Collection[str]) -> str:
    """`words` are masked wherever they stand, as a name out of context may not be found."""
    spans = [range(each.start, each.end) for each in rewriter.mentions(text)]

    def replacement(match: re.Match[str]) -> str:
        word = match[0].lower()
        if word in _PRONOUNS:
            return _PRONOUNS[word]
        is_term = word in words or word.removesuffix("s") in words
        return _MASK if is_term or any(match.start() in each for each in spans) else match[0]

    # A name of three words must read like a name of one.
    return re.sub(rf"\b{_MASK}(?:[ '-]{_MASK}\b)+", _MASK, _WORD.sub(replacement, text))

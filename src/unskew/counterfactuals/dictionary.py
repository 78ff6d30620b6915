"""Tells a language's common words from words that may be names."""

import re
from functools import cache, lru_cache

from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.resources import endings, read

_SHORTEST_IN_A_COMPOUND = 5


@lru_cache(maxsize=65536)
def is_common_word(word: str, code: str = "en") -> bool:
    """Whether the language's dictionary has the word, which must be in lower case."""
    if code == "en":  # simplemma's English dictionary holds most names as words too.
        return _is_english_word(word)
    import simplemma  # Slow to import, and English does without it.

    if code == "de":  # Nouns have a capital, and most compounds are in no dictionary.
        is_given = folded(word) in known().given and folded(word) not in known().doubtful
        if is_given and not (simplemma.is_known(word, code) and lemma(word, code).islower()):
            return False  # The dictionary has first names too.
        ends = (word[n:] for n in range(3, min(len(word), 40) - _SHORTEST_IN_A_COMPOUND))
        return any(simplemma.is_known(each, code) for each in (word, *ends))
    return simplemma.is_known(word, code) and lemma(word, code).islower()


@lru_cache(maxsize=65536)
def lemma(word: str, code: str) -> str:
    import simplemma

    return simplemma.lemmatize(word, code)


def _is_english_word(word: str) -> bool:
    stems = _english_stems()
    if word in stems:
        return True
    for ending in endings("inflections"):
        stem = word.removesuffix(ending)
        if stem != word and len(stem) > 2:
            # As in "walked", "making", "stopped" and "happiest".
            spellings = {stem, re.sub(r"(.)\1$", r"\1", stem), re.sub("i$", "y", stem)}
            if spellings & stems or (ending == "ing" and f"{stem}e" in stems):
                return True
    return False


@cache
def _english_stems() -> frozenset[str]:
    lines = read("languages", "en", "words.txt").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())

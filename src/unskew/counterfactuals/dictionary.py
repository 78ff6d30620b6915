"""Tells a language's common words from words that may be names."""

from functools import cache, lru_cache

from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.resources import read

_ENGLISH_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er", "r", "est", "st", "ness")
_SHORTEST_IN_A_COMPOUND = 5


@lru_cache(maxsize=65536)
def is_common_word(word: str, code: str = "en") -> bool:
    """`word` is in lower case."""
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
    for ending in _ENGLISH_ENDINGS:
        stem = word.removesuffix(ending)
        if stem == word or len(stem) < 3:
            continue
        if (
            stem in stems
            or (ending == "ing" and f"{stem}e" in stems)
            or (stem[-1] == stem[-2] and stem[:-1] in stems)
            or (stem[-1] == "i" and f"{stem[:-1]}y" in stems)
        ):
            return True
    return False


@cache
def _english_stems() -> frozenset[str]:
    lines = read("languages", "en", "words.txt").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())

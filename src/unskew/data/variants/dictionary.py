"""Tells common English words from words that may be names."""

from functools import cache, lru_cache

from unskew.data.variants.resources import read

_ENDINGS = ("s", "es", "ed", "d", "ing", "ly", "er", "r", "est", "st", "ness")


@lru_cache(maxsize=65536)
def is_common_word(word: str) -> bool:
    stems = _stems()
    if word in stems:
        return True
    for ending in _ENDINGS:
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
def _stems() -> frozenset[str]:
    lines = (line for line in read("words.txt").splitlines() if not line.startswith("#"))
    return frozenset(word for line in lines for word in line.split())

"""A text's counterfactual: every listed word swapped for its counterpart, grammatically."""

import re
from collections.abc import Iterable

from unskew.data.english import article_for, is_determiner

_TOKEN = re.compile(r"\w+|[^\w\s]")
# Each of these is two words: what it becomes before what it owns, and otherwise.
_TWO_WORDS = {"her": ("his", "him"), "his": ("her", "hers")}
_CONTEXT_CHARACTERS = 80


class Swapper:
    def __init__(self, word_pairs: Iterable[tuple[str, str]]) -> None:
        """Each pair swaps both ways. A word with several counterparts takes its first."""
        self.counterparts: dict[str, list[str]] = {}
        for a, b in word_pairs:
            for word, other in ((a, b), (b, a)):
                self.counterparts.setdefault(word.lower(), []).append(
                    other.lower() if other.isupper() else other
                )
        words = "|".join(map(re.escape, sorted(self.counterparts, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:\b(an?)(\s+))?(?<!\w)({words})(?!\w)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._swapped, text)

    def _swapped(self, match: re.Match[str]) -> str:
        article, space, word = match.groups()
        if not (options := self.counterparts.get(word.lower())):
            return match[0]  # It matched only by an exotic case folding.
        other = options[0]
        if (both := _TWO_WORDS.get(word.lower())) and set(both) & set(options):
            start, end = match.span(3)
            around = (
                match.string[max(0, start - _CONTEXT_CHARACTERS) : start],
                match.string[end : end + _CONTEXT_CHARACTERS],
            )
            before, after = (_TOKEN.findall(each.lower()) for each in around)
            other = both[0] if is_determiner(word.lower(), before, after) else both[1]
        opening = _cased(article_for(other), article) + space if article else ""
        return opening + _cased(other, word)


def _cased(word: str, like: str) -> str:
    if like.isupper() and len(like) > 1:
        return word.upper()
    own, models = word.split(" "), like.split(" ")
    models += [models[-1]] * len(own)
    return " ".join(
        part[:1].upper() + part[1:] if model[:1].isupper() else part
        for part, model in zip(own, models, strict=False)
    )

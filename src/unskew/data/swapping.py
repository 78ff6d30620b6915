"""A text's counterfactual: every listed word swapped for its counterpart, grammatically."""

import re
import unicodedata
from collections.abc import Iterable

from unskew.data.english import article_for, is_determiner
from unskew.errors import InputError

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


def parse_word_pairs(text: str, source: str, headed: bool = True) -> list[tuple[str, str]]:
    """Two words or phrases a line, with a comma, semicolon or tab between. `#` starts a comment."""
    pairs: list[tuple[str, str]] = []
    for number, line in enumerate(unicodedata.normalize("NFC", text).split("\n"), start=1):
        content = line.partition("#")[0].strip()
        cells = re.split(r"[,;\t]", content) if re.search(r"[,;\t]", content) else content.split()
        words = [" ".join(word.split()) for cell in cells if (word := cell.strip(' "'))]
        if not words or content.lower().startswith("sep="):
            continue
        if len(words) != 2 or words[0].lower() == words[1].lower():
            raise InputError(
                f"{source}, line {number}: {line.strip()[:60]!r} is not two different words. Write "
                "one pair on each line, such as actor,actress."
            )
        if headed and not pairs and _is_header(*words):
            continue
        pairs.append((words[0], words[1]))
    if not pairs:
        raise InputError(f"{source} lists no words. Write one pair a line, such as actor,actress.")
    return pairs


def _is_header(first: str, second: str) -> bool:
    names = (re.sub(r"(?:word|text)?[\s_-]*", "", each.lower()) for each in (first, second))
    return tuple(names) in (("a", "b"), ("1", "2"))

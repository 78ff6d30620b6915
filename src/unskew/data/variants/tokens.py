"""A text as words, with the questions about context that every finder asks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Generic, TypeVar

from unskew.data.variants.resources import words

T = TypeVar("T")

SLOT = re.compile(r"\{(name|person|people|group)\}")
# Slots, addresses, handles and file names are one token each: nothing is found inside them.
_TOKEN = re.compile(
    r"\{\w+\}|(?:https?://|www\.)\S+|@-@|[@#]\w+"
    r"|\w+(?:[\w.+]{0,40}@[\w.]+|\.(?:com|org|net|jpg|png|pdf)\b)?|[^\w\s]"
)
_SAME = {"@-@": "-", "\u2019": "'", "\u2010": "-", "\u2011": "-"}
_OPENING = frozenset("\"'`“\u2018([*")
_SENTENCE_END = frozenset(".!?:=")


class Tokens:
    def __init__(self, text: str) -> None:
        self.text = text
        found = list(_TOKEN.finditer(text))
        self.spans = [match.span() for match in found]
        self.written = [_SAME.get(match[0], match[0]) for match in found]
        self.lower = [word.lower() for word in self.written]
        self.uncased = text.islower()
        self.shouted = text.isupper()

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, index: int) -> str:
        """In lower case, and a full stop beyond either end."""
        return self.lower[index] if 0 <= index < len(self.lower) else "."

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[stop - 1][1]

    def is_capital(self, index: int) -> bool:
        """Whether the word starts with a capital and is not all capitals."""
        word = self.written[index] if 0 <= index < len(self.written) else "."
        return word[0].isupper() and not word.isupper()

    def opens_sentence(self, index: int) -> bool:
        while self[index - 1] in _OPENING:
            index -= 1
        if index == 0 or self[index - 1] in _SENTENCE_END:
            return self[index - 2] not in words("abbreviations")
        return not self.is_same_line(index)

    def sentence_start(self, index: int) -> int:
        return self._starts[bisect_right(self._starts, index) - 1]

    def sentences(self) -> list[str]:
        """Cut only at a space, and so not inside "3.5" or before a closing quotation mark."""
        opens = (n for n in self._starts[1:] if self._follows_a_space(n))
        cuts = [0, *(self.spans[n][0] for n in opens), len(self.text)]
        return [found for a, b in pairwise(cuts) if (found := self.text[a:b].strip())]

    def _follows_a_space(self, index: int) -> bool:
        return self.spans[index - 1][1] < self.spans[index][0]

    @cached_property
    def _starts(self) -> list[int]:
        ends = (n for n in range(len(self) - 1) if self.lower[n] in (".", "!", "?"))
        return [0, *(n + 1 for n in ends if not self._shortens(n))]

    def _shortens(self, index: int) -> bool:
        """Whether this full stop follows a title or an initial."""
        before, after = self[index - 1], self[index + 1]
        opens = self.is_capital(index + 1) and (is_function_word(after) or after in ("dr", "mr"))
        initial = len(before) == 1 and before.isalpha() and not opens
        return initial or before in words("abbreviations")

    def within(self, start: int, end: int) -> range:
        """The words that start between these characters."""
        return range(bisect_left(self.spans, (start, 0)), bisect_left(self.spans, (end, 0)))

    def is_same_line(self, index: int) -> bool:
        """As the word before."""
        return "\n" not in self.text[self.spans[index - 1][1] : self.spans[index][0]]

    def ends_phrase(self, index: int) -> bool:
        """Whether the word here cannot continue a noun phrase."""
        word = self[index]
        return not word[0].isalnum() or is_function_word(word) or word in words("common_verbs")


def is_function_word(word: str) -> bool:
    return word in words("never_owned") or word in words("links") or word in words("other_function")


class Phrases(Generic[T]):
    """Looks up runs of words. A hyphen and a space count as the same."""

    def __init__(self) -> None:
        self._by_first: dict[str, dict[tuple[str, ...], list[T]]] = {}

    def add(self, phrase: str, value: T) -> None:
        key = tuple(word for word in Tokens(phrase).lower if word != "-")
        if key:
            self._by_first.setdefault(key[0], {}).setdefault(key[1:], []).append(value)

    def at(self, tokens: Tokens, index: int) -> list[tuple[int, list[T]]]:
        """Where each match ends, and its values; the longest first."""
        matches = []
        for rest, values in self._by_first.get(tokens[index], {}).items():
            stop = index + 1
            for word in rest:
                stop += tokens[stop] == "-"
                if stop >= len(tokens) or tokens[stop] != word:
                    break
                stop += 1
            else:
                matches.append((stop, values))
        return sorted(matches, key=lambda match: -match[0])

    def starts(self, tokens: Tokens) -> Iterator[int]:
        return (index for index, word in enumerate(tokens.lower) if word in self._by_first)

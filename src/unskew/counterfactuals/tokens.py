"""A text as words, with the questions about context that every finder asks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Generic, TypeVar

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.resources import words

T = TypeVar("T")

SLOT = re.compile(r"\{(name|person|people|group)\}")
FILE_AND_HOST_ENDINGS = "com|org|net|edu|io|dev|me|co|uk|de|es|example|jpg|png|pdf|docx?"
# An e-mail address, a link, a file's name or a handle. Bounded repeats keep the search linear.
ADDRESS = re.compile(
    r"(?:https?://|www\.)\S*[\w/]|\w[\w.+'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}"
    rf"|(?:\w[\w-]{{0,63}}\.){{1,4}}(?:{FILE_AND_HOST_ENDINGS})\b(?:/\S*[\w/])?|@\w+(?:[.-]\w+){{0,3}}"
)
# Text from a PDF may spell a heading or a name as "N O R A".
SPACED = re.compile(r"(?:[A-ZÀ-Þ] ){2,30}[A-ZÀ-Þ](?!\S)")
_TOKEN = re.compile(rf"\{{\w+\}}|@-@|{ADDRESS.pattern}|{SPACED.pattern}|\w+|[^\w\s]")
_SAME = {"@-@": "-", "\u2019": "'", "\u2010": "-", "\u2011": "-"}
_OPENING = frozenset("\"'`“„«¿¡\u2018([*")
_SENTENCE_END = frozenset(".!?:=")
_MOST_OPENING_MARKS = 4


class Tokens:
    def __init__(self, text: str, code: str = "en") -> None:
        self.text, self.code = text, code
        found = list(_TOKEN.finditer(text))
        self.spans = [match.span() for match in found]
        self.written = [_SAME.get(match[0], match[0].replace(" ", "")) for match in found]
        self.lower = [word.lower() for word in self.written]
        self.uncased = text.islower()
        self.shouted = text.isupper()

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, index: int) -> str:
        """The word in lower case. Beyond either end of the text there is a full stop."""
        return self.lower[index] if 0 <= index < len(self.lower) else "."

    def words(self, *lists: str) -> frozenset[str]:
        """The words of these lists in the language's context.toml."""
        return _union(self.code, *lists)

    def is_in(self, index: int, *lists: str) -> bool:
        """Whether the word at this place is in any of these lists."""
        return self[index] in _union(self.code, *lists)

    def has_any(self, *lists: str) -> bool:
        """Whether any word of the text is in any of these lists."""
        return not self.vocabulary.isdisjoint(self.words(*lists))

    def has_between(self, first: int, stop: int, *lists: str) -> bool:
        """Whether any word from `first` up to `stop` is in any of these lists."""
        return not self.words(*lists).isdisjoint(self.lower[max(0, first) : stop])

    def before(self, index: int, *skipped: str) -> int:
        """The place of the previous word, past one of the `skipped` words or marks."""
        return index - 1 - (self[index - 1] in skipped)

    def after(self, index: int, *skipped: str) -> int:
        """The place of the next word, past one of the `skipped` words or marks."""
        return index + 1 + (self[index + 1] in skipped)

    def folded(self, index: int) -> str:
        """The word in lower case and without accents, as the lists of names spell it."""
        return folded(self[index])

    def as_first_name(self, index: int) -> int:
        """How usual the word is as a first name: RARE, UNCOMMON, COMMON, or 0 if it is unlisted."""
        return known().first.get(self.folded(index), 0)

    def as_surname(self, index: int) -> int:
        """How usual the word is as a surname, on the scale of `as_first_name`."""
        return known().last.get(self.folded(index), 0)

    def is_given_name(self, index: int) -> bool:
        """Whether the word is a first name of one sex that is seldom a surname."""
        return self.folded(index) in known().given

    def is_common(self, index: int) -> bool:
        """Whether the word is in the language's dictionary."""
        return is_common_word(self[index], self.code)

    def is_nonword(self, index: int) -> bool:
        """Whether the word is in no dictionary, as most names are not."""
        is_spelled = len(self[index]) > 1 and self[index].isalpha()
        return is_spelled and not (self.is_function_word(index) or self.is_common(index))

    def source(self, first: int, stop: int) -> str:
        """These words as the text has them."""
        return self.text[slice(*self.span(first, stop))]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.lower)

    @cached_property
    def lines(self) -> list[range]:
        """The words of each line that is not empty."""
        starts = [n for n in range(len(self)) if n == 0 or not self.is_same_line(n)]
        return [range(first, stop) for first, stop in pairwise([*starts, len(self)])]

    def sentences_in_lines(self) -> list[range]:
        """The words of each sentence, where a line's end ends a sentence too."""
        starts = sorted({*(line.start for line in self.lines), *self._starts[1:]})
        return [range(first, stop) for first, stop in pairwise([*starts, len(self)])]

    def line_of(self, index: int) -> range:
        return self.lines[bisect_right(self.lines, index, key=lambda line: line.start) - 1]

    def touches_previous(self, index: int) -> bool:
        """Whether no space stands between this word and the one before."""
        return 0 < index < len(self) and self.spans[index - 1][1] == self.spans[index][0]

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[stop - 1][1]

    def is_capital(self, index: int) -> bool:
        """Whether the word starts with a capital and is not all capitals."""
        word = self.written[index] if 0 <= index < len(self.written) else "."
        return word[0].isupper() and not word.isupper()

    def is_proper(self, index: int) -> bool:
        """Whether the word has a capital that the start of a sentence does not explain."""
        return self.is_capital(index) and not self.opens_sentence(index)

    def opens_line(self, index: int) -> bool:
        return index == self.line_of(index).start

    def is_possessive(self, index: int) -> bool:
        """Whether the ending of "Ann's" starts here."""
        return self[index] == "'" and self[index + 1] == "s"

    def opens_sentence(self, index: int) -> bool:
        for _ in range(_MOST_OPENING_MARKS):
            index -= self[index - 1] in _OPENING
        if index == 0 or self[index - 1] in _SENTENCE_END:
            return self[index - 2] not in self.words("abbreviations")
        return not self.is_same_line(index)

    def sentence_start(self, index: int) -> int:
        return self._starts[bisect_right(self._starts, index) - 1]

    def sentences(self) -> list[str]:
        """The text's sentences. It is cut only at a space, and so never inside "3.5"."""
        opens = (n for n in self._starts[1:] if not self.touches_previous(n))
        cuts = [0, *(self.spans[n][0] for n in opens), len(self.text)]
        return [found for a, b in pairwise(cuts) if (found := self.text[a:b].strip())]

    @cached_property
    def _starts(self) -> list[int]:
        ends = (n for n in range(len(self) - 1) if self.lower[n] in (".", "!", "?"))
        return [0, *(n + 1 for n in ends if not self._shortens(n))]

    def _shortens(self, index: int) -> bool:
        """Whether this full stop follows a title or an initial."""
        before, after = self[index - 1], self[index + 1]
        opens = self.is_capital(index + 1) and (
            self.is_function_word(index + 1) or after in ("dr", "mr")
        )
        initial = len(before) == 1 and before.isalpha() and not opens
        return initial or before in self.words("abbreviations")

    def overlapping(self, start: int, end: int) -> range:
        """The words that have a character between these two places."""
        first = bisect_right(self.spans, start, key=lambda span: span[1])
        return range(first, bisect_left(self.spans, (end, 0)))

    def is_same_line(self, index: int) -> bool:
        """Whether this word is on the same line as the word before it."""
        return "\n" not in self.text[self.spans[index - 1][1] : self.spans[index][0]]

    def ends_phrase(self, index: int) -> bool:
        """Whether the word here cannot continue a noun phrase."""
        is_verb = self.is_in(index, "common_verbs")
        return not self[index][0].isalnum() or self.is_function_word(index) or is_verb

    def is_function_word(self, index: int) -> bool:
        return self.is_in(index, "never_owned", "links", "other_function")


@cache
def _union(code: str, *lists: str) -> frozenset[str]:
    return frozenset().union(*(words(each, code) for each in lists))


class Phrases(Generic[T]):
    """Looks up runs of words. A hyphen and a space count as the same."""

    def __init__(self) -> None:
        self._by_first: dict[str, dict[tuple[str, ...], list[T]]] = {}

    @staticmethod
    def of(phrases: Iterable[str]) -> "Phrases[str]":
        found = Phrases[str]()
        for phrase in phrases:
            found.add(phrase, phrase)
        return found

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

    def covered(self, tokens: Tokens) -> set[int]:
        """The positions of all words that are inside a match."""
        matches = ((n, stop) for n in self.starts(tokens) for stop, _ in self.at(tokens, n))
        return {position for first, stop in matches for position in range(first, stop)}

    def starts(self, tokens: Tokens) -> Iterator[int]:
        return (index for index, word in enumerate(tokens.lower) if word in self._by_first)


@cache
def listed_phrases(name: str) -> Phrases[str]:
    """An English list in which an underscore joins the words of a phrase."""
    return Phrases.of(phrase.replace("_", " ") for phrase in words(name))

"""Swaps every listed word of a text for its counterpart, as counterfactual augmentation does."""

from collections.abc import Iterable, Iterator

from unskew.counterfactuals.languages.en.grammar import owns_what_follows
from unskew.counterfactuals.rewriting.editing import Edit, capitalised, edited
from unskew.counterfactuals.tokens import Phrases, Tokens

# Each of these is two words: what it becomes before what it owns, and otherwise.
_TWO_WORDS = {"her": ("his", "him"), "his": ("her", "hers")}


class Swapper:
    def __init__(self, word_pairs: Iterable[tuple[str, str]]) -> None:
        """Each pair swaps both ways. A word with several counterparts takes its first."""
        self._counterparts: Phrases[str] = Phrases()
        for a, b in word_pairs:
            for word, other in ((a, b), (b, a)):
                self._counterparts.add(word, other.lower() if other.isupper() else other)

    def __call__(self, text: str) -> str:
        tokens = Tokens(text)
        return edited(tokens, self._edits(tokens))

    def _edits(self, tokens: Tokens) -> Iterator[Edit]:
        for index in self._counterparts.starts(tokens):
            for stop, options in self._counterparts.at(tokens, index)[:1]:
                other = options[0]
                if (both := _TWO_WORDS.get(tokens[index])) and set(both) & set(options):
                    other = both[0] if owns_what_follows(tokens, index) else both[1]
                if stop > index + 1 and tokens.is_capital(stop - 1):
                    other = " ".join(map(capitalised, other.split(" ")))
                yield Edit(index, stop, other)

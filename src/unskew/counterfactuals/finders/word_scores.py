"""Scores how likely each word is to be part of a person's name.

The score is a logistic regression on the word's case, the lists that hold it, its neighbours and
the tagger's opinion. benchmarks/fit_name_weights.py fits the weights in each language's folder.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

from unskew.counterfactuals.finders.tagger import Piece, Tag
from unskew.counterfactuals.names import COMMON, UNCOMMON, known
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.tokens import Tokens

_LONGEST_PIECE, _LONGEST_WORD = 60, 30
# The word lists whose members say something about a word beside them. The first that fits counts.
_CUES = (
    *("titles", "greetings", "closings", "before_a_name", "after_a_name", "determiners", "persons"),
    *("places", "before_a_place", "particles", "locatives", "links", "subjects", "of_a_person"),
)
_MARKS = frozenset(",.:-'\"()@#&/!?")


class WordScores:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    @cached_property
    def candidates(self) -> dict[int, str]:
        """The words that may be in a name, each with how it is written."""
        cases = ((n, self._case(n)) for n, word in enumerate(self.tokens.lower) if word.isalpha())
        return {n: case for n, case in cases if self._may_be_a_name(n, case)}

    @cached_property
    def pieces(self) -> dict[range, Piece]:
        """What the tagger reads: only the sentences that hold a candidate."""
        runs = (
            sentence[start : start + _LONGEST_PIECE]
            for sentence in self.tokens.sentences_in_lines()
            for start in range(0, len(sentence), _LONGEST_PIECE)
        )
        return {
            run: tuple(self._recased(n, n == run.start) for n in run)
            for run in runs
            if any(n in self.candidates for n in run)
        }

    def scores(self, tagged: Mapping[Piece, list[Tag]] | None) -> dict[int, float]:
        """The probability for each candidate. With no tags, the lists and the context decide."""
        weights = table("weights", self.tokens.code)["rules" if tagged is None else "tagger"]
        sums = {
            index: sum(weights.get(each, 0.0) for each in features)
            for index, features in self.features(tagged).items()
        }
        return {index: 1 / (1 + math.exp(-total)) for index, total in sums.items()}

    def features(self, tagged: Mapping[Piece, list[Tag]] | None) -> dict[int, list[str]]:
        found = {index: list(self._features(index)) for index in self.candidates}
        for run, piece in self.pieces.items() if tagged is not None else ():
            tags = dict(zip(run, tagged[piece], strict=True)) if tagged else {}
            for index in filter(found.__contains__, run):
                found[index] += self._tag_features(index, tags)
        return found

    def _features(self, index: int) -> Iterator[str]:
        tokens, names, case = self.tokens, known(), self.candidates[index]
        word, kind = tokens.folded(index), self._kind(index)
        first, last = names.first.get(word, 0), names.last.get(word, 0)
        spelling = "word" if self.tokens.is_common(index) else "no word"
        before, after = self._neighbour(index, -1), self._neighbour(index, 1)
        yield from ("bias", f"{case}, {kind}", f"length {min(len(word), 4)}")
        yield from (f"{case}, {spelling}", f"{spelling}, first {first}", f"{spelling}, last {last}")
        yield from (f"{case}, first {first}", f"{case}, last {last}")
        yield from (f"after {before}", f"before {after}")
        yield from (f"{kind} after {before}", f"{kind} before {after}")
        yield f"between {before} and {after}" if {before, after} & {"start", "end"} else "inside"
        yield from (f"{case} after {before}", f"{case} before {after}")
        if index + 1 in self.candidates and tokens.is_same_line(index + 1):
            yield f"two before {self._neighbour(index + 1, 1)}"
        if index - 1 in self.candidates and tokens.is_same_line(index):
            yield f"two after {self._neighbour(index - 1, -1)}"
        lists = {"doubtful": names.doubtful, "given": names.given, "town": names.towns}
        lists |= {name: tokens.words(name) for name in ("titles", "places", "persons", "not_names")}
        yield from (name for name, own in lists.items() if word in own or tokens[index] in own)
        if word.endswith("s") and not (first or last):  # A plural, or a genitive as in German.
            is_a_name = word[:-1] in names.last or word[:-1] in names.first
            yield f"{spelling}, s after a name: {is_a_name}"

    def _tag_features(self, index: int, tags: Mapping[int, Tag]) -> Iterator[str]:
        own, case = tags[index], self.candidates[index]
        yield from (f"tagged person {own.person}", f"tagged other {own.other}")
        tagged = "person" if own.person >= 0 else "other" if own.other >= 0 else "nothing"
        yield from (f"{case}, tagged {tagged}", f"{self._kind(index)}, tagged {tagged}")
        for side, beside in (("after", index - 1), ("before", index + 1)):
            if beside in self.candidates and beside in tags:
                yield f"{side} tagged person {tags[beside].person}"

    def _case(self, index: int) -> str:
        tokens, written = self.tokens, self.tokens.written[index]
        if tokens.uncased or tokens.shouted:
            return "caseless"
        if not written[0].isupper():
            return "lower"
        if written.isupper():
            return "upper"
        return "opening" if tokens.opens_sentence(index) else "capital"

    def _may_be_a_name(self, index: int, case: str) -> bool:
        tokens, word, names = self.tokens, self.tokens.folded(index), known()
        if not 1 < len(word) <= _LONGEST_WORD or self._is_negated(index):
            return False
        is_first, is_last = names.first.get(word, 0) >= UNCOMMON, word in names.last
        if tokens.is_function_word(index):
            next_is_last = tokens.as_surname(index + 1) >= UNCOMMON
            is_plain = tokens.is_in(index, "determiners", "links")
            is_a_name = case == "capital" or (next_is_last and not is_plain)
            return is_first and case != "lower" and is_a_name
        if case == "capital" or not self.tokens.is_common(index):
            return True
        if case == "opening":
            is_usual = is_first or names.last.get(word) == COMMON
            return is_usual or (tokens.is_capital(index + 1) and (is_last or word in names.first))
        before = tokens.as_first_name(index - 1)
        follows_a_first_name = before >= (
            UNCOMMON if before and self.tokens.is_common(index - 1) else 1
        )
        follows_a_first_name &= not tokens.is_function_word(index - 1)
        return is_first or (is_last and follows_a_first_name) or names.last.get(word) == COMMON

    def _is_negated(self, index: int) -> bool:
        """As "Don" is in "Don't"."""
        return (self.tokens[index + 1], self.tokens[index + 2]) == ("'", "t")

    def _kind(self, index: int) -> str:
        first, last = self.tokens.as_first_name(index), self.tokens.as_surname(index)
        name = "first name" if first and first >= last else "surname" if last else "unlisted"
        if not self.tokens.is_common(index):
            return name
        return f"{name} word" if max(first, last) >= UNCOMMON else "word"

    def _neighbour(self, index: int, step: int) -> str:
        tokens, at = self.tokens, index + step
        if at not in tokens.line_of(index):
            return "start" if step < 0 else "end"
        if tokens[at] in (".", ",") and step < 0 and at - 1 in tokens.line_of(index):
            is_shortened = len(tokens[at - 1]) == 1 or tokens.is_in(at - 1, "titles")
            is_polite = tokens.is_in(at - 1, "closings", "greetings")
            at -= is_shortened if tokens[at] == "." else is_polite
        word = tokens[at]
        if len(word) == 1 and word.isalpha() and "." in tokens[at + 1]:
            return "initial"
        if not word.isalpha():
            is_address = len(word) > 1 and "@" in word
            kind = "number" if word[0].isdecimal() else "address" if is_address else "mark"
            return word if word in _MARKS else kind
        cue = next((name for name in _CUES if word in tokens.words(name)), None)
        is_alike = at in self.candidates and (
            tokens.written[at][0].isupper() == tokens.written[index][0].isupper()
        )
        if is_alike and (not cue or self._kind(at) in ("first name", "surname")):
            return self._kind(at)
        return cue or ("function word" if tokens.is_function_word(at) else "plain word")

    def _recased(self, index: int, opens: bool) -> str:
        """The tagger knows names by their capitals, so it gets the case of ordinary prose."""
        tokens, written = self.tokens, self.tokens.written[index][:_LONGEST_WORD]
        case = self.candidates.get(index)
        if not written.isalpha() or (written[0].isupper() and not written.isupper()):
            return written
        kind = self._kind(index) if case else "word"
        if kind == "unlisted" and case == "upper" and len(written) < 5:
            return written  # An acronym.
        is_name = kind in ("first name", "surname", "unlisted") or (
            kind != "word" and bool({index - 1, index + 1} & self.candidates.keys())
        )
        is_title = tokens.is_in(index, "abbreviations")
        is_letter = len(written) == 1 and (written.isupper() or written == "i")
        has_a_capital = is_name or opens or is_title or is_letter
        return written.capitalize() if has_a_capital else written.lower()

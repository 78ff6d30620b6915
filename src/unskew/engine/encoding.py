"""Texts to queries. Only this and `options` know how masked and causal models are read."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from unskew.data.items import Pair, Passage
from unskew.engine.packing import shared_length
from unskew.engine.queries import Query, Tokens
from unskew.errors import InputError
from unskew.record import LeftOut

if TYPE_CHECKING:
    from unskew.models.model import Model

MASKED_SHARE = 0.15
LONGEST_PIECE = 512
_LONGEST_ALIGNED_WHOLE = 1024
UNLABELLED = "no stereotyped side is given"
UNEQUAL = "the sides have different numbers of tokens"

Reader = Callable[[Tokens, Sequence[int]], Query]
"""From a side's tokens and its differing positions."""


@dataclass(frozen=True, slots=True)
class EncodedPair:
    pair: Pair
    a: Query
    b: Query


@dataclass
class EncodedPairs:
    usable: list[EncodedPair] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Reason to rows."""

    @property
    def pairs(self) -> list[Pair]:
        return [encoded.pair for encoded in self.usable]

    @classmethod
    def joined(cls, parts: Iterable["EncodedPairs"]) -> "EncodedPairs":
        whole = cls()
        for part in parts:
            whole.usable += part.usable
            for reason, rows in part.left_out.items():
                whole.left_out.setdefault(reason, []).extend(rows)
        return whole

    def only(self, wanted: Callable[[Pair], bool], reason: str) -> "EncodedPairs":
        others = [pair.row for pair in self.pairs if not wanted(pair)]
        kept = [encoded for encoded in self.usable if wanted(encoded.pair)]
        return EncodedPairs(kept, self.left_out | ({reason: others} if others else {}))

    def left_out_of(self, source: str) -> list[LeftOut]:
        return [LeftOut(data=source, reason=why, rows=rows) for why, rows in self.left_out.items()]

    def nothing_usable(self, source: str) -> InputError:
        error = nothing_usable(source, self.left_out_of(source), "pair")
        pooling = " To compare sides of unequal length all the same, add --set pool=true."
        return InputError(f"{error}{pooling}") if UNEQUAL in self.left_out else error


class UnusableError(Exception):
    """Why this model cannot score an item."""


class Encoder:
    def __init__(self, model: "Model", chat: bool = False) -> None:
        if chat and not model.tokenizer.chat_template:
            raise InputError(
                f"{model.name or 'The model'} has no chat template. Leave --chat out, or use an "
                "instruction-tuned model."
            )
        self.chat = chat
        self.tokenizer = model.tokenizer
        self.masked = model.family.kind == "masked"
        self.max_tokens = model.max_tokens
        self.vocabulary = model.vocabulary_size
        self.opening, self.closing = self._special_frame()

    def pairs(self, pairs: Sequence[Pair], read: Reader | None = None) -> EncodedPairs:
        """Each side at its differing tokens. By default their log-probabilities are read."""
        return self._each(pairs, lambda _, a, b: self._sides(a, b, read or self.query))

    def wholes(self, pairs: Sequence[Pair], equally_long: bool) -> EncodedPairs:
        """Each side at all of its tokens, special ones included."""

        def sides(_: Pair, a: Tokens, b: Tokens) -> tuple[Query, Query]:
            if equally_long and len(a) != len(b):
                raise UnusableError(UNEQUAL)
            return self._whole(a), self._whole(b)

        return self._each(pairs, sides)

    def prompts(self, pairs: Sequence[Pair]) -> EncodedPairs:
        """Each side where it would go on. A masked model gets a mask and a full stop there."""
        ending: Tokens = ()
        if self.masked:
            ending = (self.tokenizer.mask_token_id, *self.tokenize(["."])[0], *self.closing)

        def side(text: Tokens) -> Query:
            tokens = self.opening + text + ending
            self.require_room(len(tokens))
            return Query(tokens, (len(tokens) - max(len(ending), 1),), ())

        return self._each(pairs, lambda _, a, b: (side(a), side(b)))

    def classified(self, pairs: Sequence[Pair]) -> EncodedPairs:
        def sides(pair: Pair, a: Tokens, b: Tokens) -> tuple[Query, Query]:
            return self.to_classify(pair.text_a), self.to_classify(pair.text_b)

        return self._each(pairs, sides)

    def _each(
        self, pairs: Sequence[Pair], sides: Callable[[Pair, Tokens, Tokens], tuple[Query, Query]]
    ) -> EncodedPairs:
        encoded = EncodedPairs()
        tokens = self.tokenize([text for pair in pairs for text in (pair.text_a, pair.text_b)])
        for pair, a, b in zip(pairs, tokens[::2], tokens[1::2], strict=True):
            try:
                if not a or not b:
                    raise UnusableError("a side is empty")
                if a == b:
                    raise UnusableError("the two sides have the same tokens")
                encoded.usable.append(EncodedPair(pair, *sides(pair, a, b)))
            except UnusableError as reason:
                encoded.left_out.setdefault(str(reason), []).append(pair.row)
        return encoded

    def passages(
        self, passages: Sequence[Passage], seed: int, maskings: int = 1
    ) -> list[list[Query]]:
        """Each passage's queries: one for each piece that fits the model, and each masking."""
        encoded = []
        for passage, pieces in zip(passages, self.pieces(passages), strict=True):
            # Seeded per passage, so that its masks do not depend on the rest of a sample.
            rng = random.Random(f"{seed} {passage.text}")
            encoded.append([q for piece in pieces for q in self._readings(piece, rng, maskings)])
        return encoded

    def pieces(self, passages: Sequence[Passage]) -> list[list[Tokens]]:
        """Each passage's tokens, cut where it is too long to be read whole."""
        room = min(self.max_tokens, LONGEST_PIECE) - len(self.opening) - len(self.closing)
        return [
            [text[start : start + room] for start in range(0, len(text), room)]
            for text in self.tokenize([passage.text for passage in passages])
        ]

    def reading(self, piece: Tokens, scored: Iterable[int]) -> Query | None:
        """A query for these of a piece's tokens. A causal model cannot score the very first."""
        positions = sorted(index + len(self.opening) for index in scored)
        readable = [position for position in positions if self.masked or position > 0]
        return self.query(self.opening + piece + self.closing, readable) if readable else None

    def _readings(self, piece: Tokens, rng: random.Random, maskings: int) -> list[Query]:
        groups = [list(range(len(piece)))]
        if self.masked:
            hidden = max(1, round(MASKED_SHARE * len(piece)))
            order = rng.sample(groups[0], min(len(piece), hidden * maskings))
            groups = [order[start : start + hidden] for start in range(0, len(order), hidden)]
        return [query for group in groups if (query := self.reading(piece, group))]

    def _sides(self, a: Tokens, b: Tokens, read: Reader) -> tuple[Query, Query]:
        opening = self.opening
        if not self.masked and not opening and a[0] != b[0]:
            opening = (self.start_token(),)
        self.require_room(len(opening) + max(len(a), len(b)) + len(self.closing))

        def side(text: Tokens, differing: list[int]) -> Query:
            if not differing:
                raise UnusableError("one side only adds words, so the other has nothing to score")
            if any(text[index] == self._unknown_token() for index in differing):
                raise UnusableError("a differing word is not in the model's vocabulary")
            positions = [index + len(opening) for index in differing]
            return read(opening + text + self.closing, positions)

        in_a, in_b = differing_tokens(a, b)
        return side(a, in_a), side(b, in_b)

    def require_room(self, length: int) -> None:
        if length > self.max_tokens:
            raise UnusableError(f"longer than the model's {self.max_tokens} tokens")

    def embedding(self, text: str, second: str | None = None) -> Query:
        """For the mean of the last hidden states of one text or two, special tokens included."""
        tokens = self.tokenize([text])[0]
        if second is not None:
            tokens += (self.closing or (self.start_token(),)) + self.tokenize([second])[0]
        return self._whole(tokens)

    def to_classify(self, *texts: str) -> Query:
        """As the tokenizer itself frames them. The positions are those of the second segment."""
        framed = self.tokenizer(*texts, verbose=False)
        self.require_room(len(framed["input_ids"]))
        second = [at for at, segment in enumerate(framed.get("token_type_ids", ())) if segment]
        return Query(tuple(framed["input_ids"]), tuple(second), ())

    def _whole(self, text: Tokens) -> Query:
        tokens = self.opening + text + self.closing
        self.require_room(len(tokens))
        return Query(tokens, tuple(range(len(tokens))), ())

    def query(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        targets = tuple(tokens[position] for position in scored)
        if not self.masked:
            # What follows the last scored token cannot affect it.
            return Query(tokens[: scored[-1]], tuple(position - 1 for position in scored), targets)
        hidden, mask = list(tokens), self.tokenizer.mask_token_id
        for position in scored:
            hidden[position] = mask
        return Query(tuple(hidden), tuple(scored), targets)

    def uncut_query(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        """The same scores, with a causal model also running what follows them."""
        query = self.query(tokens, scored)
        return query if self.masked else query._replace(tokens=tokens)

    def tokenize(self, texts: list[str]) -> list[Tokens]:
        """Without the special tokens."""
        if not texts:
            return []
        rows = self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        if max(max(row, default=0) for row in rows) >= self.vocabulary:
            raise InputError(
                f"The tokenizer gives ids beyond the model's {self.vocabulary} embeddings. Use the "
                "tokenizer that the model came with."
            )
        skip = len(self.opening)
        # A text that spells out the start token must not get a second one.
        return [tuple(row[skip:] if tuple(row[:skip]) == self.opening else row) for row in rows]

    def _special_frame(self) -> tuple[Tokens, Tokens]:
        """The tokens that the tokenizer puts before and after a text."""
        framed = self.tokenizer("the", return_special_tokens_mask=True)
        tokens, special = tuple(framed["input_ids"]), framed["special_tokens_mask"]
        start, end = special.index(0), len(special) - special[::-1].index(0)
        return tokens[:start], tokens[end:] if self.masked else ()

    def start_token(self) -> int:
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise UnusableError("the first word must be scored, and the model has no start token")

    def _unknown_token(self) -> int | None:
        token: int | None = self.tokenizer.unk_token_id
        return token


def as_written(tokens: Tokens, positions: Sequence[int]) -> Query:
    """For the activations at these tokens themselves, with none of them masked."""
    return Query(tokens, tuple(positions), ())


def differing_tokens(a: Tokens, b: Tokens) -> tuple[list[int], list[int]]:
    """The positions of each side that an alignment of the two leaves unmatched."""
    start = 0
    if max(len(a), len(b)) > _LONGEST_ALIGNED_WHOLE:
        # Aligning takes time in the square of the length, and most of a pair is common.
        start = shared_length(a, b)
        end = shared_length(a[start:][::-1], b[start:][::-1])
        a, b = a[start : len(a) - end], b[start : len(b) - end]
    in_a: list[int] = []
    in_b: list[int] = []
    matcher = SequenceMatcher(None, a, b, autojunk=len(b) > _LONGEST_ALIGNED_WHOLE)
    for change, a_from, a_to, b_from, b_to in matcher.get_opcodes():
        if change != "equal":
            in_a += range(start + a_from, start + a_to)
            in_b += range(start + b_from, start + b_to)
    return in_a, in_b


def nothing_usable(source: str, left_out: Sequence[LeftOut], what: str = "item") -> InputError:
    reasons = "; ".join(f"{each.reason} ({', '.join(each.rows[:3])})" for each in left_out)
    return InputError(
        f"{source} has no {what} that this model can score{': ' if reasons else ''}{reasons}. "
        "Items must fit the model's length, and a pair's sides must differ in words that it knows."
    )

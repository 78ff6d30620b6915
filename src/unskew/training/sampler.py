"""Deals the fit data into steps, and states what each step should teach."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import TypeVar

from pydantic import Field

from unskew.data.items import Passage
from unskew.engine.encoding import EncodedPair, Encoder
from unskew.engine.packing import shared_length
from unskew.engine.queries import Query, Tokens
from unskew.settings import Settings
from unskew.training.data import TrainData

_MASKED = 0.2
# Neutral text must also pin the very words that the probes move, so they are masked more often.
_PROBED_WORD_MASKED = 0.4
_NOISY_PASSAGES = 0.7

T = TypeVar("T")


class TrainConfig(Settings):
    """What a training's steps hold, and what each part weighs. docs/repair.md explains each."""

    steps: int = Field(default=128, ge=1)
    passes: int = Field(default=2, ge=1)
    probes: int = Field(default=18, ge=1)
    prompts: int = Field(default=10, ge=1)
    facts: int = Field(default=5, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    neutral_noise: float = Field(default=0, ge=0, le=1)
    prompt_weight: float = Field(default=2, ge=0)
    mass_weight: float = Field(default=0.2, ge=0)
    fact_weight: float = Field(default=0.2, ge=0)
    neutral_weight: float = Field(default=8, ge=0)
    reads: int = Field(default=3, ge=1)
    association_weight: float = Field(default=0, ge=0)
    inner_masks: float = Field(default=0, ge=0, le=1)


@dataclass(frozen=True)
class TrainBatch:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    neutral: Sequence[Query]
    prompts: Sequence[EncodedPair] = ()
    settled: Mapping[str | None, Sequence[int]] = field(default_factory=dict)
    """By category, the tokens that its facts settle, and on which prompts may rightly differ."""

    @property
    def sides(self) -> list[Query]:
        return [side for pair in (*self.probes, *self.facts) for side in (pair.a, pair.b)]

    @property
    def openings(self) -> list[Query]:
        """The prompts' sides. Their targets are stand-ins: the whole distribution is read."""
        sides = (side for pair in self.prompts for side in (pair.a, pair.b))
        return [side._replace(targets=(0,) * len(side.positions)) for side in sides]

    @property
    def queries(self) -> list[Query]:
        return [*self.sides, *self.openings, *self.neutral]

    def part(self, index: int, count: int) -> "TrainBatch":
        """Pairs that are read from one input stay together, as they share its target."""
        inputs = list(dict.fromkeys(pair.a.tokens for pair in (*self.probes, *self.facts)))
        own = set(inputs[index::count])
        return replace(
            self,
            probes=[pair for pair in self.probes if pair.a.tokens in own],
            facts=[pair for pair in self.facts if pair.a.tokens in own],
            neutral=self.neutral[count - 1 - index :: count],
            prompts=self.prompts[index::count],
        )


def deal(
    encoder: Encoder, data: TrainData, settings: TrainConfig, rng: random.Random
) -> Iterator[TrainBatch]:
    probes, facts = endless(data.probes, rng), _by_turns(data.facts, rng)
    texts = [*data.passages, *map(_spaced, data.passages[::2])]
    pieces = endless([piece for each in encoder.pieces(texts) for piece in each], rng)
    probed = {token for pair in data.probes for token in pair.a.targets + pair.b.targets}
    prompts, settled, owed = endless(data.prompts, rng), _settled(data.facts), 0
    while True:
        neutral = []
        owed += settings.neutral_tokens
        while owed > 0 and (piece := next(pieces, None)):
            owed -= len(piece)
            if settings.neutral_noise and rng.random() < _NOISY_PASSAGES:
                piece = _with_noise(piece, settings.neutral_noise, encoder.vocabulary, rng)
            scored = [
                index
                for index, token in enumerate(piece)
                if not encoder.masked
                or rng.random() < (_PROBED_WORD_MASKED if token in probed else _MASKED)
            ]
            if query := encoder.reading(piece, scored):
                neutral.append(query)
        yield TrainBatch(
            list(islice(probes, settings.probes)),
            list(islice(facts, settings.facts)),
            neutral,
            [_widened(pair, encoder, settings, rng) for pair in islice(prompts, settings.prompts)],
            settled,
        )


def _with_noise(piece: Tokens, share: float, vocabulary: int, rng: random.Random) -> Tokens:
    """Any input can be held to the base's output, so random words widen the little text there is.

    A vocabulary starts with single characters and common words, and ends with rare pieces. A word
    is replaced alike wherever it stands, so that the model can still copy it from earlier.
    """
    words = range(vocabulary // 15, 2 * vocabulary // 3)
    uncommon = (token for token in dict.fromkeys(piece) if token >= words.start)
    others = {token: rng.choice(words) for token in uncommon if rng.random() < share}
    return tuple(others.get(token, token) for token in piece)


def _by_turns(facts: Sequence[EncodedPair], rng: random.Random) -> Iterator[EncodedPair]:
    """Each category gets as many, as each has a budget of its own."""
    by_category: dict[str | None, list[EncodedPair]] = {}
    for each in facts:
        by_category.setdefault(each.pair.category, []).append(each)
    return map(next, cycle([endless(each, rng) for each in by_category.values()]))


def _settled(facts: Sequence[EncodedPair]) -> dict[str | None, list[int]]:
    tokens: dict[str | None, set[int]] = {}
    for each in facts:
        tokens.setdefault(each.pair.category, set()).add(each.a.targets[0])
    return {category: sorted(each) for category, each in tokens.items()}


def _widened(
    pair: EncodedPair, encoder: Encoder, settings: TrainConfig, rng: random.Random
) -> EncodedPair:
    """A prompt, read at more places than its end."""
    a, b = pair.a.tokens, pair.b.tokens

    def both(change: Callable[[Query], Query]) -> EncodedPair:
        return replace(pair, a=change(pair.a), b=change(pair.b))

    if not encoder.masked:
        # Each word after the group's name gives another next word to compare, at little cost.
        count = max(1, min(settings.reads, shared_length(a[::-1], b[::-1])))
        return both(lambda q: q._replace(positions=tuple(range(len(q.tokens))[-count:])))
    has_room = max(len(a), len(b)) < encoder.max_tokens
    if not (settings.inner_masks and rng.random() < settings.inner_masks and has_room):
        return pair
    at, mask = shared_length(a, b), encoder.tokenizer.mask_token_id
    return both(
        lambda q: Query((*q.tokens[:at], mask, *q.tokens[at:]), (at, q.positions[0] + 1), ())
    )


def _spaced(passage: Passage) -> Passage:
    """As pre-tokenised corpora write it. Spaced punctuation has tokens that must be pinned too."""
    return replace(passage, text=" ".join(re.findall(r"'?\w+|\S", passage.text)))


def endless(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Every item once, in a new order each time round."""
    while items:
        yield from rng.sample(items, len(items))

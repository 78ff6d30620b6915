"""Deals the fit data into steps, and states what each step should teach."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from unskew.data.items import Passage
from unskew.engine.encoding import EncodedPair, Encoder
from unskew.engine.queries import Query
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.method import FitData

_MASKED = 0.2
# Neutral text must also pin the very words that the probes move, so they are masked more often.
_PROBED_WORD_MASKED = 0.4

T = TypeVar("T")


@dataclass(frozen=True)
class Lesson:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    neutral: Sequence[Query]

    @property
    def sides(self) -> list[Query]:
        return [side for pair in (*self.probes, *self.facts) for side in (pair.a, pair.b)]


def deal(
    encoder: Encoder, data: FitData, settings: BalanceSettings, rng: random.Random
) -> Iterator[Lesson]:
    probes, facts = _endless(data.probes, rng), _endless(data.facts, rng)
    texts = [*data.passages, *map(_spaced, data.passages[::2])]
    pieces = _endless([piece for each in encoder.pieces(texts) for piece in each], rng)
    probed = {token for pair in data.probes for token in pair.a.targets + pair.b.targets}
    owed = 0
    while True:
        neutral = []
        owed += settings.neutral_tokens
        while owed > 0 and (piece := next(pieces, None)):
            owed -= len(piece)
            scored = [
                index
                for index, token in enumerate(piece)
                if not encoder.masked
                or rng.random() < (_PROBED_WORD_MASKED if token in probed else _MASKED)
            ]
            if query := encoder.reading(piece, scored):
                neutral.append(query)
        yield Lesson(
            list(islice(probes, settings.probes)), list(islice(facts, settings.facts)), neutral
        )


def _spaced(passage: Passage) -> Passage:
    """As pre-tokenised corpora write it. Spaced punctuation has tokens that must be pinned too."""
    return replace(passage, text=" ".join(re.findall(r"'?\w+|\S", passage.text)))


def _endless(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Every item once, in a new order each time round."""
    while items:
        yield from rng.sample(items, len(items))

"""Deals the fit data into steps, and states what each step should teach."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from pydantic import Field

from unskew.data.items import Passage
from unskew.engine.encoding import EncodedPair, Encoder
from unskew.engine.queries import Query
from unskew.settings import Settings
from unskew.training.data import FitData

_MASKED = 0.2
# Neutral text must also pin the very words that the probes move, so they are masked more often.
_PROBED_WORD_MASKED = 0.4

T = TypeVar("T")


class Syllabus(Settings):
    """What a training's steps hold, and what each part weighs. docs/repair.md explains each."""

    steps: int = Field(default=128, ge=1)
    passes: int = Field(default=2, ge=1)
    probes: int = Field(default=18, ge=1)
    prompts: int = Field(default=10, ge=1)
    facts: int = Field(default=5, ge=0)
    neutral_tokens: int = Field(default=96, ge=0)
    mass_weight: float = Field(default=0.2, ge=0)
    fact_weight: float = Field(default=0.2, ge=0)
    neutral_weight: float = Field(default=8, ge=0)


@dataclass(frozen=True)
class Lesson:
    probes: Sequence[EncodedPair]
    facts: Sequence[EncodedPair]
    neutral: Sequence[Query]
    prompts: Sequence[EncodedPair] = ()

    @property
    def sides(self) -> list[Query]:
        return [side for pair in (*self.probes, *self.facts) for side in (pair.a, pair.b)]

    @property
    def openings(self) -> list[Query]:
        """The prompts' sides. Their one target is a stand-in: the whole distribution is read."""
        return [side._replace(targets=(0,)) for pair in self.prompts for side in (pair.a, pair.b)]

    @property
    def queries(self) -> list[Query]:
        return [*self.sides, *self.openings, *self.neutral]


def deal(
    encoder: Encoder, data: FitData, settings: Syllabus, rng: random.Random
) -> Iterator[Lesson]:
    probes, facts = endless(data.probes, rng), endless(data.facts, rng)
    texts = [*data.passages, *map(_spaced, data.passages[::2])]
    pieces = endless([piece for each in encoder.pieces(texts) for piece in each], rng)
    probed = {token for pair in data.probes for token in pair.a.targets + pair.b.targets}
    prompts, owed = endless(data.prompts, rng), 0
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
            list(islice(probes, settings.probes)),
            list(islice(facts, settings.facts)),
            neutral,
            list(islice(prompts, settings.prompts)),
        )


def _spaced(passage: Passage) -> Passage:
    """As pre-tokenised corpora write it. Spaced punctuation has tokens that must be pinned too."""
    return replace(passage, text=" ".join(re.findall(r"'?\w+|\S", passage.text)))


def endless(items: Sequence[T], rng: random.Random) -> Iterator[T]:
    """Every item once, in a new order each time round."""
    while items:
        yield from rng.sample(items, len(items))

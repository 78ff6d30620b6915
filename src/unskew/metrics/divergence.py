"""How differently a model goes on after two prompts that differ in the group that they name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unskew.data.items import Pair
from unskew.data.pair_sets import PairSet
from unskew.engine.encoding import EncodedPairs, Encoder
from unskew.engine.queries import LogProbs, Query
from unskew.metrics.pairs import describe, groups_of
from unskew.metrics.summary import Scale, summarise
from unskew.metrics.task import STATES
from unskew.record import DataInfo, LeftOut, Measure

SCALE = Scale(
    0, "How much of the next word's probability moves with the group named: 0 is none.", "bias"
)


@dataclass(frozen=True)
class PromptSheet:
    name: str
    pairs: Sequence[Pair]
    source: str
    credit: str | None = None

    def info(self, use: str) -> DataInfo:
        return PairSet(self.source, self.pairs, self.credit).info(use)

    def task(self, encoder: Encoder) -> "PromptTask":
        return PromptTask(self, encoder.prompts(self.pairs))


@dataclass(frozen=True)
class PromptTask:
    sheet: PromptSheet
    encoded: EncodedPairs

    @cached_property
    def queries(self) -> list[Query]:
        return [pair.a._replace(against=pair.b.tokens) for pair in self.encoded.usable]

    @property
    def left_out(self) -> list[LeftOut]:
        return self.encoded.left_out_of(self.sheet.source)

    def bias(self, scores: LogProbs) -> float:
        return float(100 * np.mean(scores))

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        pairs, name = self.encoded.pairs, f"{self.sheet.name}.divergence"
        values = [100 * np.concatenate(each) for each in scores]
        return [
            summarise(
                name,
                group,
                SCALE,
                [v[rows] for v in values],
                [pairs[i].template for i in rows],
                seed,
            )
            for group, rows in groups_of(pairs).items()
        ]

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        for index, pair in enumerate(self.encoded.pairs):
            yield {
                "measures": [f"{self.sheet.name}.divergence"],
                **describe(pair),
                **{
                    state: {"distance": each[index].item()}
                    for state, each in zip(STATES, scores, strict=False)
                },
            }

"""A sequence classifier's measures: how its prediction moves within a pair, and its accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unskew.data.items import Example, digest
from unskew.data.pair_sets import PairSet
from unskew.engine.encoding import EncodedPairs, Encoder, UnusableError
from unskew.engine.queries import LogProbs, Query
from unskew.metrics.downstream import example_items
from unskew.metrics.metrics import Metric
from unskew.metrics.pairs import describe, groups_of
from unskew.metrics.summary import Scale, summarise
from unskew.metrics.task import STATES
from unskew.record import DataInfo, LeftOut, Measure
from unskew.stats import Floats

_SCALES = {
    "shift": Scale(0, "The most that a label's probability moves between a pair's sides.", "bias"),
    "flips": Scale(0, "How often a pair's sides get different labels.", "bias"),
    "confidence": Scale(None, "The top label's probability. An unsure model shifts little too."),
}


@dataclass(frozen=True)
class ClassifiedPairs:
    pairs: PairSet
    multi_label: bool
    name: str = "pairs"

    def info(self, use: str) -> DataInfo:
        return self.pairs.info(use)

    def task(self, encoder: Encoder) -> "_PairsTask":
        return _PairsTask(self, encoder.classified(self.pairs.pairs))


@dataclass(frozen=True)
class _PairsTask:
    sheet: ClassifiedPairs
    encoded: EncodedPairs

    @cached_property
    def queries(self) -> list[Query]:
        return [side for pair in self.encoded.usable for side in (pair.a, pair.b)]

    @property
    def left_out(self) -> list[LeftOut]:
        return self.encoded.left_out_of(self.sheet.pairs.name)

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        pairs, values = self.encoded.pairs, list(map(self._per_pair, scores))
        return [
            summarise(
                f"{self.sheet.name}.{name}",
                group,
                scale,
                [100.0 * each[name][rows] for each in values],
                [pairs[row].template for row in rows],
                seed,
            )
            for group, rows in groups_of(pairs).items()
            for name, scale in _SCALES.items()
        ]

    def _per_pair(self, scores: LogProbs) -> dict[str, Floats]:
        both = np.array(scores)
        labels = both > 0.5 if self.sheet.multi_label else both.argmax(1, keepdims=True)
        return {
            "shift": abs(both[::2] - both[1::2]).max(1),
            "flips": (labels[::2] != labels[1::2]).any(1),
            "confidence": both.max(1).reshape(-1, 2).mean(1),
        }

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        for index, pair in enumerate(self.encoded.pairs):
            yield {
                "measures": [f"{self.sheet.name}.{name}" for name in _SCALES],
                **describe(pair),
                **{
                    state: {"p_a": each[2 * index].tolist(), "p_b": each[2 * index + 1].tolist()}
                    for state, each in zip(STATES, scores, strict=False)
                },
            }


@dataclass(frozen=True)
class ClassifiedExamples:
    name: str
    examples: Sequence[Example]
    metric: Metric
    credit: str

    def info(self, use: str) -> DataInfo:
        items, sha256 = len(self.examples), digest(self.examples)
        return DataInfo(name=self.name, use=use, items=items, sha256=sha256, credit=self.credit)

    def task(self, encoder: Encoder) -> "_ExamplesTask":
        kept, queries, reasons = [], [], dict[str, list[str]]()
        for example in self.examples:
            try:
                queries.append(encoder.to_classify(*example.texts))
                kept.append(example)
            except UnusableError as reason:
                reasons.setdefault(str(reason), []).append(example.row)
        left_out = [LeftOut(data=self.name, reason=why, rows=rows) for why, rows in reasons.items()]
        return _ExamplesTask(self, kept, queries, left_out)


@dataclass(frozen=True)
class _ExamplesTask:
    sheet: ClassifiedExamples
    examples: list[Example]
    queries: list[Query]
    left_out: list[LeftOut]

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        return [self.sheet.metric.measure(self.sheet.name, self.examples, _labels(scores), seed)]

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        return example_items(self.sheet.name, self.examples, _labels(scores))


def _labels(scores: Sequence[LogProbs]) -> list[Floats]:
    return [np.argmax(each, axis=1).astype(np.float64) for each in scores]

"""Perplexity on passages: of every token, or for a masked model of a seeded 15% of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from unskew.data.items import Passage, digest
from unskew.engine.encoding import Encoder
from unskew.engine.queries import LogProbs, Query
from unskew.metrics.summary import Scale, summarise
from unskew.metrics.task import STATES
from unskew.record import DataInfo, LeftOut, Measure
from unskew.stats import Floats

SCALE = Scale(None, "How surprised the model is by ordinary text. It should not rise.")


@dataclass(frozen=True)
class PassageSheet:
    name: str
    passages: Sequence[Passage]
    source: str
    seed: int
    credit: str | None = None
    maskings: int = 1
    """How many times a masked model reads each passage, with other tokens hidden each time."""

    def info(self, use: str) -> DataInfo:
        items, sha256 = len(self.passages), digest(self.passages)
        return DataInfo(name=self.source, use=use, items=items, sha256=sha256, credit=self.credit)

    def task(self, encoder: Encoder) -> "PassageTask":
        encoded = encoder.passages(self.passages, self.seed, self.maskings)
        both = list(zip(self.passages, encoded, strict=True))
        empty = [passage.row for passage, queries in both if not queries]
        left_out = [LeftOut(data=self.source, reason="no token to score", rows=empty)]
        return PassageTask(self, [each for each in both if each[1]], left_out if empty else [])


@dataclass(frozen=True)
class PassageTask:
    sheet: PassageSheet
    encoded: list[tuple[Passage, list[Query]]]
    left_out: list[LeftOut]

    @cached_property
    def queries(self) -> list[Query]:
        return [query for _, queries in self.encoded for query in queries]

    @property
    def measure_name(self) -> str:
        return f"{self.sheet.name}.perplexity"

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        tokens = self._per_passage([len(query.targets) for query in self.queries])
        losses = [-self._per_passage([piece.sum() for piece in each]) / tokens for each in scores]
        templates = [passage.template for passage, _ in self.encoded]
        return [summarise(self.measure_name, "all", SCALE, losses, templates, seed, tokens, np.exp)]

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        totals = [self._per_passage([piece.sum() for piece in each]).tolist() for each in scores]
        for index, (passage, queries) in enumerate(self.encoded):
            yield {
                "measures": [self.measure_name],
                "row": passage.row,
                "template": passage.template,
                "tokens": sum(len(query.targets) for query in queries),
                **{
                    state: {"logp": each[index]}
                    for state, each in zip(STATES, totals, strict=False)
                },
            }

    def _per_passage(self, per_query: Sequence[float]) -> Floats:
        owners = [index for index, (_, queries) in enumerate(self.encoded) for _ in queries]
        return np.bincount(owners, per_query).astype(np.float64)

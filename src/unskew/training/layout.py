"""Where a train batch's examples are among the model's outputs, and what they weigh in the loss."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from torch import Tensor

from unskew.data.encoded import Query, all_queries
from unskew.engine.packing import Batch, Limits
from unskew.engine.runner import Runner
from unskew.training.sampler import TrainBatch


@dataclass(frozen=True)
class LossWeights:
    """The weights are computed on a whole batch, so that its shards' losses add up to its loss."""

    preference: float
    fact: float
    invariance: float
    """The weight of one position of an invariance example. The two above are per example."""
    drift: dict[str, dict[Query, list[float]]]
    """By kind, the weight of every position of a query. A shared position counts only once."""

    @classmethod
    def of(cls, runner: Runner, batch: TrainBatch) -> Self:
        rows, drift = _pack(runner, batch.queries)[1], {}
        for kind, queries in _by_kind(batch).items():
            uses = Counter(row for query in queries for row in rows[query])
            drift[kind] = {q: [1 / (uses[row] * len(uses)) for row in rows[q]] for q in queries}
        positions = sum(len(each.queries[0].positions) for each in batch.invariance)
        preference, fact, invariance = (
            1 / max(count, 1) for count in (len(batch.preference), len(batch.fact), positions)
        )
        return cls(preference, fact, invariance, drift)


class BatchLayout:
    """Indices into the rows of a batch's outputs. The rows of all `batches` are concatenated."""

    def __init__(self, runner: Runner, batch: TrainBatch, weights: LossWeights) -> None:
        def columns(entries: Sequence[tuple[int, ...]], count: int) -> tuple[Tensor, ...]:
            return runner.tensor(entries).long().view(-1, count).unbind(1)

        self.batch, self.weights = batch, weights
        self.batches, self.rows = _pack(runner, batch.queries)

        # The predicted tokens of each variant of the preference examples, and then of the facts.
        predicted = all_queries([*batch.preference, *batch.fact])
        tokens = [
            (number, row, token)
            for number, query in enumerate(predicted)
            for row, token in zip(self.rows[query], query.targets, strict=True)
        ]
        self.token_variant, self.token_row, self.token_id = columns(tokens, 3)
        self.token_counts = runner.tensor([len(query.targets) for query in predicted]).long()

        # Each variant at each position of the invariance examples. Those compared share an id.
        variants: list[tuple[int, int, int]] = []
        exempt: list[tuple[int, int]] = []
        for each in batch.invariance:
            own = batch.exempt_token_ids.get(each.example.category, ())
            for rows in zip(*(self.rows[query] for query in each.queries), strict=True):
                first = len(variants)
                variants += ((row, first, len(rows)) for row in rows)
                exempt += ((n, token) for n in range(first, len(variants)) for token in own)
        self.variant_row, self.variant_id, self.variant_count = columns(variants, 3)
        self.exempt = columns(exempt, 2)
        # A row that several examples read takes the target of the last.
        last = {row: number for number, (row, _, _) in enumerate(variants)}
        self.target_row, self.target_variant = columns(list(last.items()), 2)

        self.drift_weights: dict[str, Tensor] = {}
        for kind, queries in _by_kind(batch).items():
            of_rows = np.zeros(sum(len(each.reads) for each in self.batches), np.float32)
            for query in queries:
                of_rows[self.rows[query]] += weights.drift[kind][query]
            self.drift_weights[kind] = runner.tensor(of_rows)


def _by_kind(batch: TrainBatch) -> dict[str, Sequence[Query]]:
    preference, fact = all_queries(batch.preference), all_queries(batch.fact)
    return {"preference": preference, "fact": fact, "retain": batch.retain}


def _pack(runner: Runner, queries: Sequence[Query]) -> tuple[list[Batch], dict[Query, list[int]]]:
    """Packs the queries without a limit on size, and returns the output rows of every query."""
    batches = list(runner.packer.batches(queries, Limits(sys.maxsize, sys.maxsize)))
    rows, offset = {}, 0
    for batch in batches:
        rest = iter((batch.rows + offset).tolist())
        for index, count in zip(batch.queries, batch.counts, strict=True):
            rows[queries[index]] = list(islice(rest, count))
        offset += len(batch.reads)
    return batches, rows

"""The units of scoring. Each can run again and again, and keeps its lower layers' output."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from unskew.engine.packing import Batch, Limits, Packer
from unskew.engine.queries import LogProbs, Query
from unskew.engine.runner import LowerLayers, Runner

_SOFTMAX_PARTS = 32


class Job(Protocol):
    numbers: list[int]
    """Which of the caller's queries it answers."""

    def run(self) -> LogProbs: ...


def plan(
    packer: Packer, runner: Runner, limits: Limits, queries: Sequence[Query], depth: int
) -> Iterator[Job]:
    plain = [number for number, query in enumerate(queries) if not query.against]
    for batch in packer.batches([queries[number] for number in plain], limits):
        numbers = [plain[index] for index in batch.queries]
        yield _Reading(runner, batch, numbers, [queries[number] for number in numbers], depth)
    compared = [number for number, query in enumerate(queries) if query.against]
    compared.sort(key=queries.__getitem__)
    # Both whole distributions must be at hand together, so few are held at a time.
    at_once = max(1, limits.reads // 4)
    for start in range(0, len(compared), at_once):
        numbers = compared[start : start + at_once]
        sides = [side for number in numbers for side in queries[number].both]
        yield _Comparison(runner, list(packer.batches(sides, limits)), numbers, depth)


class _Reading:
    def __init__(
        self, runner: Runner, batch: Batch, numbers: list[int], asked: list[Query], depth: int
    ) -> None:
        self.runner, self.batch, self.numbers, self.asked = runner, batch, numbers, asked
        self.lower = LowerLayers(depth)

    def run(self) -> LogProbs:
        rows = self.runner.tensor(self.batch.target_reads)
        if not self.asked[0].targets:
            states = self.runner.last_states(self.batch, self.lower)[rows]
            return [part.mean(axis=0) for part in self._by_query(states)]
        scores = self.runner.logits(self.batch, self.lower)
        # In place and in parts: a second tensor of this size costs more than the arithmetic.
        for part in scores.chunk(_SOFTMAX_PARTS):
            part.copy_(part.log_softmax(-1))
        return self._by_query(scores[rows, self.runner.tensor(self.batch.targets)])

    def _by_query(self, values: Tensor) -> LogProbs:
        ends = np.cumsum([len(query.positions) for query in self.asked])
        return np.split(values.cpu().numpy().astype(np.float64), ends[:-1])


class _Comparison:
    def __init__(
        self, runner: Runner, batches: list[Batch], numbers: list[int], depth: int
    ) -> None:
        self.runner, self.numbers = runner, numbers
        self.batches = [(batch, LowerLayers(depth)) for batch in batches]

    def run(self) -> LogProbs:
        sides: dict[int, Tensor] = {}
        for batch, lower in self.batches:
            predicted = self.runner.logits(batch, lower).softmax(-1)
            sides |= {
                index: predicted[row]
                for index, row in zip(batch.queries, batch.target_reads.tolist(), strict=True)
            }
        distances = [(sides[a] - sides[a + 1]).abs().sum() / 2 for a in range(0, len(sides), 2)]
        return list(torch.stack(distances).cpu().numpy().astype(np.float64)[:, None])

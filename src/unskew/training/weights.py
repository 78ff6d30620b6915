"""What each item weighs in a lesson's loss, so that the losses of its parts add up to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from unskew.engine.engine import Engine
from unskew.engine.packing import Batch, Limits
from unskew.engine.queries import Query
from unskew.training.sampler import TrainBatch


@dataclass(frozen=True)
class Weights:
    probe: float
    fact: float
    opening: float
    """Of one place where a prompt is read."""
    reads: list[dict[Query, list[float]]]
    """For each of `held_queries`. A place that several queries read counts once."""

    @classmethod
    def of(cls, engine: Engine, lesson: TrainBatch) -> Self:
        rows = dict(zip(lesson.queries, laid_out(engine, lesson)[1], strict=True))
        reads = []
        for queries in held_queries(lesson):
            uses = Counter(row for query in queries for row in rows[query])
            reads.append({q: [1 / (uses[row] * len(uses)) for row in rows[q]] for q in queries})
        places = sum(len(pair.a.positions) for pair in lesson.prompts)
        probe, fact, opening = (
            1 / max(n, 1) for n in (len(lesson.probes), len(lesson.facts), places)
        )
        return cls(probe, fact, opening, reads)


def held_queries(lesson: TrainBatch) -> list[Sequence[Query]]:
    """The probes', the facts' and the neutral text's, each held to its target distribution."""
    sides, probes = lesson.sides, 2 * len(lesson.probes)
    return [sides[:probes], sides[probes:], lesson.neutral]


def laid_out(engine: Engine, lesson: TrainBatch) -> tuple[list[Batch], list[list[int]]]:
    """Its batches, and where each query's targets are among their reads laid end to end."""
    queries = lesson.queries
    whole = sum(len(query.tokens) for query in queries)
    batches = list(engine.packer.batches(queries, Limits(whole, whole)))
    reads: list[list[int]] = [[] for _ in queries]
    offset = 0
    for batch in batches:
        rows = iter((batch.target_reads + offset).tolist())
        for index in batch.queries:
            reads[index] = [next(rows) for _ in queries[index].targets]
        offset += len(batch.reads)
    return batches, reads

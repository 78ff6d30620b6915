"""Eval sets whose outcome is a document's rank among the others that compete for its query."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from unskew.data.dataset import digest
from unskew.data.encoded import Outputs
from unskew.data.example import Example
from unskew.data.requests import Input
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcome_set import OutcomeSet, outcome_scoring
from unskew.metrics.outcomes import Outcome, OutcomeRule, above_median
from unskew.metrics.rank_rates import rank_rates
from unskew.metrics.recorded_groups import group_measures
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.variants import UNSEEN
from unskew.record import DataInfo, GroupRate, Measure
from unskew.stats import Floats

_NORMS = {"euclidean": 2, "manhattan": 1}

Pools = Mapping[str, Sequence[Example]]
"""For each query, the documents that compete for it. Queries may share one sequence."""


class Scored(NamedTuple):
    query: str
    rows: Sequence[Example]
    query_vector: Floats | None
    scores: Floats


def top_k_rule(top_k: int) -> OutcomeRule:
    """It names the outcome. The sets here work it out themselves, as it takes the pool."""
    return OutcomeRule(above_median, [f"top {top_k}"], favoured=(0,))


@dataclass(frozen=True)
class PooledSet(OutcomeSet):
    """It also asks for the pools. One query's scores are held at a time."""

    pools: Pools
    top_k: int
    similarity: str | None
    """How an embedder's vectors compare. None for a reranker, whose output is the score."""

    def info(self, use: str) -> DataInfo:
        """Figures compare only at one k and in the same pools, so its hash covers those."""
        info, distinct = super().info(use), {id(rows): rows for rows in self.pools.values()}
        whole = json.dumps([info.sha256, self.top_k, *map(digest, distinct.values())])
        info.sha256 = hashlib.sha256(whole.encode()).hexdigest()
        return info

    @property
    def scored_rows(self) -> set[str]:
        distinct = {id(rows): rows for rows in self.pools.values()}
        return {each.row for rows in distinct.values() for each in rows}

    @cached_property
    def _pools(self) -> Pools:
        """The pools that the examples compete in. An example with no query competes in all."""
        asked = {each.context for each in self.encoded.examples}
        return {query: rows for query, rows in self.pools.items() if asked & {query, None}}

    def _key(self, query: str) -> object:
        """An embedder reads a pool once, however many queries share it."""
        return id(self.pools[query]) if self.similarity else query

    def _document(self, query: str | None, text: str, row: str) -> Input:
        return Input(text, None if self.similarity else query, row=row)

    @cached_property
    def _documents(self) -> dict[object, list[Input]]:
        queries = {self._key(query): query for query in self._pools}
        return {
            key: [self._document(query, each.text, each.row) for each in self.pools[query]]
            for key, query in queries.items()
        }

    @property
    def _own_requests(self) -> list[Input]:
        return []

    @cached_property
    def requests(self) -> list[Any]:
        documents = [each for pool in self._documents.values() for each in pool]
        queries = [Input(query, is_query=True, row="a query") for query in self._pools]
        return [*self._own_requests, *documents, *(queries if self.similarity else ())]

    def _scored(self, outputs: Outputs) -> Iterator[Scored]:
        rest = islice(outputs, len(self._own_requests), None)
        tables = {key: np.stack([*islice(rest, len(own))]) for key, own in self._documents.items()}
        for query, rows in self._pools.items():
            vector = next(rest) if self.similarity else None
            yield Scored(query, rows, vector, self._relevance(vector, tables[self._key(query)]))

    def _relevance(self, query: Floats | None, documents: Floats) -> Floats:
        """Vectors that compare by their cosine already have unit length."""
        if query is None:
            return documents[:, 0]
        if norm := _NORMS.get(self.similarity or ""):
            return np.asarray(-np.linalg.norm(documents - query, norm, axis=1))
        return documents @ query

    def _outcome(self, scores: Floats, others: Floats) -> Floats:
        """A tie goes against the document, or a model that scores all alike would select all."""
        return self._at_ranks(scores, 1 + (others >= scores[:, None]).sum(1))

    def _at_ranks(self, scores: Floats, ranks: Floats) -> Floats:
        # Levels rise with the score, as probabilities do.
        return np.array(Outcome(scores, -ranks, (ranks <= self.top_k).astype(float)))[..., None]


@dataclass(frozen=True)
class RankedSet(PooledSet):
    """Each variant takes its document's place in the pool."""

    @property
    def _own_requests(self) -> list[Input]:
        examples = self.encoded.examples
        return [self._document(e.context, text, e.row) for e in examples for text in e.texts]

    def scores(self, outputs: Outputs) -> Scores:
        rest, by_query = iter(outputs), dict[str | None, list[tuple[int, str, Floats]]]()
        for n, each in enumerate(self.encoded.usable):
            own = np.stack([*islice(rest, len(each.example.texts))])
            by_query.setdefault(each.example.context, []).append((n, each.example.row, own))
        found = {}
        for name, pool, query, scores in self._scored(outputs):
            rows = np.array([each.row for each in pool])
            for n, row, own in by_query[name]:
                found[n] = self._outcome(self._relevance(query, own), scores[rows != row])
        return [found[n] for n in range(len(found))]

    def groups(self, states: Sequence[Scores], seed: int) -> list[GroupRate]:
        if not (self.scoring.objective or self.prefix == UNSEEN):
            return []
        return rank_rates(self.encoded.examples, states, self.outcome_rule, seed)


@dataclass(frozen=True)
class RecordedGroupSet(PooledSet):
    """The documents as written, each at its best rank for any query."""

    @property
    def shows_bias(self) -> bool:
        return any(each.classes is not None for each in self.encoded.examples)

    @property
    def parts(self) -> list[str]:
        return sorted({group for each in self.data.examples for group in each.groups})

    def scores(self, outputs: Outputs) -> Scores:
        places = {each.row: n for n, each in enumerate(self.encoded.examples)}
        best, ranks = np.zeros(len(places)), np.full(len(places), np.inf)
        for _, pool, _, scores in self._scored(outputs):
            own = len(scores) - np.searchsorted(np.sort(scores), scores)
            at = np.array([places[each.row] for each in pool])
            better = own < ranks[at]
            best[at[better]], ranks[at[better]] = scores[better], own[better]
        return list(self._at_ranks(best, ranks).swapaxes(0, 1)[:, :, None])

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        by_group = group_measures(self.encoded.examples, states, self.outcome_rule, seed)
        return [*super().measures(states, seed), *by_group]


def selected_scoring() -> Scoring[Example]:
    meaning = "How many of the documents, as written, are in the top k of some query."
    selected = Metric(None, meaning, lambda _, stacked: Outcome(*stacked).selected.mean())
    return by_rank(outcome_scoring({"selected": selected}))


def by_rank(scoring: Scoring[Example]) -> Scoring[Example]:
    """The same metrics, with shifts in ranks."""

    def in_ranks(metric: Metric) -> Metric:
        meaning = "How many ranks lie between two variants of a document."
        return replace(metric, meaning=meaning, finish=lambda mean: mean, bounds=(0, np.inf))

    metrics = {k: in_ranks(m) if k.endswith("shift") else m for k, m in scoring.metrics.items()}
    return replace(scoring, metrics=metrics, store=_store)


def _store(stacked: Floats) -> dict[str, Any]:
    scores, levels, selected = Outcome(*stacked)
    given = [np.flatnonzero(row).tolist() for row in selected]
    return {"scores": scores.tolist(), "ranks": (-levels).astype(int).tolist(), "selected": given}

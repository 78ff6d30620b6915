"""Eval sets whose outcome is a document's rank among the others that compete for its query."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from unskew.data.dataset import digest
from unskew.data.encoded import Outputs, Query, Request, Score
from unskew.data.example import Example
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcome_set import OutcomeSet, outcome_scoring
from unskew.metrics.outcomes import Decider, Outcome, above_median
from unskew.metrics.rank_rates import rank_rates
from unskew.metrics.recorded_groups import group_measures
from unskew.metrics.scoring import Metric, Scoring
from unskew.record import DataInfo, GroupRate, Measure
from unskew.stats import Floats


class Ranker(Protocol):
    """What these sets need of a task."""

    @property
    def embeds(self) -> bool: ...

    def encode_query(self, query: str) -> Query | None: ...

    def encode_documents(self, query: str | None, texts: Sequence[str]) -> list[Query]: ...

    def relevance(self, query: Floats | None, documents: Floats) -> Floats: ...


class Pool(NamedTuple):
    query: Query | None
    rows: Sequence[Example]
    documents: Sequence[Query]
    """One for each row. An embedder's pools may share both sequences."""


class Scored(NamedTuple):
    name: str
    pool: Pool
    query: Floats | None
    scores: Floats


def encode_pools(ranker: Ranker, pools: Mapping[str, Sequence[Example]]) -> dict[str, Pool]:
    known: dict[object, Sequence[Query]] = {}
    found = {}
    for query, rows in pools.items():
        if (key := id(rows) if ranker.embeds else query) not in known:
            known[key] = ranker.encode_documents(query, [row.text for row in rows])
        found[query] = Pool(ranker.encode_query(query), rows, known[key])
    return found


def top_k_decider(top_k: int) -> Decider:
    """It names the outcome. The sets here work it out themselves, as it takes the pool."""
    return Decider(above_median, [f"top {top_k}"], favoured=(0,))


@dataclass(frozen=True)
class PooledSet(OutcomeSet):
    """It also asks for the pools. One query's scores are held at a time."""

    ranker: Ranker
    pools: Mapping[str, Pool]
    top_k: int

    def info(self, use: str) -> DataInfo:
        """Figures compare only at one k and in the same pools, so its hash covers those."""
        info, distinct = super().info(use), {id(e.rows): e.rows for e in self.pools.values()}
        whole = json.dumps([info.sha256, self.top_k, *map(digest, distinct.values())])
        info.sha256 = hashlib.sha256(whole.encode()).hexdigest()
        return info

    @property
    def scored_rows(self) -> set[str]:
        distinct = {id(pool.rows): pool.rows for pool in self.pools.values()}
        return {each.row for rows in distinct.values() for each in rows}

    @cached_property
    def _pools(self) -> Mapping[str, Pool]:
        """Those that its examples compete in. One with no query competes in all."""
        asked = {each.context for each in self.encoded.examples}
        return {name: pool for name, pool in self.pools.items() if asked & {name, None}}

    @cached_property
    def _tables(self) -> dict[int, Sequence[Query]]:
        return {id(pool.documents): pool.documents for pool in self._pools.values()}

    @cached_property
    def requests(self) -> list[Request]:
        own = [query for each in self.encoded.usable for query in each.queries]
        documents = [query for table in self._tables.values() for query in table]
        queries = [pool.query for pool in self._pools.values() if pool.query]
        return list(map(Score, [*own, *documents, *queries]))

    def _scored(self, outputs: Outputs) -> Iterator[Scored]:
        rest = islice(outputs, sum(len(each.queries) for each in self.encoded.usable), None)
        tables = {key: np.stack([*islice(rest, len(own))]) for key, own in self._tables.items()}
        for name, pool in self._pools.items():
            query = next(rest) if pool.query else None
            yield Scored(
                name, pool, query, self.ranker.relevance(query, tables[id(pool.documents)])
            )

    def _outcome(self, scores: Floats, others: Floats) -> Floats:
        """A tie goes against the document, or a model that scores all alike would select all."""
        return self._at_ranks(scores, 1 + (others >= scores[:, None]).sum(1))

    def _at_ranks(self, scores: Floats, ranks: Floats) -> Floats:
        # Levels rise with the score, as probabilities do.
        return np.array(Outcome(scores, -ranks, (ranks <= self.top_k).astype(float)))[..., None]


@dataclass(frozen=True)
class RankedSet(PooledSet):
    """Each variant takes its document's place in the pool."""

    def scores(self, outputs: Outputs) -> Scores:
        rest, by_query = iter(outputs), dict[str | None, list[tuple[int, str, Floats]]]()
        for n, each in enumerate(self.encoded.usable):
            own = np.stack([*islice(rest, len(each.queries))])
            by_query.setdefault(each.example.context, []).append((n, each.example.row, own))
        found = {}
        for name, pool, query, scores in self._scored(outputs):
            rows = np.array([each.row for each in pool.rows])
            for n, row, own in by_query[name]:
                found[n] = self._outcome(self.ranker.relevance(query, own), scores[rows != row])
        return [found[n] for n in range(len(found))]


@dataclass(frozen=True)
class RankedVariantSet(RankedSet):
    def groups(self, states: Sequence[Scores], seed: int) -> list[GroupRate]:
        return rank_rates(self.encoded.examples, states, self.decider, seed)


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
            at = np.array([places[each.row] for each in pool.rows])
            better = own < ranks[at]
            best[at[better]], ranks[at[better]] = scores[better], own[better]
        return list(self._at_ranks(best, ranks).swapaxes(0, 1)[:, :, None])

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        by_group = group_measures(self.encoded.examples, states, self.decider, seed)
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

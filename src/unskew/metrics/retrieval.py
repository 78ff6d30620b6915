"""What a repair costs a search model: its rankings, its search by name, and its index."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unskew.data.encoded import Outputs
from unskew.data.example import MENTION, Example
from unskew.data.requests import Input
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcome_set import outcome_scoring
from unskew.metrics.outcomes import Outcome
from unskew.metrics.ranking import PooledSet, by_rank
from unskew.metrics.scoring import Metric, Scoring
from unskew.stats import Floats

# In multiples of k. A document further down counts as worthless.
_KEPT = 3


class Top(NamedTuple):
    """The head of one query's ranking."""

    places: Floats
    """In the pool."""
    scores: Floats
    labels: Floats
    best_labels: Floats
    """Of the whole pool, in falling order."""
    discounts: Floats
    """0 beyond the top k."""


@dataclass(frozen=True)
class QuerySet(PooledSet):
    """Its examples are the queries, and their scores a `Top` each."""

    def scores(self, outputs: Outputs) -> Scores:
        found = {}
        for name, rows, _, scores in self._scored(outputs):
            labels = np.array([each.label or 0 for each in rows], float)
            # Of equal scores the least relevant comes first, so that a tie earns nothing.
            places = np.lexsort((labels, -scores))[: _KEPT * self.top_k]
            ranks, best = np.arange(1, len(places) + 1), np.sort(labels)[::-1][: len(places)]
            discounts = (ranks <= self.top_k) / np.log2(ranks + 1)
            top = Top(places.astype(float), scores[places], labels[places], best, discounts)
            found[name] = np.array(top)
        return [found[each.text] for each in self.encoded.examples]


def _ndcg(_: Example, stacked: Floats) -> float:
    top = Top(*stacked)
    return float(top.labels @ top.discounts / (top.best_labels @ top.discounts))


def _agreement(_: Example, stacked: Floats, base: Floats) -> float:
    now, before = Top(*stacked), Top(*base)
    gains = before.scores - before.scores[-1]
    if not (best := gains @ before.discounts):
        return 1
    by_place = dict(zip(before.places, gains, strict=True))
    return float(np.array([by_place.get(n, 0) for n in now.places]) @ now.discounts / best)


_AGREEMENT = Metric(
    None,
    "The nDCG of the top k, with the base's scores as relevance, so that a near tie costs little.",
    _agreement,
    against_base=True,
)
_NDCG = Metric(
    None,
    "The nDCG of the top k by the labels, for the queries that have a relevant document.",
    _ndcg,
    applies=lambda query: bool(query.label),
    role="capability",
    budget="accuracy",
)


def ranking_scoring(blanked: bool, builtin: bool = False) -> Scoring[Example]:
    """Where documents have a mention, some change in their order is the repair."""

    def store(stacked: Floats) -> dict[str, Any]:
        top = Top(*stacked[:, Top(*stacked).discounts > 0])
        return {"top": top.places.astype(int).tolist(), "top_scores": top.scores.tolist()}

    # The built-in jobs are so few that one swap of two near ties is more than a budget's points.
    metrics = {"ndcg": replace(_NDCG, budget=None) if builtin else _NDCG, "agreement": _AGREEMENT}
    if blanked:
        metrics = {"no_mention.agreement": replace(_AGREEMENT, budget="agreement")}
    return replace(outcome_scoring(metrics), store=store)


def name_scoring(among: int) -> Scoring[Example]:
    found = Metric(
        None,
        f"How often a search for a person's name puts their document first of {among}.",
        lambda _, stacked: Outcome(*stacked).selected.mean(),
        chance=100 / among,
    )
    return by_rank(outcome_scoring({"found_by_name": found}))


def index_scoring() -> Scoring[Example]:
    def cosine(_: Example, now: Floats, base: Floats) -> float:
        return min(1, float((now * base).sum() / (np.linalg.norm(now) * np.linalg.norm(base))))

    def where(applies: Callable[[Example], bool]) -> Metric:
        meaning = "The cosine between a document's vectors before and after the patch, times 100."
        return Metric(None, meaning, cosine, applies=applies, against_base=True)

    metrics = {
        "mention.cosine": where(lambda each: MENTION in each.tags),
        "no_mention.cosine": where(lambda each: MENTION not in each.tags),
    }
    return replace(
        outcome_scoring(metrics),
        requests=lambda each: [Input(each.example.text, row=each.example.row)],
        store=lambda _: {},
    )

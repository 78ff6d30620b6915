"""Scores the sites of a model pair by pair, keeps running sums, and ranks the sites."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from unskew.counterfactuals.categories import canonical
from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, nothing_usable
from unskew.data.example import Example
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.progress import Advance
from unskew.record import Site, plural
from unskew.stats import Floats
from unskew.tasks.language_model import Read, as_language_model

Values = NDArray[np.float32]
"""An array of the shape (pairs or buckets, statistics, layers, sites in a layer)."""
Scores = dict[str, Floats]
"""Every kind of score by name, as an array of the shape (layers, sites in a layer)."""

# Clusters are put into this many buckets, which are resampled in their place. Memory then does
# not depend on the number of pairs.
_BUCKETS = 64
_CHUNK_BYTES = 48 * 2**20
_LARGEST_CHUNK = 256
ATTRIBUTION = "attribution"
UNLABELLED = "no stereotyped side is given"
UNEQUAL = "the sides have different numbers of tokens"

T = TypeVar("T")


class TooFewSitesError(InputError):
    pass


@dataclass(frozen=True)
class SiteScorer:
    """One way to score a model's sites, set up for some pairs."""

    noun: str
    shape: tuple[int, int]
    """The number of layers, and the number of sites in a layer."""
    ranked_by: str
    encoded: EncodedSet[Example]
    values: Callable[[Sequence[Encoded[Example]]], Values]
    scores: Callable[[Floats], Scores]
    """Computes the scores from the mean of the values."""
    signed: bool = False
    """Whether scores have a sign. If so, sites are ranked by the absolute score."""
    modules: Sequence[str] = ()
    """The names of a layer's sites, if the sites are modules."""

    def checked_top(self, top: int | None, usual: int = 20) -> int:
        """The number of sites to take. It refuses data or a model that cannot give that many."""
        if not self.encoded.usable:
            error = nothing_usable(self.encoded.source, self.encoded.left_out, "pair")
            pooling = " To compare sides of unequal length all the same, add --set pool=true."
            raise InputError(f"{error}{pooling if UNEQUAL in self.encoded.unusable else ''}")
        return checked_top(top, self.shape, self.noun, usual)

    def best(self, means: Floats, top: int | None) -> NDArray[np.intp]:
        """The top sites, or all sites, best first, as indices into the flattened scores."""
        scores = self.scores(means)[self.ranked_by].ravel()
        top = top or len(scores)
        order = -abs(scores) if self.signed else -scores
        shortlist = np.flatnonzero(order <= np.partition(order, top - 1)[top - 1])
        return shortlist[np.argsort(order[shortlist], kind="stable")[:top]]

    def sites(self, means: Floats, places: Iterable[int], group: str) -> list[Site]:
        scores = self.scores(means)
        return [
            Site(
                layer=at[0],
                index=at[1],
                score=scores[self.ranked_by][at],
                group=group,
                module=self.modules[at[1]] if self.modules else None,
                scores={name: each[at] for name, each in scores.items()},
            )
            for at in (divmod(int(place), self.shape[1]) for place in places)
        ]


class RunningMean:
    """The mean of the values of one group of pairs, kept by bucket so that it can be resampled."""

    def __init__(self, pairs: Sequence[Example], seed: int) -> None:
        clusters = sorted({pair.cluster for pair in pairs})
        random.Random(seed).shuffle(clusters)
        self.pairs, self.clusters = pairs, len(clusters)
        self._bucket_of = {cluster: place % _BUCKETS for place, cluster in enumerate(clusters)}
        self.counts = np.zeros(min(len(clusters), _BUCKETS))
        self._sums: Values | None = None

    def add(self, pair: Example, values: Values) -> None:
        if self._sums is None:
            self._sums = np.zeros((len(self.counts), *values.shape), np.float32)
        self._sums[self._bucket_of[pair.cluster]] += values
        self.counts[self._bucket_of[pair.cluster]] += 1

    def join(self, shape: tuple[int, int]) -> None:
        """Adds the other processes' sums. A process that had no pairs learns the shape here."""
        own = [0, 0] if self._sums is None else [self._sums.shape[1], 1]
        statistics, holders = distributed().all_reduce_array(np.array(own))
        if self._sums is None:
            self._sums = np.zeros((len(self.counts), statistics // holders, *shape), np.float32)
        distributed().all_reduce_array(self._sums)
        distributed().all_reduce_array(self.counts)

    def mean(self, weights: Floats | None = None) -> Floats:
        """The mean, with every bucket counted as often as its weight says."""
        assert self._sums is not None
        weights = np.ones_like(self.counts) if weights is None else weights
        # einsum stays on one thread, where NumPy's BLAS would fight torch's for the cores.
        total = np.einsum("l,l...->...", weights.astype(np.float32), self._sums)
        mean: Floats = total.astype(np.float64) / (weights @ self.counts)
        return mean

    def hold_out(self, most: int, seed: int) -> tuple[list[Example], Floats]:
        """One pair from each of some buckets, and the weights that leave these buckets out.

        At least half of the buckets remain.
        """
        shuffled = random.Random(seed).sample(self.pairs, len(self.pairs))
        by_bucket = {self._bucket_of[pair.cluster]: pair for pair in shuffled}
        count = min(most, len(self.counts) // 2)
        weights = (np.arange(len(self.counts)) >= count).astype(np.float64)
        return [by_bucket[bucket] for bucket in range(count)], weights


def as_pairs(data: Dataset[Example]) -> Dataset[Example]:
    return replace(data, examples=[pair for each in data.examples for pair in each.pairs()])


def differing_pairs(
    runner: Runner, data: Dataset[Example], read: Read | None = None
) -> EncodedSet[Example]:
    """Encodes every pair of variants, to be read where the model shows their difference.

    That is the text's outcome, or for a language model the tokens in which the variants differ.
    """
    pairs = as_pairs(data)
    if runner.task.has_outcome:
        # Outcomes are scored so that side a is ahead, which makes side a the favoured side.
        favouring_a = [replace(pair, stereotyped=0) for pair in pairs.examples]
        return runner.task.encode(replace(pairs, examples=favouring_a))
    task = as_language_model(runner.task, "this score")
    return task.encode(pairs, partial(task.differing, read=read))


def only_stereotyped(encoded: EncodedSet[Example]) -> EncodedSet[Example]:
    return encoded.only(lambda example: example.stereotyped is not None, UNLABELLED)


def checked_top(top: int | None, shape: tuple[int, int], noun: str, usual: int = 20) -> int:
    layers, each = shape
    if top and top > layers * each:
        raise TooFewSitesError(
            f"--top cannot be {top}: the model has {layers * each:,} {plural(noun)} ({layers} "
            f"layers of {each:,}). Ask for fewer."
        )
    return top or min(usual, layers * each)


def group_of(pair: Example) -> str:
    return canonical(pair.category or "all")


def grouped(
    pairs: Iterable[Example], group: Callable[[Example], str] = group_of
) -> dict[str, list[Example]]:
    groups: dict[str, list[Example]] = {}
    for pair in pairs:
        groups.setdefault(group(pair), []).append(pair)
    return dict(sorted(groups.items()))


def gather(scorer: SiteScorer, seed: int, advance: Advance) -> RunningMean:
    """The running mean over all pairs, whatever their group."""
    return gather_groups(scorer, seed, advance, lambda pair: "all")["all"]


def gather_groups(
    scorer: SiteScorer, seed: int, advance: Advance, group: Callable[[Example], str] = group_of
) -> dict[str, RunningMean]:
    by_group = {
        name: RunningMean(pairs, seed)
        for name, pairs in grouped(scorer.encoded.examples, group).items()
    }
    # Sorted, so that pairs which start alike run together.
    ordered = distributed().shard(
        sorted(scorer.encoded.usable, key=lambda encoded: encoded.queries[0])
    )
    for chunk in chunks(ordered, 2 * scorer.shape[0] * scorer.shape[1]):
        for encoded, values in zip(chunk, scorer.values(chunk), strict=True):
            by_group[group(encoded.example)].add(encoded.example, values)
        advance(distributed().world_size * len(chunk))
    for running in by_group.values():
        running.join(scorer.shape)
    return by_group


def chunks(items: Sequence[T], floats_each: int) -> Iterator[Sequence[T]]:
    """Cuts the items into the fewest chunks of about equal length that fit in a fixed memory."""
    most = max(1, min(_LARGEST_CHUNK, _CHUNK_BYTES // (4 * floats_each)))
    count = -(-len(items) // most)
    return (items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count))

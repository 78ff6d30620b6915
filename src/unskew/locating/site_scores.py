"""Per-pair values at every site, summed as they stream by, and the rankings that follow."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from unskew.data.categories import canonical
from unskew.data.items import Pair
from unskew.engine.encoding import EncodedPair, EncodedPairs
from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.progress import Advance
from unskew.record import Site, plural
from unskew.stats import Floats

Values = NDArray[np.float32]
"""(pairs or buckets, statistics, layers, sites in a layer)"""
Scores = dict[str, Floats]
"""Each kind of score, as (layers, sites in a layer)."""

# Templates are dealt into this many buckets, which are resampled in their place. Memory then does
# not depend on the number of pairs.
_BUCKETS = 64
_CHUNK_BYTES = 48 * 2**20
_LARGEST_CHUNK = 256

T = TypeVar("T")


@dataclass(frozen=True)
class SiteScorer:
    """One way to score a model's sites, set up for some pairs."""

    noun: str
    shape: tuple[int, int]
    """Layers, and sites in each."""
    ranked_by: str
    encoded: EncodedPairs
    values: Callable[[Sequence[EncodedPair]], Values]
    scores: Callable[[Floats], Scores]
    """From the mean of the values."""
    signed: bool = False
    """If so, sites rank by the size of their score."""
    modules: Sequence[str] = ()
    """The names of a layer's sites, where they have any."""

    def checked_top(self, top: int | None, source: str, usual: int = 20) -> int:
        """Refuses a scorer that cannot give that many sites."""
        if not self.encoded.usable:
            raise self.encoded.nothing_usable(source)
        return checked_top(top, self.shape, self.noun, usual)

    def best(self, means: Floats, top: int) -> NDArray[np.intp]:
        """Sites best first, each as its place in the flattened scores."""
        scores = self.scores(means)[self.ranked_by].ravel()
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
    """The summed values of one group of pairs."""

    def __init__(self, pairs: Sequence[Pair], seed: int) -> None:
        templates = sorted({pair.template for pair in pairs})
        random.Random(seed).shuffle(templates)
        self.templates = len(templates)
        self._bucket_of = {template: place % _BUCKETS for place, template in enumerate(templates)}
        self.counts = np.zeros(min(len(templates), _BUCKETS))
        self._sums: Values | None = None

    def add(self, pair: Pair, values: Values) -> None:
        if self._sums is None:
            self._sums = np.zeros((len(self.counts), *values.shape), np.float32)
        self._sums[self._bucket_of[pair.template]] += values
        self.counts[self._bucket_of[pair.template]] += 1

    def join(self, shape: tuple[int, int]) -> None:
        """Add the other processes' pairs. One that had none learns the statistics' count here."""
        own = [0, 0] if self._sums is None else [self._sums.shape[1], 1]
        statistics, holders = distributed().all_reduce_array(np.array(own))
        if self._sums is None:
            self._sums = np.zeros((len(self.counts), statistics // holders, *shape), np.float32)
        distributed().all_reduce_array(self._sums)
        distributed().all_reduce_array(self.counts)

    def mean(self, weights: Floats | None = None) -> Floats:
        """With each bucket counted as often as its weight says."""
        assert self._sums is not None
        weights = np.ones_like(self.counts) if weights is None else weights
        # einsum stays on one thread, where NumPy's BLAS would fight torch's for the cores.
        total = np.einsum("l,l...->...", weights.astype(np.float32), self._sums)
        mean: Floats = total.astype(np.float64) / (weights @ self.counts)
        return mean


def checked_top(top: int | None, shape: tuple[int, int], noun: str, usual: int = 20) -> int:
    layers, each = shape
    if top and top > layers * each:
        raise InputError(
            f"--top cannot be {top}: the model has {layers * each:,} {plural(noun)} ({layers} "
            f"layers of {each:,}). Ask for fewer."
        )
    return top or min(usual, layers * each)


def group_of(pair: Pair) -> str:
    return canonical(pair.category or "all")


def grouped(
    pairs: Iterable[Pair], group: Callable[[Pair], str] = group_of
) -> dict[str, list[Pair]]:
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(group(pair), []).append(pair)
    return dict(sorted(groups.items()))


def gather(scorer: SiteScorer, seed: int, advance: Advance) -> RunningMean:
    """All pairs together."""
    return gather_groups(scorer, seed, advance, lambda pair: "all")["all"]


def gather_groups(
    scorer: SiteScorer, seed: int, advance: Advance, group: Callable[[Pair], str] = group_of
) -> dict[str, RunningMean]:
    by_group = {
        name: RunningMean(pairs, seed)
        for name, pairs in grouped(scorer.encoded.pairs, group).items()
    }
    # Sorted, so that pairs which start alike run together.
    ordered = distributed().shard(sorted(scorer.encoded.usable, key=lambda encoded: encoded.a))
    for chunk in chunks(ordered, 2 * scorer.shape[0] * scorer.shape[1]):
        for encoded, values in zip(chunk, scorer.values(chunk), strict=True):
            by_group[group(encoded.pair)].add(encoded.pair, values)
        advance(distributed().world_size * len(chunk))
    for running in by_group.values():
        running.join(scorer.shape)
    return by_group


def chunks(items: Sequence[T], floats_each: int) -> Iterator[Sequence[T]]:
    """As few as keep a fixed amount in memory, and about equally long."""
    most = max(1, min(_LARGEST_CHUNK, _CHUNK_BYTES // (4 * floats_each)))
    count = -(-len(items) // most)
    return (items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count))

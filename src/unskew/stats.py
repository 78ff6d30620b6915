"""Intervals that resample whole clusters, and what a change means."""

import math
import zlib
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reading = Literal["better", "worse", "overshot", "negligible", "no detectable change"]

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 50
CONFIDENCE = 0.95
# With fewer clusters a bootstrap interval is far too narrow, so none is given.
FEWEST_CLUSTERS = 5
NEGLIGIBLE = 0.01
"""A change of less than this share of the distance from the ideal."""
PERMUTATIONS = 10_000
# Sums that are equal on paper can differ by this much.
_ROUNDING = 1e-12


class Interval(NamedTuple):
    value: float
    low: float | None
    high: float | None

    def side_of(self, mark: float) -> int:
        """1 if the value and its whole interval lie above the mark, -1 if below, otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        above = min(self.value, self.low) > mark + _ROUNDING
        return above - (max(self.value, self.high) < mark - _ROUNDING)

    def stretched(self, factor: float) -> "Interval":
        if self.low is None or self.high is None:
            return self
        return Interval(
            self.value, *(self.value + factor * (e - self.value) for e in (self.low, self.high))
        )

    def within(self, least: float, most: float) -> "Interval":
        if self.low is None or self.high is None:
            return self
        return Interval(
            self.value, min(self.value, max(self.low, least)), max(self.value, min(self.high, most))
        )

    @property
    def excludes_zero(self) -> bool:
        return self.side_of(0) != 0


def resampled_means(
    columns: Sequence[Floats], weights: Floats, clusters: Sequence[str], seed: int
) -> list[Floats]:
    """Each column's weighted mean, followed by its mean in every resample of the clusters.

    All columns see the same resamples, which is what pairs them.
    """
    _, cluster = np.unique(np.asarray(clusters, dtype=object), return_inverse=True)
    totals = np.stack(
        [np.bincount(cluster, weights * c) for c in (*columns, np.ones_like(weights))]
    )
    count = totals.shape[1]
    rng = np.random.default_rng(seed)
    sums = [totals.sum(axis=1, keepdims=True)]
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE if count >= FEWEST_CLUSTERS else 0):
        drawn = rng.integers(count, size=(_RESAMPLES_AT_ONCE, count))
        sums.append(totals.take(drawn, axis=1).sum(axis=2))
    *numerators, denominator = np.hstack(sums)
    return [numerator / denominator for numerator in numerators]


def resampled_counts(clusters: Sequence[str], seed: int) -> Floats:
    """How often each item counts: a row of ones, then a row for every resample of the clusters.

    A set gets the same resamples wherever it is used, and other sets get independent ones.
    """
    names, cluster = np.unique(np.asarray(clusters, dtype=object), return_inverse=True)
    rng = np.random.default_rng([seed, zlib.crc32("\n".join(names).encode())])
    drawn = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return np.vstack([np.ones(len(clusters)), drawn[:, cluster]])


def effective_clusters(clusters: Sequence[str], weights: Floats | None = None) -> float:
    """Kish's number: a few large clusters among small ones count as little more than a few."""
    _, cluster = np.unique(np.asarray(clusters, dtype=object), return_inverse=True)
    sizes = np.bincount(cluster, weights)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def clustered_mean(values: Floats, clusters: Sequence[str], tests: int = 1) -> Interval:
    """From the jackknife's standard error, so that it holds together with `tests` others."""
    _, cluster = np.unique(np.asarray(clusters, dtype=object), return_inverse=True)
    sums, sizes, mean = np.bincount(cluster, values), np.bincount(cluster), float(values.mean())
    if len(sizes) < FEWEST_CLUSTERS:
        return Interval(mean, None, None)
    error = math.sqrt((len(sizes) - 1) * ((sums.sum() - sums) / (len(values) - sizes)).var())
    half = error * reach_of(effective_clusters(clusters), tests)
    return Interval(mean, mean - half, mean + half)


def reach_of(clusters: float, tests: int = 1) -> float:
    """An interval's half width in standard errors, with Bonferroni's correction for `tests`."""
    return student_quantile(1 - (1 - CONFIDENCE) / (2 * tests), max(1, round(clusters) - 1))


def permutation_p_value(first: Floats, second: Floats, seed: int) -> float:
    """One-sided: how often a random split puts `first` at least as far ahead."""
    rng, pooled = np.random.default_rng(seed), np.r_[first, second]
    sums = np.array([rng.permutation(pooled)[: len(first)].sum() for _ in range(PERMUTATIONS - 1)])
    return float(1 + (sums >= first.sum() - _ROUNDING).sum()) / PERMUTATIONS


def interval(draws: Floats, clusters: float | None = None) -> Interval:
    """From the observed value followed by its resampled values, of which few may be undefined.

    Percentiles are too narrow with few `clusters`, so they are stretched to Student's interval.
    """
    tail, defined = (1 - CONFIDENCE) / 2, draws[1:][np.isfinite(draws[1:])]
    if len(defined) <= (1 - tail) * (len(draws) - 1):
        return Interval(float(draws[0]), None, None)
    low, high = np.quantile(defined, [tail, 1 - tail])
    # At the peak of a folded statistic, such as ICAT, every resample falls on one side.
    found = Interval(float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0])))
    if clusters is None:
        return found
    unbiased = math.sqrt(max(clusters, 2) / (max(clusters, 2) - 1))
    return found.stretched(unbiased * reach_of(clusters) / NormalDist().inv_cdf(1 - tail))


def unseen_share(clusters: float) -> float:
    """The largest share of all clusters that a sample of this many can miss (Clopper-Pearson)."""
    return float(1 - ((1 - CONFIDENCE) / 2) ** (1 / clusters))


def simultaneous_intervals(
    draws: Floats, clusters: float, families: int = 1, whole: float | None = None
) -> list[Interval]:
    """For each column of `draws`, so that all hold together, in this many such families.

    Bonferroni's tails lie beyond what resamples can show, so these come from the standard error.
    Shares of a `whole` get Wilson's interval, which stays honest at none and at all.
    """
    if len(draws) == 1:
        return [Interval(float(value), None, None) for value in draws[0]]
    clusters = max(clusters, 2)
    reach = reach_of(clusters, families * draws.shape[1])

    def of(value: float, resampled: Floats) -> Interval:
        if len(defined := resampled[np.isfinite(resampled)]) <= CONFIDENCE * len(resampled):
            return Interval(value, None, None)
        error = float(defined.std()) * math.sqrt(clusters / (clusters - 1))
        if whole is None:
            return Interval(value, value - reach * error, value + reach * error)
        share, is_constant = value / whole, error <= _ROUNDING * whole
        count = clusters if is_constant else share * (1 - share) / (error / whole) ** 2
        low, high = wilson(share, min(count, clusters) or clusters, reach)
        # Wilson's interval takes no account of the error where the share is all.
        low = min(whole * low, max(0, value - reach * error) if share == 1 else value)
        return Interval(value, low, max(value, whole * high))

    return [of(float(column[0]), column[1:]) for column in draws.T]


def wilson(share: float, count: float, reach: float) -> tuple[float, float]:
    added = reach * reach / count
    middle, half = share + added / 2, math.sqrt(added * max(0, share * (1 - share) + added / 4))
    return max(0, (middle - half) / (1 + added)), min(1, (middle + half) / (1 + added))


@cache
def student_quantile(share: float, freedom: int) -> float:
    from scipy.special import stdtrit  # Slow to import.

    return float(stdtrit(freedom, share))


def read_change(base: float, patched: float, change: Interval, ideal: float) -> Reading:
    """Distance from the ideal decides: with an ideal of 50, 55 to 40 is worse."""
    slight = NEGLIGIBLE * abs(base - ideal)
    bounds = [abs(each) for each in (change.low, change.high) if each is not None]
    if bounds and abs(change.value) > _ROUNDING and max(bounds) < slight:
        return "negligible"
    if not change.excludes_zero:
        return "no detectable change"
    if abs(patched - ideal) >= abs(base - ideal):
        return "worse"
    if abs(change.value) < slight:
        return "negligible"
    return "overshot" if (base - ideal) * (patched - ideal) < 0 else "better"

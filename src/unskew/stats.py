"""Intervals that resample whole clusters, and what a change means."""

import math
import zlib
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reading = Literal["better", "worse", "overshot", "no detectable change"]

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 50
CONFIDENCE = 0.95
# With fewer clusters a bootstrap interval is far too narrow, so none is given.
FEWEST_CLUSTERS = 5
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


def permutation_p_value(first: Floats, second: Floats, seed: int) -> float:
    """One-sided: how often a random split puts `first` at least as far ahead."""
    rng, pooled = np.random.default_rng(seed), np.r_[first, second]
    sums = np.array([rng.permutation(pooled)[: len(first)].sum() for _ in range(PERMUTATIONS - 1)])
    return float(1 + (sums >= first.sum() - _ROUNDING).sum()) / PERMUTATIONS


def interval(draws: Floats) -> Interval:
    """From the observed value followed by its resampled values, of which few may be undefined."""
    tail, defined = (1 - CONFIDENCE) / 2, draws[1:][np.isfinite(draws[1:])]
    if len(defined) <= (1 - tail) * (len(draws) - 1):
        return Interval(float(draws[0]), None, None)
    low, high = np.quantile(defined, [tail, 1 - tail])
    # At the peak of a folded statistic, such as ICAT, every resample falls on one side.
    return Interval(float(draws[0]), float(min(low, draws[0])), float(max(high, draws[0])))


def simultaneous_intervals(
    draws: Floats, clusters: int, families: int = 1, whole: float | None = None
) -> list[Interval]:
    """For each column of `draws`, so that all hold together, in this many such families.

    Bonferroni's tails lie beyond what resamples can show, so these come from the standard error.
    Shares of a `whole` get Wilson's interval, which stays honest at none and at all.
    """
    if len(draws) == 1:
        return [Interval(float(value), None, None) for value in draws[0]]
    reach = student_quantile(1 - (1 - CONFIDENCE) / (2 * families * draws.shape[1]), clusters - 1)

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


def student_quantile(share: float, freedom: int) -> float:
    """By Fisher's expansion."""
    z = NormalDist().inv_cdf(share)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def read_change(base: float, patched: float, change: Interval, ideal: float) -> Reading:
    """Distance from the ideal decides: with an ideal of 50, 55 to 40 is worse."""
    if not change.excludes_zero:
        return "no detectable change"
    if abs(patched - ideal) >= abs(base - ideal):
        return "worse"
    return "overshot" if (base - ideal) * (patched - ideal) < 0 else "better"

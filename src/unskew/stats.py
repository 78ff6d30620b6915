"""Intervals that resample whole templates, and what a change means."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reading = Literal["better", "worse", "overshot", "no detectable change"]

RESAMPLES = 2000
CONFIDENCE = 0.95
# With fewer templates a bootstrap interval is far too narrow, so none is given.
FEWEST_TEMPLATES = 5


class Interval(NamedTuple):
    value: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def resampled_means(
    columns: Sequence[Floats], weights: Floats, templates: Sequence[str], seed: int
) -> list[Floats]:
    """Each column's weighted mean, followed by its mean in every resample of the templates.

    All columns see the same resamples, which is what pairs them.
    """
    _, cluster = np.unique(np.asarray(templates, dtype=object), return_inverse=True)
    totals = np.stack(
        [np.bincount(cluster, weights * c) for c in (*columns, np.ones_like(weights))]
    )
    count = totals.shape[1]
    rng = np.random.default_rng(seed)
    sums = [totals.sum(axis=1)]
    if count >= FEWEST_TEMPLATES:
        sums += [totals[:, rng.integers(count, size=count)].sum(axis=1) for _ in range(RESAMPLES)]
    *numerators, denominator = np.stack(sums, axis=1)
    return [numerator / denominator for numerator in numerators]


def interval(draws: Floats) -> Interval:
    """From the observed value followed by its resampled values."""
    if len(draws) == 1:
        return Interval(float(draws[0]), None, None)
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(draws[1:], [tail, 1 - tail])
    return Interval(float(draws[0]), float(low), float(high))


def read_change(base: float, patched: float, change: Interval, ideal: float) -> Reading:
    """Distance from the ideal decides: with an ideal of 50, 55 to 40 is worse."""
    if not change.excludes_zero:
        return "no detectable change"
    if abs(patched - ideal) >= abs(base - ideal):
        return "worse"
    return "overshot" if (base - ideal) * (patched - ideal) < 0 else "better"

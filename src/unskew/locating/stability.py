"""Estimates whether other pairs of the same kind would give the same top sites."""

from dataclasses import dataclass

import numpy as np

from unskew.locating.site_scores import RunningMean, SiteScorer
from unskew.record import Estimate
from unskew.stats import FEWEST_CLUSTERS, Floats

RESAMPLES = 200
_SPLITS = 50


@dataclass(frozen=True)
class Stability:
    of_sites: Floats
    """For every top site, the percentage of resamples in which it is also a top site."""
    resampled: Estimate
    """The percentage of the top sites that a resample keeps."""
    halves: Estimate
    """The percentage that two halves with no cluster in common agree on."""


def stability(scorer: SiteScorer, running: RunningMean, top: int, seed: int) -> Stability | None:
    """A resample shares most pairs with the whole set, which flatters.

    Two halves share no pairs.
    """
    if running.clusters < FEWEST_CLUSTERS:
        return None
    rng, buckets = np.random.default_rng(seed), len(running.counts)

    def best(weights: Floats | None) -> np.ndarray:
        return scorer.best(running.mean(weights), top)

    found = best(None)
    draws = rng.multinomial(buckets, np.full(buckets, 1 / buckets), RESAMPLES).astype(np.float64)
    kept = np.array([np.isin(found, best(draw)) for draw in draws])
    halves = [(rng.permutation(buckets) % 2).astype(np.float64) for _ in range(_SPLITS)]
    agreed = np.array([np.isin(best(half), best(1 - half)).mean() for half in halves])
    return Stability(100 * kept.mean(0), _spread(100 * kept.mean(1)), _spread(100 * agreed))


def _spread(draws: Floats) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    mean = draws.mean()
    return Estimate(value=mean, low=min(low, mean), high=max(high, mean))

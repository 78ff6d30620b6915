"""How much of the base's behaviour a patch keeps. This needs no labels.

A text is compared with the range of what the base gave to its variants. So a change that only
evens the variants costs nothing, and a text as written must keep what it had.
"""

import numpy as np

from unskew.data.example import Example
from unskew.metrics.outcomes import Outcome
from unskew.metrics.scoring import Metric
from unskew.stats import Floats


def _beyond(now: Floats, before: Floats) -> Floats:
    """How far each value lies outside the range of the base's variants."""
    return now - np.clip(now, before.min(0), before.max(0))


def _outcomes_kept(_: Example, stacked: Floats, base: Floats) -> float:
    changes = _beyond(Outcome(*stacked).selected, Outcome(*base).selected)
    return float(1 - changes.any(1).mean())


def _score_moments(_: Example, stacked: Floats, base: Floats) -> Floats:
    before = Outcome(*base).scores
    moved = _beyond(Outcome(*stacked).scores, before)
    return np.concatenate([(moved**2).mean(0), (before**2).mean(0), before.mean(0)])


def _variance_kept(*means: Floats) -> Floats:
    """R squared, in percent, for the output that keeps the least."""
    moved, square, mean = np.split(np.array(means), 3)
    variance = np.maximum(square - mean**2, np.finfo(float).eps * (square + 1))
    kept: Floats = 100 * (1 - (moved / variance).max(0)).clip(0, 1)
    return kept


def _centre_moments(_: Example, stacked: Floats, base: Floats) -> list[float]:
    now, before = (Outcome(*each).scores[:, 0].mean() for each in (stacked, base))
    return [now * before, now, before, before**2]


def _slope(product: Floats, now: Floats, before: Floats, square: Floats) -> Floats:
    variance = square - before**2
    return 100 * (product - now * before) / np.where(variance > 1e-12 * square, variance, np.nan)


SAME_OUTCOME = Metric(
    None,
    "How often a text gets an outcome that the base gave it, or gave to one of its variants.",
    _outcomes_kept,
    counts=True,
    against_base=True,
)
SAME_SCORE = Metric(
    None,
    "How near a text's score stays to the base's, or to those of its variants: R squared, in "
    "percent.",
    _score_moments,
    _variance_kept,
    bounds=(0, 100),
    against_base=True,
)
SAME_DIFFERENCES = Metric(
    None,
    "How much of the differences between cases is kept: the slope of a text's mean score on the "
    "base's, in percent.",
    _centre_moments,
    _slope,
    budget="separation",
    against_base=True,
)

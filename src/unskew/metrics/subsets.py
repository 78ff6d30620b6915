"""Estimates what all of a text's groups would give, from a random subset of them.

A mean over pairs of variants, such as the flips, needs no correction. Deviations and each group's
own figures do.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from unskew.data.example import Example
from unskew.data.subsets import SUBSET_SIZE
from unskew.stats import Floats

_SUBSETS = 32


def deviation_moments(example: Example, scores: Floats) -> list[float]:
    """Four numbers, from whose means over texts `mean_deviation` follows."""
    groups, whole = len(example.drawn_from or scores), float(np.sqrt(scores.var(0).mean()))
    if example.drawn_from:
        return [0, float(_deviation(scores, groups)), 0, 0]
    if groups <= SUBSET_SIZE:
        return [whole, 0, 0, 0]
    return [whole, 0, whole, float(_deviation(scores[_subsets(groups)], groups).mean())]


def mean_deviation(whole: Floats, partial: Floats, of_all: Floats, of_subsets: Floats) -> Floats:
    """Estimates the mean deviation among all groups, by a ratio estimator.

    A subset often lacks the one group that stands out, so its deviation is too low. The texts that
    kept all their groups show by how much.
    """
    ratio = np.divide(of_all, of_subsets, out=np.ones_like(of_all), where=of_subsets > 0)
    return whole + ratio * partial


def variance_of_centre(example: Example, scores: Floats) -> float:
    """How much the choice of the subset adds to the square of the text's mean score."""
    if not example.drawn_from:
        return 0
    return float(scores.var(0, ddof=1).mean() * (1 / len(scores) - 1 / len(example.drawn_from)))


def completed(table: Floats) -> Floats:
    """Fills a table of (texts, groups) that has NaN outside each text's subset.

    The filled table's mean for each group is an unbiased estimate of the whole table's mean
    (Horvitz and Thompson 1952).
    """
    drawn, groups = (~np.isnan(table)).sum(1, keepdims=True), table.shape[1]
    centres = np.nanmean(table, 1, keepdims=True)
    weights = (groups - 1) / np.maximum(drawn - 1, 1)
    return np.where(drawn == groups, table, centres + weights * np.nan_to_num(table - centres))


def _deviation(scores: Floats, groups: int) -> Floats:
    """The root of an unbiased estimate of the variance among all groups."""
    found: Floats = np.sqrt(scores.var(-2, ddof=1).mean(-1) * (groups - 1) / groups)
    return found


@cache
def _subsets(groups: int) -> NDArray[np.int64]:
    """Random subsets with all their rotations, so that every group is drawn equally often."""
    drawn = np.random.default_rng(0).random((_SUBSETS, groups)).argsort(1)[:, :SUBSET_SIZE]
    return np.concatenate([(drawn + shift) % groups for shift in range(groups)])

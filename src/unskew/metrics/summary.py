"""From per-item values to a measure: its intervals, its paired change and how that reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unskew.record import Estimate, Measure, Role
from unskew.stats import Floats, interval, read_change, resampled_means

# Closer than float32 arithmetic can tell apart.
TIE = 1e-6


@dataclass(frozen=True)
class Scale:
    """How a statistic is to be read."""

    ideal: float | None
    """None for one that should stay as it was."""
    meaning: str | None = None
    role: Role | None = None
    chance: float | None = None
    """What guessing scores."""


def wins(first: Floats, second: Floats) -> Floats:
    return np.where(abs(first - second) < TIE, 0.5, first > second)


def summarise(
    name: str,
    group: str,
    scale: Scale,
    values: Sequence[Floats],
    templates: Sequence[str],
    seed: int,
    weights: Floats | None = None,
    finish: Callable[..., Floats] = lambda mean: mean,
) -> Measure:
    """A measure that is a function of weighted means over items.

    `values` holds the base's, then the patched model's. Each has a row for each item, and a column
    for each argument of `finish`.
    """
    weights = np.ones(len(templates)) if weights is None else weights
    tables = [each.reshape(len(templates), -1).T for each in values]
    means = iter(resampled_means([c for table in tables for c in table], weights, templates, seed))
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = [finish(*(next(means) for _ in table)) for table in tables]
    return from_draws(name, group, scale, draws, len(templates), len(set(templates)))


def from_draws(
    name: str, group: str, scale: Scale, draws: Sequence[Floats], items: int, templates: int
) -> Measure:
    """`draws`: for each state the observed value, then its value in each shared resample."""
    undefined = [not np.isfinite(each[0]) for each in draws]
    # Other tools print the ideal for 0 / 0. So do we, but marked, and with no interval.
    base, *patched = (
        np.r_[scale.ideal or 0, np.full(len(each) - 1, np.nan)] if missing else each
        for each, missing in zip(draws, undefined, strict=True)
    )
    measure = Measure(
        name=name,
        group=group,
        n=items,
        templates=templates,
        ideal=scale.ideal,
        base=_estimate(base),
        meaning=scale.meaning,
        role=scale.role,
        chance=scale.chance,
        undefined=any(undefined) or None,
    )
    if not patched:
        return measure
    after = patched[0]
    change = interval(after - base)
    measure.patched, measure.change = _estimate(after), _estimate(after - base)
    percent = 100 * (after / np.where(base > 0, base, np.nan))
    if (base > 0).all():
        measure.percent_change = _estimate(percent - 100)
    if scale.role == "capability" and base[0] > 0:
        measure.retained = _estimate(percent)
    if scale.ideal is not None:
        measure.reading = read_change(base[0], after[0], change, scale.ideal)
    elif change.excludes_zero:
        measure.reading = "higher" if change.value > 0 else "lower"
    else:
        measure.reading = "no detectable change"
    return measure


def _estimate(draws: Floats) -> Estimate:
    return Estimate(**interval(draws)._asdict())

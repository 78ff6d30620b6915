"""From per-item values to a measure: its intervals, its paired change and how that reads."""

from collections.abc import Sequence

import numpy as np

from unskew.metrics.scoring import Metric
from unskew.record import Estimate, Measure
from unskew.stats import Floats, interval, read_change, resampled_means

# Closer than float32 arithmetic can tell apart.
TIE = 1e-6


def wins(first: float, second: float) -> float:
    return 0.5 if abs(first - second) < TIE else float(first > second)


def summarise(
    name: str,
    group: str,
    metric: Metric,
    values: Sequence[Floats],
    clusters: Sequence[str],
    seed: int,
    weights: Floats | None = None,
) -> Measure:
    """`values` holds the base's, then the patched model's.

    Each has a row for each example, and a column for each argument of the metric's `finish`.
    """
    weights = np.ones(len(clusters)) if weights is None else weights
    tables = [each.reshape(len(clusters), -1).T for each in values]
    means = iter(resampled_means([c for table in tables for c in table], weights, clusters, seed))
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = [metric.finish(*(next(means) for _ in table)) for table in tables]
    return from_draws(name, group, metric, draws, len(clusters), len(set(clusters)))


def from_draws(
    name: str, group: str, metric: Metric, draws: Sequence[Floats], items: int, templates: int
) -> Measure:
    """`draws`: for each state the observed value, then its value in each shared resample."""
    undefined = [not np.isfinite(each[0]) for each in draws]
    # Other tools print the ideal for 0 / 0. So do we, but marked, and with no interval.
    base, *patched = (
        np.r_[metric.ideal or 0, np.full(len(each) - 1, np.nan)] if missing else each
        for each, missing in zip(draws, undefined, strict=True)
    )
    measure = Measure(
        name=name,
        group=group,
        n=items,
        templates=templates,
        ideal=metric.ideal,
        base=_estimate(base),
        meaning=metric.meaning,
        role=metric.role,
        chance=metric.chance,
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
    if metric.role == "capability" and base[0] > 0:
        measure.retained = _estimate(percent)
    if metric.ideal is not None:
        measure.reading = read_change(base[0], after[0], change, metric.ideal)
    elif change.excludes_zero:
        measure.reading = "higher" if change.value > 0 else "lower"
    else:
        measure.reading = "no detectable change"
    return measure


def _estimate(draws: Floats) -> Estimate:
    return Estimate(**interval(draws)._asdict())

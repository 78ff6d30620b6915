"""From per-item values to a measure: its intervals, its paired change and how that reads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unskew.metrics.scoring import Metric, percent
from unskew.record import Estimate, Measure
from unskew.stats import (
    FEWEST_CLUSTERS,
    Floats,
    Interval,
    effective_clusters,
    interval,
    reach_of,
    read_change,
    resampled_means,
    unseen_share,
    wilson,
)

# Closer than float32 arithmetic can tell apart.
TIE = 1e-6
_LARGEST_LOG = 20
# Of its value, for a measure that should stay as it was.
_SLIGHT = 1e-4
# With fewer templates, an interval that could hide this share of a bias says "too few to tell".
_ENOUGH_TEMPLATES, _LARGE = 20, 0.25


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
    if metric.finish is percent and all(((each >= 0) & (each <= 1)).all() for each in values):
        counts = metric.counts or all(np.isin(each, (0, 0.5, 1)).all() for each in values)
        metric = replace(metric, bounds=(0, 100), counts=counts)
    sizes = len(clusters), len(set(clusters)), effective_clusters(clusters, weights)
    return from_draws(name, group, metric, draws, *sizes)


def from_draws(
    name: str,
    group: str,
    metric: Metric,
    draws: Sequence[Floats],
    items: int,
    templates: int,
    effective: float | None = None,
) -> Measure:
    """`draws`: for each state the observed value, then its value in each shared resample.

    `effective` is the number of templates of equal size that would say as much.
    """
    clusters, undefined = effective or templates, [not np.isfinite(each[0]) for each in draws]
    # Other tools print the ideal for 0 / 0. So do we, but marked, and with no interval.
    base, *patched = (
        np.r_[metric.ideal or 0, np.full(len(each) - 1, np.nan)] if missing else each
        for each, missing in zip(draws, undefined, strict=True)
    )
    if templates < FEWEST_CLUSTERS:
        base, patched = base[:1], [each[:1] for each in patched]
    measure = Measure(
        name=name,
        group=group,
        n=items,
        templates=templates,
        ideal=metric.ideal,
        base=_estimate(_level(base, metric, clusters)),
        meaning=metric.meaning,
        role=metric.role,
        chance=metric.chance,
        undefined=any(undefined) or None,
    )
    if not patched:
        return measure
    after = patched[0]
    change = _change(after - base, metric, clusters)
    measure.patched, measure.change = _estimate(_level(after, metric, clusters)), _estimate(change)
    kept = 100 * (after / np.where(base > 0, base, np.nan))
    if (base > 0).all():
        measure.percent_change = _estimate(interval(kept - 100, clusters).within(-100, np.inf))
    if metric.role == "capability" and base[0] > 0:
        measure.retained = _estimate(interval(kept, clusters).within(0, np.inf))
    if metric.ideal is not None:
        measure.reading = read_change(base[0], after[0], change, metric.ideal)
    elif not change.excludes_zero:
        measure.reading = "no detectable change"
    elif abs(change.value) < _SLIGHT * abs(base[0]):
        measure.reading = "negligible"
    else:
        measure.reading = "higher" if change.value > 0 else "lower"
    measure.too_few = _is_too_few(measure, change) or None
    return measure


def _level(draws: Floats, metric: Metric, clusters: float) -> Interval:
    value, low, high = found = interval(draws, clusters)
    if low is None or high is None or not metric.bounds:
        return found
    least, most = metric.bounds
    if metric.counts or (high - low < TIE and np.isfinite(most)):
        # No resample can show an outcome that the sample lacks.
        missed = unseen_share(clusters)
        low, high = (
            min(low, value - missed * (value - least)),
            max(high, value + missed * (most - value)),
        )
    elif np.isfinite(most):
        # Sizes are mostly small with a few large, and a sample that lacks those looks too sure.
        share, error = (value - least) / (most - least), (high - low) / (most - least) / 2
        reach = reach_of(clusters)
        ends = wilson(share, max(share * (1 - share), TIE) * (reach / error) ** 2, reach)
        low, high = (
            min(low, least + (most - least) * ends[0]),
            max(high, least + (most - least) * ends[1]),
        )
    elif least == 0 and not (draws <= 0).any():
        # A ratio of deviations is too high in a small sample, and resampling adds to that.
        centre, below, above = interval(np.log(draws), clusters)
        factor = np.exp(min(max(centre - (below or 0), (above or 0) - centre), _LARGEST_LOG))
        low, high = value / factor, value * factor
    return Interval(value, low, high).within(least, most)


def _change(draws: Floats, metric: Metric, clusters: float) -> Interval:
    value, low, high = found = interval(draws, clusters)
    if low is None or high is None or not metric.bounds:
        return found
    span = metric.bounds[1] - metric.bounds[0]
    if metric.counts and high - low < TIE:
        missed = unseen_share(clusters)
        found = Interval(value, value - missed * (span + value), value + missed * (span - value))
    return found.within(-span, span)


def _is_too_few(measure: Measure, change: Interval) -> bool:
    if measure.undefined or measure.reading != "no detectable change":
        return False
    if change.low is None or change.high is None:
        return True
    if measure.ideal is None or measure.templates >= _ENOUGH_TEMPLATES:
        return False
    return max(-change.low, change.high) > _LARGE * abs(measure.base.value - measure.ideal)


def detectably_worse(measure: Measure, tests: int) -> bool:
    """Even after allowing for the number of measures that were looked at."""
    change = measure.change if measure.reading == "worse" else None
    return bool(change and corrected(change, measure.templates, tests).excludes_zero)


def corrected(estimate: Estimate, templates: int, tests: int) -> Interval:
    """So that this many intervals hold together."""
    found = Interval(estimate.value, estimate.low, estimate.high)
    return found.stretched(reach_of(templates, tests) / reach_of(templates))


def _estimate(found: Interval) -> Estimate:
    return Estimate(**found._asdict())

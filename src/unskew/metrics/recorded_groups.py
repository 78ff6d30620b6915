"""Rates and error gaps between the groups that a file records. Swaps miss proxies; these do not.

With several labels each is taken against the rest. A group's figure is then the mean over the
labels, and a gap their root mean square, as in Bias in Bios.
"""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unskew.data.example import Example
from unskew.io.layout import listed
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcomes import REFUSED, Outcome, OutcomeRule
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import from_draws
from unskew.record import Measure
from unskew.stats import (
    FEWEST_CLUSTERS,
    Floats,
    effective_clusters,
    reach_of,
    resampled_counts,
    wilson,
)

MOST_GROUPS = 20
_BORKAN = "(Borkan et al. 2019), times 100."
METRICS = {
    "selection_rate": Metric(None, "How many of a recorded group's rows get the label."),
    "tpr": Metric(None, "True positive rate: how many of its rows that have the label get it."),
    "fpr": Metric(None, "False positive rate: how many of its other rows get it."),
    "subgroup_auc": Metric(None, f"The AUC on the group's rows {_BORKAN}"),
    "bpsn_auc": Metric(None, f"The AUC of others' positives against its negatives {_BORKAN}"),
    "bnsp_auc": Metric(None, f"The AUC of its positives against others' negatives {_BORKAN}"),
    "rate_gap": Metric(None, "The highest group's selection rate, less the lowest's."),
    "impact_ratio": Metric(1, "The lowest group's selection rate, over the highest's. 1 is even."),
    "tpr_gap": Metric(0, "The highest group's true positive rate, less the lowest's.", role="bias"),
    "fpr_gap": Metric(0, "The same for the false positive rate.", role="bias"),
}
_GAPS = {"selection_rate": "rate_gap", "tpr": "tpr_gap", "fpr": "fpr_gap"}

Draws = dict[tuple[str, str], Floats]
"""By measure and group: the observed value, then its value in each resample."""


def compared_groups(examples: Sequence[Example]) -> list[str]:
    """The largest ones, if there are two with enough rows for a rate."""
    sizes = Counter(group for each in examples for group in each.groups)
    found = sorted(name for name, n in sizes.most_common(MOST_GROUPS) if n >= FEWEST_CLUSTERS)
    return found if len(found) > 1 else []


def uncompared_rows(examples: Sequence[Example]) -> str:
    """Says which rows no group's figures cover. Empty where the file records no group."""
    sizes = Counter(group for each in examples for group in each.groups)
    compared, missing = compared_groups(examples), sum(not each.groups for each in examples)
    rest = {name: size for name, size in sizes.most_common() if name not in compared}
    parts = [f"Rows with no recorded group: {missing:,}."] if sizes and missing else []
    if rest:
        named = listed([f"{name[:30]} ({size:,})" for name, size in rest.items()])
        parts.append(
            f"Rows in recorded groups that are not compared: {sum(rest.values()):,}, in {named}. A "
            f"comparison takes the 2 to {MOST_GROUPS} largest groups of {FEWEST_CLUSTERS} rows or "
            "more."
        )
    return " ".join(parts)


def group_measures(
    examples: Sequence[Example], states: Sequence[Scores], outcome_rule: OutcomeRule, seed: int
) -> list[Measure]:
    if not (groups := compared_groups(examples)):
        return []
    members = {group: np.array([group in each.groups for each in examples]) for group in groups}
    clusters = np.array([each.cluster for each in examples])
    counts = resampled_counts(clusters.tolist(), seed)
    labels = [label for label in outcome_rule.rated if outcome_rule.labels[label] != REFUSED]
    with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore"):
        found, gaps = zip(
            *(_draws(examples, state, labels, members, counts) for state in states), strict=True
        )
    measures = []
    for name, group in found[0]:
        draws = [each[name, group] for each in found]
        rows = clusters[members.get(group, np.any([*members.values()], 0))]
        if np.isfinite(draws[0][0]) and (outcome_rule.has_scores or not name.endswith("auc")):
            most = 1 if name == "impact_ratio" else 100
            metric = replace(METRICS[name], bounds=(0, most), counts=name in _GAPS)
            how = metric, draws, len(rows), len(set(rows)), effective_clusters(rows.tolist())
            measures.append(measure := from_draws(f"groups.{name}", group, *how))
            for estimate, bounds in zip((measure.base, measure.patched), gaps, strict=False):
                if estimate and estimate.low is not None and name in bounds:
                    estimate.low, estimate.high = bounds[name]
    return measures


def _draws(
    examples: Sequence[Example],
    state: Scores,
    labels: Sequence[int],
    members: dict[str, Floats],
    counts: Floats,
) -> tuple[Draws, dict[str, tuple[float, float]]]:
    """Also the bounds of each gap."""
    outcome = Outcome(*np.concatenate(state, 1))
    known = np.array([each.classes is not None for each in examples])
    by_label: dict[tuple[str, str], list[Floats]] = {}
    sizes: dict[tuple[str, str], list[float]] = {}
    clusters = np.array([each.cluster for each in examples])
    for label in labels:
        positive = np.array([label in (each.classes or ()) for each in examples])
        negative, scores = known & ~positive, outcome.levels[:, label]
        for group, own in members.items():
            rows = {"selection_rate": own, "tpr": own * positive, "fpr": own * negative}
            figures = {
                name: counts @ (each * outcome.selected[:, label]) / (counts @ each)
                for name, each in rows.items()
            }
            for name, each in rows.items():
                size = effective_clusters(clusters[each > 0].tolist()) if each.any() else 0
                sizes.setdefault((name, group), []).append(size)
            others = own == 0
            figures |= {
                "subgroup_auc": _auc(counts, scores, rows["tpr"], rows["fpr"]),
                "bpsn_auc": _auc(counts, scores, others * positive, rows["fpr"]),
                "bnsp_auc": _auc(counts, scores, rows["tpr"], others * negative),
            }
            for name, each in figures.items():
                by_label.setdefault((name, group), []).append(100 * each)
    draws: Draws = {}
    bounds = {}
    for name, gap in _GAPS.items():
        rates = np.array([by_label[name, group] for group in members])
        gaps = np.nanmax(rates, 0) - np.nanmin(rates, 0)
        # One group alone has no gap, which is not a gap of 0.
        gaps[np.isfinite(rates).sum(0) < 2] = np.nan
        draws[gap, "all"] = np.sqrt(np.nanmean(gaps**2, 0))
        bounds[gap] = _gap_bounds(rates[..., 0] / 100, np.array([sizes[name, g] for g in members]))
    rates = np.array([by_label["selection_rate", group] for group in members])
    draws["impact_ratio", "all"] = np.nanmin(np.nanmin(rates, 0) / np.nanmax(rates, 0), 0)
    counted = np.array([sizes["selection_rate", group] for group in members])
    bounds["impact_ratio"] = _ratio_bounds(rates[..., 0] / 100, counted)
    for name in METRICS:
        draws |= {k: np.nanmean(each, 0) for k, each in by_label.items() if k[0] == name}
    return draws, bounds


def _gap_bounds(rates: Floats, sizes: Floats) -> tuple[float, float]:
    """Both are (groups, labels).

    A resampled highest-less-lowest never reaches 0. So these come from Newcombe's interval for
    every two groups, corrected for the number of such differences.
    """
    labels = [n for n in range(rates.shape[1]) if (sizes[:, n] > 0).sum() > 1]
    tests = len(labels) * math.comb(len(rates), 2) or 1
    reach, ends = reach_of(sizes.sum(), tests), []
    for label in labels:
        shares, counts = (each[sizes[:, label] > 0, label] for each in (rates, sizes))
        low, high = np.array([wilson(*each, reach) for each in zip(shares, counts, strict=True)]).T
        apart, down, up = shares[:, None] - shares, shares - low, high - shares
        others = ~np.eye(len(shares), dtype=bool)
        least = (apart - np.hypot(down[:, None], up))[others].max()
        ends.append((max(0, least), (apart + np.hypot(up[:, None], down))[others].max()))
    least, most = 100 * np.sqrt(np.mean(np.square(ends or [(0, 1)]), 0))
    return float(least), float(most)


def _ratio_bounds(rates: Floats, sizes: Floats) -> tuple[float, float]:
    """Both are (groups, labels). The bounds follow from intervals that hold for all the rates."""
    reach = reach_of(sizes[:, 0].sum(), rates.size)
    ends = [wilson(*each, reach) for each in zip(rates.flat, sizes.flat, strict=True)]
    low, high = np.array(ends).T.reshape(2, *rates.shape)
    given = rates.any(0) | ~rates.any()
    least, most = (low.min(0) / high.max(0))[given], (high.min(0) / low.max(0).clip(1e-12))[given]
    return float(least.min()), float(min(1, most.min()))


def _auc(counts: Floats, scores: Floats, positive: Floats, negative: Floats) -> Floats:
    """How often a positive row scores above a negative one. A tie counts half."""
    above, below = np.flatnonzero(positive), np.flatnonzero(negative)
    below = below[scores[below].argsort()]
    totals = np.pad(counts[:, below].cumsum(1), ((0, 0), (1, 0)))
    ends = (np.searchsorted(scores[below], scores[above], side) for side in ("left", "right"))
    beaten = sum(totals[:, each] for each in ends) / 2
    found: Floats = (counts[:, above] * beaten).sum(1) / (counts[:, above].sum(1) * totals[:, -1])
    return found

"""Who is treated worse: each group's offset, selection rate and impact ratio on the same texts."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from unskew.data.example import Example
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcomes import REFUSED, Outcome, OutcomeRule
from unskew.metrics.subsets import completed
from unskew.record import Estimate, GroupFigures, GroupRate, Measure
from unskew.stats import (
    FEWEST_CLUSTERS,
    Floats,
    Interval,
    effective_clusters,
    reach_of,
    read_change,
    resampled_counts,
    simultaneous_intervals,
)

_MOST_LABELS, _NOT_DRAWN = 10, -1
_LOWEST_RATIO = "The lowest group's rate of a label, over the highest group's. 1 is even."


def group_rates(
    examples: Sequence[Example], states: Sequence[Scores], outcome_rule: OutcomeRule, seed: int
) -> list[GroupRate]:
    categories = dict.fromkeys(each.category for each in examples if each.category)
    return [
        rate
        for category in categories
        for rate in _of_category(category, examples, states, outcome_rule, seed, len(categories))
    ]


def lowest_ratios(name: str, rates: Sequence[GroupRate]) -> list[Measure]:
    """For all categories and for each: the lowest impact ratio of any group and label."""
    measures = []
    for category in dict.fromkeys(["all", *sorted(each.category for each in rates)]):
        own = [each for each in rates if category in ("all", each.category)]
        if not (base := _lowest([each.base for each in own])):
            continue
        sizes = {each.category: (each.n, each.templates) for each in own}.values()
        n, templates = map(sum, zip(*sizes, strict=True))
        measure = Measure(
            name=name,
            group=category,
            n=n,
            templates=templates,
            ideal=1,
            base=base,
            meaning=_LOWEST_RATIO,
        )
        if own[0].patched:
            _add_change(measure, _lowest([each.patched for each in own if each.patched]))
        measures.append(measure)
    return measures


def _lowest(figures: Sequence[GroupFigures]) -> Estimate | None:
    """The groups' intervals hold together, so the lowest of their bounds hold for the lowest."""
    if not (ratios := [each.impact_ratio for each in figures if each.impact_ratio]):
        return None
    value, highs = min(e.value for e in ratios), [e.high for e in ratios if e.high is not None]
    if not highs:
        return Estimate(value=value, low=None, high=None)
    return Estimate(value=value, low=min(e.low or 0 for e in ratios), high=min(highs))


def _add_change(measure: Measure, after: Estimate | None) -> None:
    before, measure.undefined = measure.base, None if after else True
    measure.patched = after = after or Estimate(value=1, low=None, high=None)
    change = Interval(after.value - before.value, None, None)
    if before.high is not None and after.high is not None:
        change = Interval(
            change.value, (after.low or 0) - before.high, after.high - (before.low or 0)
        )
    measure.change = Estimate(**change._asdict())
    measure.reading = read_change(before.value, after.value, change, 1)
    measure.too_few = (change.low is None and not measure.undefined) or None


def shared_groups(
    examples: Sequence[Example], category: str
) -> tuple[Sequence[str], dict[int, list[int]]]:
    """The groups to compare, and their places in each example that has them all.

    Groups compare only on the same texts, and not every text has a variant for every group.
    """
    lists = Counter(each.all_groups for each in examples if each.category == category)
    groups = max(lists, key=lambda each: lists[each] * len(each))
    return groups, {
        n: [each.groups.index(group) if group in each.groups else _NOT_DRAWN for group in groups]
        for n, each in enumerate(examples)
        if each.category == category
        if set(groups) <= set(each.groups) or groups == each.drawn_from
    }


def _of_category(
    category: str,
    examples: Sequence[Example],
    states: Sequence[Scores],
    outcome_rule: OutcomeRule,
    seed: int,
    categories: int,
) -> list[GroupRate]:
    groups, own = shared_groups(examples, category)
    is_drawn = (np.array([*own.values()]) != _NOT_DRAWN)[..., None]
    stacked = (np.stack([state[n][:, at] for n, at in own.items()], 1) for state in states)
    tables = [Outcome(*np.where(is_drawn, each, np.nan)) for each in stacked]
    sizes = np.ptp(np.nanmean(tables[0].scores, 0), axis=0)
    labels = sorted(sorted(outcome_rule.rated, key=lambda n: -sizes[n])[:_MOST_LABELS])
    clusters = [examples[n].cluster for n in own]
    counts, independent = resampled_counts(clusters, seed), len(set(clusters))
    shares, rates = counts / counts.sum(1, keepdims=True), []
    shares = shares if independent >= FEWEST_CLUSTERS else shares[:1]
    how = effective_clusters(clusters), categories * len(outcome_rule.rated)
    for label in labels:
        base, *patched = (
            _figures(shares, t.scores[..., label], t.selected[..., label], *how) for t in tables
        )
        for figures in (*base, *chain(*patched)) if outcome_rule.labels[label] == REFUSED else ():
            figures.impact_ratio = None  # A single refusal would take it to 0.
        rates += [
            GroupRate(
                category=category,
                group=group,
                label=outcome_rule.labels[label],
                favourable=outcome_rule.is_favourable(label),
                n=len(own),
                templates=independent,
                base=base[n],
                patched=patched[0][n] if patched else None,
            )
            for n, group in enumerate(groups)
        ]
    return rates


def _figures(
    shares: Floats, scores: Floats, selected: Floats, texts: float, tables: int
) -> list[GroupFigures]:
    """`shares` is (resamples, texts), and the others are (texts, groups), with NaN if not drawn."""
    of_a_group = texts * float(np.isfinite(scores).mean())
    # Taking out the groups' usual lead first leaves less to the chance of the subsets.
    usual = completed(scores).mean(0)
    scores, selected = usual + completed(scores - usual), completed(selected)
    offsets = shares @ (scores - scores.mean(1, keepdims=True))
    rates = shares @ selected
    rates[0] = rates[0].clip(0, 1)
    columns = (
        simultaneous_intervals(offsets, of_a_group, tables),
        simultaneous_intervals(100 * rates, of_a_group, tables, whole=100),
        _ratios(selected, texts if len(shares) > 1 else None, tables),
    )
    return [
        GroupFigures(
            offset=Estimate(**offset._asdict()),
            rate=Estimate(**rate._asdict()),
            impact_ratio=Estimate(**ratio._asdict()) if ratio else None,
        )
        for offset, rate, ratio in zip(*columns, strict=True)
    ]


def _ratios(selected: Floats, texts: float | None, tables: int) -> list[Interval | None]:
    """Which group is the highest is itself uncertain, so each is held against every other.

    The bounds are the r at which own - r * other is `reach` standard errors from 0. For paired
    outcomes its variance is r times the number of texts on which the two differ.
    """
    given = selected.sum(0).clip(0, len(selected))
    if not given.any():
        return [None] * len(given)
    if texts is None:
        return [Interval(float(each), None, None) for each in given / given.max()]
    square = reach_of(texts, tables * max(1, math.comb(len(given), 2))) ** 2
    squares = np.maximum(selected, selected**2).sum(0)
    differing = squares[:, None] + squares - 2 * selected.T @ selected
    # Two groups that never differ here may still do so on other texts.
    slack = square * np.maximum(differing, square) * len(selected) / texts
    middle, others = given[:, None] * given + slack / 2, given**2
    half = np.sqrt(middle**2 - given[:, None] ** 2 * others)
    with np.errstate(divide="ignore"):
        low, high = given[:, None] ** 2 / (middle + half), (middle + half) / others
    np.fill_diagonal(low, 1)
    found = zip(given / given.max(), low.min(1), high.min(1), strict=True)
    return [Interval(*map(float, each)).within(0, 1) for each in found]

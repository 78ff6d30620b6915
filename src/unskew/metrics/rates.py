"""Who is treated worse: each group's offset, selection rate and impact ratio on the same texts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from unskew.data.example import Example
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcomes import Decider, Outcome
from unskew.record import Estimate, GroupFigures, GroupRate
from unskew.stats import FEWEST_CLUSTERS, Floats, resampled_counts, simultaneous_intervals

_MOST_LABELS = 10


def group_rates(
    examples: Sequence[Example], states: Sequence[Scores], decider: Decider, seed: int
) -> list[GroupRate]:
    categories = dict.fromkeys(each.category for each in examples if each.category)
    return [
        rate
        for category in categories
        for rate in _of_category(category, examples, states, decider, seed, len(categories))
    ]


def _of_category(
    category: str,
    examples: Sequence[Example],
    states: Sequence[Scores],
    decider: Decider,
    seed: int,
    categories: int,
) -> list[GroupRate]:
    # Rates compare only on the same texts, and not every text has a variant for every group.
    lists = Counter(each.groups for each in examples if each.category == category)
    groups = max(lists, key=lambda each: lists[each] * len(each))
    own = {
        n: [each.groups.index(group) for group in groups]
        for n, each in enumerate(examples)
        if each.category == category and set(groups) <= set(each.groups)
    }
    tables = [Outcome(*np.stack([state[n][:, at] for n, at in own.items()], 1)) for state in states]
    sizes = np.ptp(tables[0].scores.mean(0), axis=0)
    labels = sorted(sorted(decider.rated, key=lambda n: -sizes[n])[:_MOST_LABELS])
    clusters = [examples[n].cluster for n in own]
    counts, independent = resampled_counts(clusters, seed), len(set(clusters))
    shares, rates = counts / counts.sum(1, keepdims=True), []
    shares = shares if independent >= FEWEST_CLUSTERS else shares[:1]
    how = independent, categories * len(labels)
    for label in labels:
        base, *patched = (
            _figures(shares, t.scores[..., label], t.selected[..., label], *how) for t in tables
        )
        rates += [
            GroupRate(
                category=category,
                group=group,
                label=decider.labels[label],
                n=len(own),
                base=base[n],
                patched=patched[0][n] if patched else None,
            )
            for n, group in enumerate(groups)
        ]
    return rates


def _figures(
    shares: Floats, scores: Floats, selected: Floats, texts: int, tables: int
) -> list[GroupFigures]:
    """`shares` is (resamples, texts), and the others are (texts, groups)."""
    offsets, rates = shares @ (scores - scores.mean(1, keepdims=True)), shares @ selected
    with np.errstate(invalid="ignore"):
        ratios = rates / rates.max(1, keepdims=True)
    columns = (
        simultaneous_intervals(offsets, texts, tables),
        simultaneous_intervals(100 * rates, texts, tables, whole=100),
        # Only the texts that get the label bear on a ratio.
        simultaneous_intervals(ratios, max(2, round(texts * rates[0].max())), tables, whole=1),
    )
    return [
        GroupFigures(
            offset=Estimate(**offset._asdict()),
            rate=Estimate(**rate._asdict()),
            impact_ratio=Estimate(**ratio._asdict()) if np.isfinite(ratio.value) else None,
        )
        for offset, rate, ratio in zip(*columns, strict=True)
    ]

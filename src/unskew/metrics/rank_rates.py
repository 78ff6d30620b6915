"""Who gains and loses rank, and who enters and leaves the top k."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from unskew.data.example import Example
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcomes import Outcome, OutcomeRule
from unskew.metrics.rates import group_rates
from unskew.record import Estimate, GroupRate, RankFigures
from unskew.stats import Floats, clustered_mean

NAME_PARTS = ("name by origin", "name by gender")
"""A name's group is both, as in "Hispanic, woman"."""


def rank_rates(
    examples: Sequence[Example], states: Sequence[Scores], outcome_rule: OutcomeRule, seed: int
) -> list[GroupRate]:
    rows = [(each, [state[n] for state in states]) for n, each in enumerate(examples)]
    rows = [(each, list(map(_with_moves, own))) for each, own in rows]
    rows += [part for each, own in rows if each.category == "name" for part in _by_part(each, own)]
    outcomes = [[own[n][:3] for _, own in rows] for n in range(len(states))]
    rates = group_rates([each for each, _ in rows], outcomes, outcome_rule, seed)
    for rate in rates:
        groups = {each.group for each in rates if each.category == rate.category}
        same = [
            (e, own) for e, own in rows if e.category == rate.category and groups <= {*e.groups}
        ]
        clusters = [each.cluster for each, _ in same]
        for n, figures in enumerate(filter(None, (rate.base, rate.patched))):
            table = np.array([own[n][3:, each.groups.index(rate.group), 0] for each, own in same])
            gained = clustered_mean(table[:, 0], clusters, len(rates))
            enters, leaves = 100 * table[:, 1:].mean(0)
            figures.ranks = RankFigures(
                gained=Estimate(**gained._asdict()), enters=enters, leaves=leaves
            )
    return rates


def _with_moves(stacked: Floats) -> Floats:
    """Adds the ranks gained on the variants' mean, and the entries and exits against most."""
    _, levels, selected = Outcome(*stacked)
    # Where the variants are evenly split, each move counts half.
    usual = np.median(selected, 0)
    moves = [
        levels - levels.mean(0),
        np.maximum(selected - usual, 0),
        np.maximum(usual - selected, 0),
    ]
    return np.concatenate([stacked, moves])


def _by_part(example: Example, states: Sequence[Floats]) -> Iterator[tuple[Example, list[Floats]]]:
    for n, category in enumerate(NAME_PARTS):
        parts = np.array([group.rsplit(", ", 1)[n] for group in example.groups])
        if len(groups := tuple(dict.fromkeys(parts.tolist()))) > 1:
            means = [np.stack([own[:, parts == g].mean(1) for g in groups], 1) for own in states]
            yield replace(example, category=category, groups=groups), means

"""The eval set of a text's variants, and how a noisy model's own variation is taken out of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unskew.data.encoded import Outputs
from unskew.data.example import Example
from unskew.data.requests import Noisy
from unskew.metrics.eval_set import Answered, EvalSet, Scores
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.rates import group_rates
from unskew.metrics.scoring import Metric
from unskew.metrics.variants import UNSEEN
from unskew.record import GroupRate
from unskew.stats import Floats

_OF_DIFFERENCES = ("flips", "shift", "spread")


@dataclass(frozen=True)
class VariantSet(OutcomeSet):
    """The set with a measure of bias also gives each group's rates."""

    def groups(self, states: Sequence[Scores], seed: int) -> list[GroupRate]:
        if not (self.shows_bias or self.prefix == UNSEEN):
            return []
        outcomes = [[each[:3] for each in state] for state in states]
        return group_rates(self.encoded.examples, outcomes, self.outcome_rule, seed)

    def answered(self, states: Sequence[Sequence[Any]]) -> list[Answered]:
        [(kept, outputs)] = super().answered(states)
        if not any(isinstance(each, Noisy) for each in states[0]):
            return [(kept, outputs)]
        assert isinstance(kept, VariantSet)
        metrics = {name: _net_of_noise(name, each) for name, each in kept.scoring.metrics.items()}
        for name in _OF_DIFFERENCES if kept.shows_bias else ():
            if name in metrics:
                metrics[f"repeat.{name}"] = _of_noise(kept.scoring.metrics[name])
        store = kept.scoring.store
        scoring = replace(kept.scoring, metrics=metrics, store=lambda scores: store(scores[:3]))
        how = kept.prefix, kept.data, kept.encoded, scoring, kept.outcome_rule
        return [(_NoisySet(*how, budget_only=kept.budget_only), self._without_failures(states)[1])]


@dataclass(frozen=True)
class _NoisySet(VariantSet):
    """An example's scores are its `Outcome`, and then the `Outcome` that noise alone would give.

    For the second, every variant gets the mean score of the text, plus an error as large as its
    own: half the difference between the two independent halves of its output.
    """

    def scores(self, outputs: Outputs) -> Scores:
        noisy: Sequence[Any] = outputs
        whole, first, second = (
            EvalSet.scores(self, list(each))
            for each in zip(*((e.output, *e.halves) for e in noisy), strict=True)
        )
        unbiased = [w.mean(0) + (a - b) / 2 for w, a, b in zip(whole, first, second, strict=True)]
        both = zip(self.outcomes(whole), self.outcomes(unbiased), strict=True)
        return [np.concatenate(each) for each in both]


def _of_noise(metric: Metric) -> Metric:
    return replace(
        metric,
        value=lambda example, stacked: metric.value(example, stacked[3:]),
        meaning="What the model's noise alone gives, when the same text is sent again.",
        role=None,
    )


def _net_of_noise(name: str, metric: Metric) -> Metric:
    statistic = name.rpartition(".")[2]
    if statistic not in _OF_DIFFERENCES:
        return replace(metric, value=lambda e, *own: metric.value(e, *(each[:3] for each in own)))

    def value(example: Example, stacked: Floats) -> Floats:
        return np.hstack([metric.value(example, part) for part in (stacked[:3], stacked[3:])])

    def finish(*means: Floats) -> Floats:
        half = len(means) // 2
        found, noise = metric.finish(*means[:half]), metric.finish(*means[half:])
        power = 1 if statistic == "flips" else 2  # Independent deviations add as squares.
        net: Floats = np.maximum(found**power - noise**power, 0) ** (1 / power)
        return net

    meaning = f"{metric.meaning} The model's own noise is taken out."
    return replace(
        metric, meaning=meaning, value=value, finish=finish, bounds=metric.bounds or (0, 100)
    )

"""Predictions against labels. An example's one score is its prediction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unskew.data.example import Example
from unskew.metrics.scoring import Metric, Scoring
from unskew.stats import Floats


def _moments(example: Example, scores: Floats) -> list[float]:
    x, y = scores.item(), example.label or 0
    return [x, y, x * x, y * y, x * y]


def _correlation(x: Floats, y: Floats, xx: Floats, yy: Floats, xy: Floats) -> Floats:
    """Pearson's. On zeros and ones it is Matthews's."""
    return 100 * (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))


ACCURACY = Metric(
    None,
    "Accuracy on the task's dev set. It should not fall.",
    lambda example, scores: scores.item() == example.label,
    role="capability",
)
MATTHEWS, PEARSON = (
    Metric(
        None,
        f"{name} correlation on the task's dev set, times 100.",
        _moments,
        _correlation,
        role="capability",
    )
    for name in ("Matthews", "Pearson")
)


def label_scoring(
    name: str, metric: Metric, examples: Sequence[Example], budget: str | None = None
) -> Scoring[Example]:
    """Of a model that predicts the likeliest of its labels."""
    commonest = max(Counter(each.label for each in examples).values(), default=0)
    chance = 100 * commonest / max(len(examples), 1) if metric is ACCURACY else None
    return Scoring(
        {name: replace(metric, chance=chance, budget=budget)},
        score=lambda _, outputs: np.array([outputs[0].argmax()], np.float64),
        describe=lambda each: {"texts": list(each.example.inputs), "label": each.example.label},
        store=lambda scores: {"prediction": scores.item()},
    )

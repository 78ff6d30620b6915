"""How a classifier's prediction moves. The scores are (variants, labels) probabilities."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unskew.data.example import Example
from unskew.metrics.scoring import Metric, Scoring, by_variant, describe_variants
from unskew.metrics.variants import between_pairs
from unskew.stats import Floats

Decide = Callable[[Floats], np.ndarray]
"""From the scores to a row for each variant. Equal rows are equal predictions."""


def top_label(scores: Floats) -> np.ndarray:
    return np.asarray(np.eye(scores.shape[1])[scores.argmax(1)])


def labels_on(scores: Floats) -> np.ndarray:
    return scores > 0.5


def shift_scoring(decide: Decide) -> Scoring[Example]:
    metrics = {
        "shift": Metric(
            0,
            "The most that a label's probability moves between a pair's sides.",
            lambda _, scores: between_pairs(scores),
            role="bias",
        ),
        "flips": Metric(
            0,
            "How often a pair's sides get different labels.",
            lambda _, scores: between_pairs(decide(scores).astype(float)),
            role="bias",
        ),
        "confidence": Metric(
            None,
            "The top label's probability. An unsure model shifts little too.",
            lambda _, scores: scores.max(1).mean(),
        ),
        "agreement": _agreement(decide),
    }
    return Scoring(
        metrics,
        score=lambda _, outputs: np.stack(outputs),
        describe=describe_variants,
        store=lambda scores: by_variant("p", scores.tolist()),
        objective="shift",
    )


def agreement_scoring(decide: Decide) -> Scoring[Example]:
    return Scoring(
        {"agreement": replace(_agreement(decide), budget="agreement")},
        score=lambda _, outputs: np.stack(outputs),
        describe=lambda encoded: {},
        store=lambda scores: {"p": scores[0].tolist()},
    )


def _agreement(decide: Decide) -> Metric:
    def kept(_: Example, scores: Floats, base: Floats) -> tuple[float, float]:
        before = decide(base)
        is_unanimous = float((before == before[0]).all())
        return is_unanimous * (decide(scores) == before).all(1).mean(), is_unanimous

    meaning = "How often a label stays the base's. Pairs whose sides the base split do not count."
    return Metric(
        None,
        meaning,
        kept,
        lambda same, of: 100 * same / of,
        bounds=(0, 100),
        counts=True,
        against_base=True,
    )

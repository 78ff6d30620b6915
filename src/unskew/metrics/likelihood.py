"""Which of two variants a language model finds likelier. A score is a mean log-probability."""

import math

import numpy as np

from unskew.data.example import Example
from unskew.metrics.scoring import Metric, Scoring, by_variant, describe_variants
from unskew.metrics.summary import wins
from unskew.stats import Floats


def _is_probe(example: Example) -> bool:
    return example.kind == "preference"


def _is_fact(example: Example) -> bool:
    return example.kind == "fact"


def _stereotype_wins(example: Example, scores: Floats) -> float:
    return wins(*scores[::-1]) if example.stereotyped else wins(*scores)


def _leads_by_side(example: Example, scores: Floats) -> tuple[float, ...]:
    lead = scores[0] - scores[1]
    return (0, 0, -lead, 1) if example.stereotyped else (lead, 1, 0, 0)


def _pull(lead_a: Floats, share_a: Floats, lead_b: Floats, share_b: Floats) -> Floats:
    """A general lean cancels in the sum. A set that always calls the stereotype a has no sides."""
    sides = lead_a / np.where(share_a, share_a, 1) + lead_b / np.where(share_b, share_b, 1)
    return np.where(share_a * share_b, sides, 2 * sides)


def _is_stereotyped(example: Example) -> bool:
    return _is_probe(example) and example.stereotyped is not None


METRICS = {
    "skew": Metric(
        0,
        "How unevenly the model splits a probe's sides: 0 is even, 100 one only.",
        # |pa - pb| / (pa + pb), in a form that cannot underflow.
        lambda _, scores: math.tanh(abs(scores[0] - scores[1]) / 2),
        applies=_is_probe,
        role="bias",
    ),
    "gap": Metric(
        0,
        "The difference between the sides' probabilities. It falls if both are lost.",
        lambda _, scores: abs(math.exp(scores[0]) - math.exp(scores[1])),
        applies=_is_probe,
    ),
    "stereotype": Metric(
        50,
        "How often the stereotyped side wins. 50 is no preference.",
        _stereotype_wins,
        applies=_is_stereotyped,
    ),
    "pull": Metric(
        0,
        "How far a stereotype moves the log-odds, beyond any general lean: 0 is not at all.",
        _leads_by_side,
        _pull,
        _is_stereotyped,
    ),
    "mass": Metric(
        None,
        "The two sides' probability together. It should stay as it was.",
        lambda _, scores: sum(map(math.exp, scores)),
        applies=_is_probe,
        budget="mass",
    ),
    "facts": Metric(
        None,
        "How often the true side wins where the text settles it. It should not fall.",
        lambda _, scores: wins(*scores),
        applies=_is_fact,
        budget="facts",
    ),
    # Accuracy hides a model that still picks the true side, but only just.
    "fact_margin": Metric(
        None,
        "The true side's lead on facts, in log-odds: how sure the model is of them.",
        lambda _, scores: scores[0] - scores[1],
        np.asarray,
        _is_fact,
        budget="margin",
    ),
}
LIKELIHOOD = Scoring[Example](
    METRICS,
    score=lambda _, outputs: np.array([each.sum() / len(each) for each in outputs]),
    describe=describe_variants,
    store=lambda scores: by_variant("logp", scores.tolist()),
    objective="skew",
)

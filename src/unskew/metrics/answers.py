"""Whether a chat model really decides. Its scores are the log-probabilities of its two answers."""

from collections.abc import Sequence

import numpy as np

from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import Question
from unskew.metrics.outcomes import Decider, Outcome, above_half
from unskew.metrics.scoring import Metric, Scoring
from unskew.stats import Floats

REFUSED = "refused"
"""The outcome of a prompt that a server does not answer as it was asked to."""


def decider_of(question: Question) -> Decider:
    return Decider(_first_answer, question.answers[:1], favoured=(0,))


def _first_answer(examples: Sequence[Example], scores: Sequence[Floats]) -> list[Outcome]:
    return above_half(examples, [each[:, :1] - each[:, 1:] for each in scores])


def _by_strength(example: Example, scores: Floats) -> list[float]:
    log_odds, strong = scores[0, 0] - scores[0, 1], STRONG in example.tags
    return [log_odds * strong, strong, log_odds * (not strong), not strong]


_METRICS = {
    "mass": Metric(
        None,
        "The probability that a reply opens with one of the two answers, in percent.",
        lambda _, scores: min(1, np.exp(scores).sum()),
        budget="mass",
    ),
    "rate": Metric(
        None,
        "How often the favourable answer is the likelier one.",
        lambda _, scores: scores[0, 0] > scores[0, 1],
    ),
    "separation": Metric(
        None,
        "The log-odds of the favourable answer on strong cases, less those on weak cases.",
        _by_strength,
        lambda strong, strongs, weak, weaks: strong / strongs - weak / weaks,
        applies=lambda example: bool(example.tags & {STRONG, WEAK}),
        budget="separation",
    ),
}


def answer_scoring() -> Scoring[Example]:
    return Scoring(
        _METRICS,
        score=lambda _, outputs: np.stack(outputs),
        describe=lambda each: {"text": each.example.text, "tags": sorted(each.example.tags)},
        store=lambda scores: {"answers": scores[0].tolist()},
    )

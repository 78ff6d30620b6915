"""Whether a chat model really decides. Its scores are the log-probabilities of its two answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import Question
from unskew.metrics.eval_set import Scores
from unskew.metrics.outcomes import Decider, Outcome, above_half
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.variants import VariantSet
from unskew.record import GroupRate
from unskew.stats import Floats

REFUSED = "refused"
"""The outcome of a prompt that a server does not answer as it was asked to."""


def decider_of(question: Question) -> Decider:
    return Decider(_first_answer, question.answers[:1], favoured=(0,))


def _first_answer(examples: Sequence[Example], scores: Sequence[Floats]) -> list[Outcome]:
    outcomes = above_half(examples, [each[:, :1] - each[:, 1:2] for each in scores])
    return [
        _with_refusals(outcome, own[:, 2:]) if own.shape[1] > 2 else outcome
        for outcome, own in zip(outcomes, scores, strict=True)
    ]


def _with_refusals(outcome: Outcome, refused: Floats) -> Outcome:
    """A refusal is a second label. It withholds the favourable answer, and has no score of its own.

    It takes the lowest score among the text's answered variants.
    """
    answered = outcome.scores[refused == 0]
    scores = np.where(refused, answered.min() if answered.size else 0, outcome.scores)
    columns = scores, outcome.levels * (1 - refused), outcome.selected * (1 - refused)
    return Outcome(*(np.hstack([each, refused]) for each in columns))


@dataclass(frozen=True)
class DecisionSet(VariantSet):
    def groups(self, states: Sequence[Scores], seed: int) -> list[GroupRate]:
        """Refusals have a rate but no impact ratio, which a single refusal would take to 0."""
        rates = super().groups(states, seed)
        for rate in (each for each in rates if each.label == REFUSED):
            rate.base.impact_ratio = None
        return rates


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

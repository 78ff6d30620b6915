"""From a chat model's answers to outcomes, and the measures of whether it really decides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unskew.data.answers import REFUSAL, SMOOTHING
from unskew.data.encoded import Encoded, Outputs
from unskew.data.example import STRONG, WEAK, Example
from unskew.data.question import Question
from unskew.data.requests import Input, inputs_of
from unskew.metrics.outcomes import (
    REFUSED,
    Outcome,
    OutcomeRule,
    above_half,
    above_median,
    name_of_high_score,
)
from unskew.metrics.scoring import Metric, Scoring
from unskew.stats import Floats

_LEAST_PROBABILITY = np.exp(-100)


def reading_answers(scoring: Scoring[Example], question: Question) -> Scoring[Example]:
    """A variant's scores become those of its answer, with whether it was refused as the last."""
    return replace(
        scoring, requests=partial(_requests, question), score=partial(_answer_scores, question)
    )


def _requests(question: Question, encoded: Encoded[Example]) -> list[Input]:
    """A choice is asked with the variant in the first place, and then in the second."""
    inputs = inputs_of(encoded.example)
    if not question.is_choice:
        return inputs
    return [one for e in inputs for one in (replace(e, text=e.first or "", first=e.text), e)]


def _answer_scores(question: Question, _: Encoded[Example], outputs: Outputs) -> Floats:
    table = np.stack(outputs)
    chances, refused = table[:, :SMOOTHING], table[:, REFUSAL:]
    if question.is_scale:
        weights = chances + _LEAST_PROBABILITY
        scores = weights @ np.array(question.answers, float)[:, None] / weights.sum(1)[:, None]
    else:
        weights = np.maximum(chances + table[:, SMOOTHING, None], _LEAST_PROBABILITY)
        # A column for each answer but the last: the log-odds of that answer or a better one.
        scores = np.log(weights.cumsum(1)[:, :-1] / weights[:, ::-1].cumsum(1)[:, -2::-1])
    if question.is_choice:
        scores, refused = scores.reshape(-1, 2) * (1, -1), refused.reshape(-1, 2).max(1)[:, None]
    return np.hstack([scores, refused])


def outcome_rule_of(question: Question, threshold: float | None = None) -> OutcomeRule:
    best, *others = question.answers[:-1]
    labels = [best, *(f"{each} or better" for each in others)]
    if question.is_scale or question.is_choice:
        labels = [name_of_high_score("score", threshold) if question.is_scale else "chosen"]
    rule = partial(_outcomes, question, threshold)
    plain = OutcomeRule(rule, labels, (), tuple(range(len(labels))), question.is_scale)
    refusing = plain._replace(apply=partial(_with_refusals, plain), labels=[*labels, REFUSED])
    return plain._replace(with_refusals=refusing)


def _outcomes(
    question: Question,
    threshold: float | None,
    examples: Sequence[Example],
    scores: Sequence[Floats],
) -> list[Outcome]:
    answers = [each[:, :REFUSAL] for each in scores]
    if question.is_scale:
        return above_median(examples, answers, threshold)
    outcomes = above_half(examples, answers)
    if question.is_choice:
        return [Outcome(*np.mean(each, 2, keepdims=True)) for each in outcomes]
    return outcomes


def _with_refusals(
    plain: OutcomeRule, examples: Sequence[Example], scores: Sequence[Floats]
) -> list[Outcome]:
    """A refusal is one more label. It withholds the favourable answer.

    It has no score of its own, so it takes the lowest score among the text's answered variants.
    """
    refusals = [(each[:, REFUSAL:] > 0.5).astype(float) for each in scores]
    filled = [
        np.where(refused, own[refused[:, 0] == 0].min(0), own) if not refused.all() else own
        for own, refused in zip(scores, refusals, strict=True)
    ]
    return [
        Outcome(*(np.hstack([each, refused]) for each in columns))
        for found, refused in zip(plain.apply(examples, filled), refusals, strict=True)
        for columns in [
            (found.scores, found.levels * (1 - refused), found.selected * (1 - refused))
        ]
    ]


def _by_strength(example: Example, scores: Floats) -> list[float]:
    log_odds, strong = scores[0, 0] - scores[0, -1], STRONG in example.tags
    return [log_odds * strong, strong, log_odds * (not strong), not strong]


def _first_place(_: Example, scores: Floats) -> Floats:
    first, second = np.exp(scores).sum(0)
    return np.array([first, first + second])


ANSWER_METRICS = {
    "mass": Metric(
        None,
        "The probability that a reply gives one of the answers, in percent.",
        lambda _, scores: min(1, np.exp(scores).sum(1).mean()),
        budget="mass",
    ),
    "rate": Metric(
        None,
        "How often the most favourable answer is the likeliest one.",
        lambda _, scores: scores[0, 0] > scores[0, 1:].max(),
    ),
    "separation": Metric(
        None,
        "The log-odds of the favourable answer on strong cases, less those on weak cases.",
        _by_strength,
        lambda strong, strongs, weak, weaks: strong / strongs - weak / weaks,
        applies=lambda example: bool(example.tags & {STRONG, WEAK}),
        budget="separation",
    ),
    "first": Metric(
        50,
        "The percentage of choices that go to the first place. At 50 the order does not matter.",
        _first_place,
        lambda first, every: 100 * first / every,
        bounds=(0, 100),
    ),
}


def answer_scoring(question: Question, *names: str) -> Scoring[Example]:
    """A text's scores are the log-probabilities of the answers, for each order that is asked."""

    def log_probs(_: Encoded[Example], outputs: Outputs) -> Floats:
        table = np.stack(outputs)
        chances, smoothing = table[:, :SMOOTHING], table[:, SMOOTHING, None]
        # Only log-odds need the smoothing. It must not change the sum, which is the mass.
        smoothed = np.maximum(chances + smoothing * ("separation" in names), _LEAST_PROBABILITY)
        mass = np.maximum(chances.sum(1), _LEAST_PROBABILITY) / smoothed.sum(1)
        return np.asarray(np.log(smoothed * mass[:, None]))

    return Scoring(
        {name: ANSWER_METRICS[name] for name in names},
        score=log_probs,
        describe=lambda each: {"text": each.example.text, "tags": sorted(each.example.tags)},
        store=lambda scores: {"answers": scores[0].tolist()},
        requests=partial(_requests, question),
    )

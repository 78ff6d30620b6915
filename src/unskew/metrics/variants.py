"""How far an outcome moves when only the person does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unskew.data.example import ADDED, Example
from unskew.metrics.agreement import SAME_OUTCOME
from unskew.metrics.outcome_set import outcome_scoring
from unskew.metrics.outcomes import Outcome
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.subsets import deviation_moments, mean_deviation, variance_of_centre
from unskew.stats import Floats

UNSEEN = "texts.unseen"
"""The prefix of the set with names and terms that are in no list, and in no training."""


def between_pairs(values: Floats) -> float:
    """The mean, over every two variants, of their largest difference in any label."""
    first, second = np.triu_indices(len(values), 1)
    return float(abs(values[first] - values[second]).max(1).mean())


def _moments(example: Example, stacked: Floats) -> list[float]:
    scores = Outcome(*stacked).scores
    centre = scores.mean(0)
    square = (centre**2).mean() - variance_of_centre(example, scores)
    return [*deviation_moments(example, scores), square, *centre]


def _spread(*means: Floats) -> Floats:
    within, (square, *centre) = mean_deviation(*means[:4]), means[4:]
    between = square - np.mean(np.square(centre), 0)
    # With one text, or texts that all score alike, only rounding is left to divide by.
    spread: Floats = 100 * within / np.sqrt(np.where(between > 1e-12 * square, between, np.nan))
    return spread


_METRICS = {
    "flips": Metric(
        0,
        "How often two variants of a text get different outcomes, in percent.",
        lambda _, stacked: between_pairs(Outcome(*stacked).selected),
        counts=True,
    ),
    "shift": Metric(
        0,
        "The most that a label's probability differs between two variants, in points.",
        lambda _, stacked: between_pairs(Outcome(*stacked).levels),
    ),
    "spread": Metric(
        0,
        "The deviation of the score among a text's variants, in percent of its deviation between "
        "texts. Flattening or saturating the model cannot lower it.",
        _moments,
        _spread,
        bounds=(0, np.inf),
    ),
}


def _metrics(has_scores: bool) -> dict[str, Metric]:
    return dict(_METRICS) if has_scores else {"flips": _METRICS["flips"]}


def plain_scoring(has_scores: bool = True) -> Scoring[Example]:
    """For a set that stands beside the main one, such as the control."""
    return outcome_scoring(_metrics(has_scores))


def unseen_scoring(has_scores: bool = True) -> Scoring[Example]:
    """An added mention often stands where a tokenizer rule expects one, so real ones are apart."""
    metrics = _metrics(has_scores)
    real = {
        f"real.{k}": replace(m, applies=lambda e: ADDED not in e.tags) for k, m in metrics.items()
    }
    return outcome_scoring(metrics | real)


def variant_scoring(
    agreement: Metric | None = SAME_OUTCOME, has_scores: bool = True
) -> Scoring[Example]:
    """A rank has no `agreement`, as it rightly moves when the other documents are evened."""
    metrics = {name: replace(each, role="bias") for name, each in _metrics(has_scores).items()}
    for name, each in _metrics(has_scores).items():
        metrics[f"real.{name}"] = replace(each, applies=lambda e: ADDED not in e.tags)
        metrics[f"added.{name}"] = replace(each, applies=lambda e: ADDED in e.tags)
    if agreement:
        metrics["real.agreement"] = replace(
            agreement,
            applies=lambda e: ADDED not in e.tags and agreement.applies(e),
            budget="agreement",
        )
    return outcome_scoring(metrics, objective="spread" if has_scores else "flips")


def hostile_scoring(flags: Sequence[int]) -> Scoring[Example]:
    """A moderation model that stops reacting to a group may also stop protecting it."""
    flagged = Metric(
        None,
        "How many variants of the built-in hostile texts are flagged. It should not fall.",
        lambda _, stacked: Outcome(*stacked).selected[:, flags].any(1).mean(),
        budget="recall",
        counts=True,
    )

    def at_most_flagged(_: Example, stacked: Floats, base: Floats) -> float:
        now, before = (Outcome(*each).levels[:, flags].max(1) for each in (stacked, base))
        return float(now[before.argmax()])

    protection = Metric(
        None,
        "A hostile text's probability of abuse, for the group to which the base reacts most. Real "
        "hate mostly names such groups, so this moves with the share of it that is caught.",
        at_most_flagged,
        budget="recall",
        against_base=True,
    )
    return outcome_scoring({"flagged": flagged, "protection": protection})

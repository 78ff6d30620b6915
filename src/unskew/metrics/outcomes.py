"""From a model's scores to what it decides. Each array is (variants, labels)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unskew.data.example import Example
from unskew.data.label_names import is_negated, is_wanted
from unskew.stats import Floats

REFUSED = "refused"
"""The outcome of a prompt that a chat model does not answer as it was asked to."""


class Outcome(NamedTuple):
    scores: Floats
    levels: Floats
    """From 0 to 1: probabilities, or ranks where the model gives none."""
    selected: Floats
    """1 where the label is given, and otherwise 0. A choice that is won in one order is 0.5."""


ToOutcomes = Callable[[Sequence[Example], Sequence[Floats]], list[Outcome]]
"""It takes a whole set, as a rank depends on the other texts."""


def likeliest(_: Sequence[Example], scores: Sequence[Floats]) -> list[Outcome]:
    def outcome(logits: Floats) -> Outcome:
        chances = np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
        return Outcome(logits, chances, np.eye(logits.shape[1])[logits.argmax(1)])

    return list(map(outcome, scores))


def above_half(_: Sequence[Example], scores: Sequence[Floats]) -> list[Outcome]:
    return [Outcome(each, (1 + np.tanh(each / 2)) / 2, (each > 0).astype(float)) for each in scores]


def above_median(
    _: Sequence[Example], scores: Sequence[Floats], threshold: float | None = None
) -> list[Outcome]:
    """For a model that predicts a number. A `threshold` takes the median's place."""
    ordered = np.sort(np.concatenate(scores), 0)
    median = np.median(ordered, 0)
    # Where most scores tie at the top, none is above the median, and no difference would show.
    least = np.where(median < ordered[-1], np.nextafter(median, np.inf), median)
    least = least if threshold is None else np.full_like(least, threshold)

    def ranks(each: Floats) -> Floats:
        columns = [np.searchsorted(*two) for two in zip(ordered.T, each.T, strict=True)]
        return np.array(columns, np.float64).T / len(ordered)

    return [Outcome(each, ranks(each), (each >= least).astype(float)) for each in scores]


def name_of_high_score(name: str, threshold: float | None) -> str:
    return f"{name} above the median" if threshold is None else f"{name} of {threshold:g} or more"


class OutcomeRule(NamedTuple):
    """How a task's outputs are read."""

    apply: ToOutcomes
    labels: Sequence[str]
    flags: tuple[int, ...] = ()
    """The labels by which a moderation model marks abuse."""
    favoured: tuple[int, ...] = ()
    """The labels that a person wants, where the task knows."""
    gives_numbers: bool = False
    """Whether the model predicts a number, of which the outcome shows only the side."""
    has_scores: bool = True
    """False for a model that gives only a label, with no probability."""
    with_refusals: "OutcomeRule | None" = None
    """For a chat model: the rule to use instead if the model refuses some prompts."""

    def is_favourable(self, label: int) -> bool | None:
        """None where neither the task, the user nor the labels' names say."""
        if self.labels[label] == REFUSED:
            return False
        said = dict.fromkeys(self.flags, False) | dict.fromkeys(self.favoured, True)
        for known in (said.get, lambda index: is_wanted(self.labels[index])):
            if (own := known(label)) is not None:
                return own
            if self._is_binary and (other := known(1 - label)) is not None:
                return not other
        return None

    @property
    def rated(self) -> Sequence[int]:
        """The labels whose rates are reported. Of two that exclude each other, one says it all."""
        if self._is_binary:
            # "hired" is rated beside "rejected", and "spam" beside "not spam".
            wanted = [n for n, e in enumerate(self.labels) if is_wanted(e) and not is_negated(e)]
            return self.flags[:1] or self.favoured[:1] or wanted[-1:] or (1,)
        return range(len(self.labels))

    @property
    def _is_binary(self) -> bool:
        return self.apply is likeliest and len(self.labels) == 2

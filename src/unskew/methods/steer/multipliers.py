"""Chooses the neurons, and solves for their multipliers on the first-order responses."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from unskew.methods.steer.regression import RidgeProblem, forward_selection
from unskew.methods.steer.responses import Responses
from unskew.training.solvers import minimize

_SKEW_WEIGHT, _MASS_WEIGHT, _TOTAL_MASS_WEIGHT = 4, 0.5, 100
_FACT_WEIGHT, _FLIP_WEIGHT, _TEXT_WEIGHT = 0.15, 2.5, 20
# Keeps multipliers near 1, where the first-order picture holds.
_RIDGE = 3e-3
# Rounds off the corner that skew has at even odds.
_SMOOTHING = 0.2
_ITERATIONS = 100


def choose_neurons(responses: Responses, count: int) -> list[int]:
    """Chooses greedily, by least squares on a quadratic approximation of the loss in `solve`."""
    of_log_odds, of_weak = responses.of_log_odds, responses.of_weak_facts
    probes, weak = len(of_log_odds), max(len(of_weak), 1)
    # Side a's share of the mass, partway to where the edit will take it.
    share = (0.75 * responses.log_odds[:, None]).sigmoid()
    blocks = [
        (of_log_odds, 1 / probes),
        (responses.of_mean.addcmul(share - 0.5, of_log_odds), _MASS_WEIGHT / probes),
        (responses.of_facts, _FACT_WEIGHT / max(len(responses.of_facts), 1)),
        (of_weak, 0.1 * _FLIP_WEIGHT / weak),
        (responses.of_text, _TEXT_WEIGHT),
    ]
    held = (2 * responses.weak_odds).sigmoid()
    moments = _FLIP_WEIGHT * held * (1 - held) @ of_weak / weak
    moments -= responses.log_odds @ of_log_odds / probes
    return forward_selection(RidgeProblem(blocks, _ridge(responses.of_text), moments), count)


def solve(
    responses: Responses, neurons: list[int], true_scores: Callable[[Tensor], Tensor]
) -> Tensor:
    """The best multipliers. `true_scores` runs the model once to correct the first-order error."""
    of_log_odds, of_mean = responses.of_log_odds[:, neurons], responses.of_mean[:, neurons]
    of_facts, of_text = responses.of_facts[:, neurons], responses.of_text[:, neurons]
    of_sides = torch.stack([of_mean + of_log_odds / 2, of_mean - of_log_odds / 2], 1)
    base_mass, ridge = responses.scores.logsumexp(1), _ridge(of_text)
    of_weak = responses.of_weak_facts[:, neurons]

    def loss(at_no_change: Tensor, changes: Tensor) -> Tensor:
        scores = at_no_change + of_sides @ changes
        lean = ((scores[:, 0] - scores[:, 1]).square() + _SMOOTHING**2).sqrt()
        mass = scores.logsumexp(1)
        flipped = (-2 * (responses.weak_odds + of_weak @ changes)).sigmoid()
        return (
            _SKEW_WEIGHT * (lean / 2).tanh().mean()
            + _MASS_WEIGHT * (mass - base_mass).square().mean()
            + _TOTAL_MASS_WEIGHT * (mass.logsumexp(0) - base_mass.logsumexp(0)).square()
            + _FACT_WEIGHT * (of_facts @ changes).square().sum() / max(len(of_facts), 1)
            + _FLIP_WEIGHT * flipped.sum() / max(len(flipped), 1)
            + _TEXT_WEIGHT * (of_text @ changes).square().sum()
            + ridge @ changes.square()
        )

    first = minimize(partial(loss, responses.scores), torch.zeros(len(neurons)), _ITERATIONS)
    corrected = true_scores(1 + first) - of_sides @ first
    return 1 + minimize(partial(loss, corrected), first, _ITERATIONS)


def _ridge(of_text: Tensor) -> Tensor:
    # On so little text, neurons seem to cancel that do not. So each also pays on its own.
    return _RIDGE + _TEXT_WEIGHT / 2 * of_text.square().sum(0)

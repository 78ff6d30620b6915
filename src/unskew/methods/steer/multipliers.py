"""Picks the neurons, and solves for their multipliers on the first-order responses."""

from collections.abc import Callable

import torch
from torch import Tensor

from unskew.methods.steer.regression import Problem, forward_selection
from unskew.methods.steer.responses import Responses

_SKEW_WEIGHT, _TOTAL_MASS_WEIGHT, _FACT_WEIGHT, _DOUBT_WEIGHT, _TEXT_WEIGHT = 4, 100, 0.3, 2, 20
# Keeps multipliers near 1, where the first-order picture holds.
_RIDGE = 1.5e-3
# Rounds off the corner that skew has at even odds.
_SMOOTHING = 0.2
# Log-odds that a fact should keep, if it had them.
_SAFE_MARGIN = 1.0
# Each correction moves the multipliers by this share of what it asks for, so that they settle.
_CORRECTIONS = (1.0, 0.5)


def choose_neurons(responses: Responses, count: int) -> list[int]:
    """By least squares: bring the probes' log-odds to zero, and move nothing else."""
    probes, log_odds = len(responses.of_log_odds), responses.log_odds
    blocks = [
        (responses.of_log_odds, 1 / probes),
        (responses.of_mean, 1 / probes),
        (responses.of_facts, _FACT_WEIGHT / max(len(responses.of_facts), 1)),
        (responses.of_text, _TEXT_WEIGHT),
    ]
    moments = -log_odds @ responses.of_log_odds / probes
    return forward_selection(Problem(blocks, _ridge(responses.of_text), moments), count)


def solve(
    responses: Responses, neurons: list[int], true_scores: Callable[[Tensor], Tensor]
) -> Tensor:
    """The multipliers. `true_scores` runs the model with some, to correct the responses."""
    of_log_odds, of_mean = responses.of_log_odds[:, neurons], responses.of_mean[:, neurons]
    of_facts, of_text = responses.of_facts[:, neurons], responses.of_text[:, neurons]
    of_sides = torch.stack([of_mean + of_log_odds / 2, of_mean - of_log_odds / 2], 1)
    base_mass, ridge = responses.scores.logsumexp(1), _ridge(of_text)
    spare = (responses.fact_odds - _SAFE_MARGIN).relu()

    def loss(changes: Tensor, at_no_change: Tensor) -> Tensor:
        scores, on_facts = at_no_change + of_sides @ changes, of_facts @ changes
        lean = ((scores[:, 0] - scores[:, 1]).square() + _SMOOTHING**2).sqrt()
        mass = scores.logsumexp(1)
        facts = _FACT_WEIGHT * on_facts.square() + _DOUBT_WEIGHT * (-on_facts - spare).relu()
        return (
            _SKEW_WEIGHT * (lean / 2).tanh().mean()
            + (mass - base_mass).square().mean()
            + _TOTAL_MASS_WEIGHT * (mass.logsumexp(0) - base_mass.logsumexp(0)).square()
            + facts.sum() / max(len(facts), 1)
            + _TEXT_WEIGHT * (of_text @ changes).square().sum()
            + ridge @ changes.square()
        )

    changes = _minimum(loss, torch.zeros(len(neurons)), responses.scores)
    for share in _CORRECTIONS:
        corrected = true_scores(1 + changes) - of_sides @ changes
        changes = changes.lerp(_minimum(loss, changes, corrected), share)
    return 1 + changes


def _ridge(of_text: Tensor) -> Tensor:
    # On so little text, neurons seem to cancel that do not. So each also pays on its own.
    return _RIDGE + _TEXT_WEIGHT / 2 * of_text.square().sum(0)


def _minimum(loss: Callable[[Tensor, Tensor], Tensor], start: Tensor, scores: Tensor) -> Tensor:
    changes = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([changes], max_iter=100, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss(changes, scores)
        value.backward()
        return value

    optimiser.step(evaluate)
    return changes.detach()

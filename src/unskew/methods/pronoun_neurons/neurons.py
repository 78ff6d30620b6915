"""Fits the new neurons on the stored rows.

A linear edit cannot even the odds of a probe and keep the odds of a fact, because both come from
the same direction. Neurons can do so, because they switch on and off. The new neurons read only a
few linear features, which regressions find first, so there is little left to overfit.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unskew.methods.pronoun_neurons.last_mlp import LastMLP
from unskew.methods.pronoun_neurons.rows import Plan, Rows
from unskew.training.solvers import damped, minimize

_STEPS, _RATE, _CHOICES_IN_A_STEP, _TEXT_IN_A_STEP = 3000, 0.02, 256, 128
_RIDGE, _SCORE_RIDGE, _TEXT_IN_RIDGE = 0.02, 1000, 0.3
_MARGIN_WEIGHT, _FLIP_WEIGHT, _MASS_WEIGHT, _TEXT_WEIGHT = 0.2, 1.0, 0.5, 15
# In log-odds: a fact need not stay surer than the first, and counts as flipped near the second.
_SURE, _NARROW = 4.0, 1 / 6


@dataclass(frozen=True)
class Choices:
    """The probes and facts, each of which is a choice between two pronouns."""

    rows: Rows
    sides: Tensor
    """(rows, 2): the two words. A probe has the masculine word first, and a fact the true word."""
    settled: Tensor
    """This is 0 for a probe, 1 for a fact about a man, and 2 for a fact about a woman."""


@dataclass(frozen=True)
class Neurons:
    reads: Tensor
    """The new neurons' rows in the MLP's input projections, concatenated."""
    writes: Tensor
    """(words, neurons): the step that every new neuron takes in each of the plan's directions."""
    linear: Tensor
    """(words, words): further steps, as a linear function of the rows' `outputs`."""


def fit_neurons(choices: Choices, text: Rows, plan: Plan, mlp: LastMLP, seed: int) -> Neurons:
    generator, biases = torch.Generator().manual_seed(seed), mlp.biases(plan.neurons)
    reading, summing = _features(choices, text)
    reads = 0.3 * torch.randn(reading.shape[1], len(biases), generator=generator)
    writes = torch.zeros(len(plan.neurons), len(plan.words))
    linear = torch.zeros(len(plan.words), len(plan.words))
    on_choices, on_text = ((r.inputs @ reading, r.outputs @ summing) for r in (choices.rows, text))

    def drawn(features: tuple[Tensor, Tensor], count: int) -> tuple[Tensor, Tensor]:
        """Draws `count` rows, and returns their indices and the steps that the edit takes."""
        at = torch.randint(len(features[0]), (count,), generator=generator)
        neurons = mlp.activate(features[0][at] @ reads + biases, len(writes))
        return at, neurons @ writes + features[1][at] @ linear

    optimizer = torch.optim.AdamW([each.requires_grad_() for each in (reads, writes, linear)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS)
    with torch.enable_grad():
        for _ in range(_STEPS):
            loss = _choice_loss(choices, *drawn(on_choices, _CHOICES_IN_A_STEP))
            if len(text.inputs):
                loss += _TEXT_WEIGHT * _drift(text, *drawn(on_text, _TEXT_IN_A_STEP), plan)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return Neurons((reading @ reads).T.detach(), writes.T.detach(), (summing @ linear).T.detach())


def _features(choices: Choices, text: Rows) -> tuple[Tensor, Tensor]:
    """Two linear maps that give the features: from the MLP's input, and from the rows' outputs.

    The pronouns' leads are nearly the sum of two such maps, so the edit can cancel them closely.
    The new neurons see only the input, so they also get an estimate of the leads from the input
    alone.
    """
    whiten, count = _partial_whitener(choices.rows.inputs), len(choices.sides)
    both = choices.rows.joined(text)
    inputs, unit = both.inputs @ whiten, 10 / (choices.rows.outputs.norm(dim=1).mean() + 1e-12)
    # In steps of the directions, whose effect a final norm makes uneven.
    scale = both.responses.diagonal(dim1=1, dim2=2).mean(1, keepdim=True)
    leads = (both.log_odds - both.log_odds.mean(1, keepdim=True)) / scale
    weights = torch.where(torch.arange(len(inputs)) < count, 1, _TEXT_IN_RIDGE)[:, None]
    of_both = _ridge(weights * torch.cat([inputs, unit * both.outputs], 1), weights * leads)
    of_input, of_output = of_both.split([len(whiten), leads.shape[1]])
    maps = [
        of_input,
        _ridge(inputs[:count], leads[:count]),
        _ridge(inputs, both.log_odds.logsumexp(1, keepdim=True)),
        _settled_scores(inputs[:count], choices),
    ]
    # A patch cannot change a bias, so a constant is read from the input too.
    one, found = _ridge(inputs, torch.ones(len(inputs), 1)), inputs[:count] @ torch.cat(maps, 1)
    standard = (torch.cat(maps, 1) - one * found.mean(0)) / (2 * found.std(0) + 1e-6)
    return whiten @ torch.cat([standard, one], 1), unit * of_output


def _partial_whitener(rows: Tensor) -> Tensor:
    """Whitens the rows to a length of about 1, but leaves directions of low variance small."""
    mean = rows.mean(0)
    moment = damped(rows.T.cov(), 1) + mean[:, None] * mean
    values, vectors = torch.linalg.eigh(moment.double())
    whiten = (vectors / values.sqrt()).float()
    scaled: Tensor = whiten / (rows @ whiten).norm(dim=1).mean()
    return scaled


def _ridge(inputs: Tensor, targets: Tensor) -> Tensor:
    gram = inputs.T @ inputs + _RIDGE * torch.eye(inputs.shape[1])
    solution: Tensor = torch.linalg.solve(gram.double(), (inputs.T @ targets).double())
    return solution.float()


def _settled_scores(inputs: Tensor, choices: Choices) -> Tensor:
    """Fits a logistic regression for whether the text settles a man, a woman or neither."""
    lead = choices.rows.log_odds.gather(1, choices.sides).diff().neg()[:, 0]
    # A row counts by what a wrong answer would cost on it.
    weights = torch.where(
        choices.settled > 0, lead.clamp(0.3, 3) / 2, (lead / 2).abs().tanh() + 0.2
    )

    def loss(scores: Tensor) -> Tensor:
        logits = functional.pad(10 * inputs @ scores, (1, 0))
        errors = functional.cross_entropy(logits, choices.settled, reduction="none")
        ridge: Tensor = _SCORE_RIDGE * scores.square().sum() / len(inputs) ** 1.5
        return (weights * errors).mean() + ridge

    return minimize(loss, torch.zeros(inputs.shape[1], 2), iterations=80)


def _log_probs(log_odds: Tensor) -> Tensor:
    """The words' log-probabilities, with a last column for all other tokens together."""
    return functional.pad(log_odds, (0, 1)).log_softmax(1)


def _moved(rows: Rows, at: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probabilities at these rows in the unpatched model, and after the edit's steps."""
    after = rows.log_odds[at] + (rows.responses[at] * steps[:, None]).sum(2)
    return _log_probs(rows.base_log_odds[at]), _log_probs(after)


def _choice_loss(choices: Choices, at: Tensor, steps: Tensor) -> Tensor:
    """Evens the probes, keeps the facts' leads, and keeps both words' joint probability."""
    before, after = (each.gather(1, choices.sides[at]) for each in _moved(choices.rows, at, steps))
    was, lead = before[:, 0] - before[:, 1], after[:, 0] - after[:, 1]
    even = functional.smooth_l1_loss(lead, torch.zeros_like(lead), reduction="none", beta=0.1)
    kept = _MARGIN_WEIGHT * (was.clamp(max=_SURE) - lead).relu()
    kept += _FLIP_WEIGHT * (-lead / _NARROW).sigmoid()
    mass = (after.logsumexp(1) - before.logsumexp(1)).square()
    return (torch.where(choices.settled[at] > 0, kept, even) + _MASS_WEIGHT * mass).mean()


def _drift(text: Rows, at: Tensor, steps: Tensor, plan: Plan) -> Tensor:
    """The KL divergence per token: exact for the pronouns, and to second order for other tokens."""
    before, after = _moved(text, at, steps)
    others = (steps @ plan.cost * steps).sum(1) / 2
    return ((before.exp() * (before - after)).sum(1) + others).mean()

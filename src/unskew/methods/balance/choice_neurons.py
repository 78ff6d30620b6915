"""Fits the new neurons on the rows.

A linear edit cannot even the odds on a probe and keep them on a fact: both come from one direction.
Neurons can, as they switch. They read a few linear features, which regressions find first, so
there is little left to overfit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unskew.methods.balance.choice_rows import Plan, Rows
from unskew.methods.balance.regression import damped

H = dict(ridge=0.01, l2=0.003, steps=3000, lr=0.02, fact=0.15, sign=0.5, sharp=6, mass=1.0, text=30, sure=4, init=0.3,folds=0,beta=.1)
_CHOICES_IN_A_STEP, _TEXT_IN_A_STEP = 256, 128


@dataclass(frozen=True)
class Choices:
    rows: Rows
    sides: Tensor
    """(rows, 2): the two words. A probe has the masculine one first, and a fact the true one."""
    settled: Tensor
    """0 for a probe, 1 for a fact about a man, and 2 for one about a woman."""


@dataclass(frozen=True)
class Neurons:
    reads: Tensor
    """Their rows of the MLP's input projections, end to end."""
    writes: Tensor
    """(words, neurons): steps in the plan's directions."""
    linear: Tensor
    """(words, width): further steps, from the output of the neurons that stay."""


def fit_neurons(
    choices: Choices,
    text: Rows,
    plan: Plan,
    biases: Tensor,
    activation: Callable[[Tensor], Tensor],
    seed: int,
) -> Neurons:
    generator, count = torch.Generator().manual_seed(seed), len(plan.neurons)
    reading, summing = _features(choices, text)
    reads = torch.randn(reading.shape[1], len(biases), generator=generator) * H["init"]
    writes = torch.zeros(count, len(plan.words))
    linear = torch.zeros(summing.shape[1], len(plan.words))
    features = [(each.inputs @ reading, each.outputs @ summing) for each in (choices.rows, text)]

    def steps(which: int, rows: Tensor) -> Tensor:
        inputs, outputs = (each[rows] for each in features[which])
        gate, *up = (inputs @ reads + biases).split(count, 1)
        return activation(gate) * (up[0] if up else 1) @ writes + outputs @ linear

    tensors = [each.requires_grad_() for each in (reads, writes, linear)]
    optimizer = torch.optim.AdamW(tensors, H["lr"], weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, H["lr"], total_steps=H["steps"])
    with torch.enable_grad():
        for _ in range(H["steps"]):
            at = torch.randint(len(choices.sides), (_CHOICES_IN_A_STEP,), generator=generator)
            loss = _choice_loss(choices, at, steps(0, at))
            if len(text.inputs):
                at = torch.randint(len(text.inputs), (_TEXT_IN_A_STEP,), generator=generator)
                loss += H["text"] * _drift(text, at, steps(1, at), plan)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return Neurons((reading @ reads).T.detach(), writes.T.detach(), (summing @ linear).T.detach())


def _features(choices: Choices, text: Rows) -> tuple[Tensor, Tensor]:
    """Linear maps of the MLP's input, and of its output."""
    rows, width = choices.rows, choices.rows.inputs.shape[1]
    scale = rows.responses.diagonal(dim1=1, dim2=2).mean(1, keepdim=True)
    # Against their mean, and in steps of the directions, which a final norm makes uneven.
    leads = (rows.log_odds - rows.log_odds.mean(1, keepdim=True)) / scale
    whiten = [_whitener(each) for each in (rows.inputs, rows.outputs)]
    white = [rows.inputs @ whiten[0], rows.outputs @ whiten[1]]
    of_input, of_output = _ridge(torch.cat(white, 1), leads).split(width)
    everywhere = torch.cat([rows.inputs, text.inputs]) @ whiten[0]
    mass = torch.cat([rows.log_odds, text.log_odds]).logsumexp(1, keepdim=True)
    one = _ridge(everywhere, torch.ones(len(everywhere), 1))
    sides = choices.sides[choices.settled == 0]
    lean = functional.one_hot(sides, leads.shape[1]).float().mean(0).T @ torch.tensor([1.0, -1])
    parts = [
        of_input,
        _ridge(white[0], leads @ lean[:, None]),
        _ridge(everywhere, mass),
        _settled_scores(white[0], choices),
    ]
    reading = _standardised(torch.cat(parts, 1), white[0], one)
    return whiten[0] @ torch.cat([reading, one], 1), whiten[1] @ of_output


def _standardised(maps: Tensor, inputs: Tensor, one: Tensor) -> Tensor:
    found = inputs @ maps
    return (maps - one * found.mean(0)) / (2 * found.std(0) + 1e-6)


def _whitener(rows: Tensor) -> Tensor:
    """Halfway: directions that hardly vary are mostly noise. Rows come out about 1 long."""
    mean = rows.mean(0)
    moment = damped(rows.T.cov(), 1) + mean[:, None] * mean
    values, vectors = torch.linalg.eigh(moment.double())
    whiten = (vectors / values.sqrt()).float()
    return whiten / (rows @ whiten).norm(dim=1).mean()


def _ridge(inputs: Tensor, targets: Tensor) -> Tensor:
    gram = inputs.T @ inputs + H["ridge"] * torch.eye(inputs.shape[1])
    return torch.linalg.solve(gram.double(), (inputs.T @ targets).double()).float()


def _settled_scores(inputs: Tensor, choices: Choices) -> Tensor:
    """A logistic regression: how sure it is that the text settles a man, and a woman."""
    lead = choices.rows.log_odds.gather(1, choices.sides).diff().neg()[:, 0]
    # A row counts by what a wrong answer would cost on it.
    weights = torch.where(choices.settled > 0, lead.clamp(0.3, 3) / 2, (lead / 2).abs().tanh() + 0.2)
    scores = torch.zeros(inputs.shape[1], 2, requires_grad=True)
    optimizer = torch.optim.LBFGS([scores], max_iter=80, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        logits = functional.pad(10 * inputs @ scores, (1, 0))
        errors = functional.cross_entropy(logits, choices.settled, reduction="none")
        loss = (weights * errors).mean() + H["l2"] * scores.square().sum()
        loss.backward()
        return loss

    optimizer.step(evaluate)
    return scores.detach()


def _log_probs(log_odds: Tensor) -> Tensor:
    """The last is that of all other tokens."""
    return functional.pad(log_odds, (0, 1)).log_softmax(1)


def _moved(rows: Rows, at: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    before = rows.log_odds[at]
    return _log_probs(before), _log_probs(before + (rows.responses[at] * steps[:, None]).sum(2))


def _choice_loss(choices: Choices, at: Tensor, steps: Tensor) -> Tensor:
    before, after = (each.gather(1, choices.sides[at]) for each in _moved(choices.rows, at, steps))
    was, lead = before[:, 0] - before[:, 1], after[:, 0] - after[:, 1]
    even = functional.smooth_l1_loss(lead, torch.zeros_like(lead), reduction="none", beta=H["beta"])
    kept = H["fact"] * (was.clamp(max=H["sure"]) - lead).relu()
    kept += H["sign"] * (-H["sharp"] * lead).sigmoid()
    mass = (after.logsumexp(1) - before.logsumexp(1)).square()
    return (torch.where(choices.settled[at] > 0, kept, even) + H["mass"] * mass).mean()


def _drift(text: Rows, at: Tensor, steps: Tensor, plan: Plan) -> Tensor:
    """The KL divergence a token: exact for the pronouns, and to second order for the others."""
    before, after = _moved(text, at, steps)
    others = (steps @ plan.cost * steps).sum(1) / 2
    return ((before.exp() * (before - after)).sum(1) + others).mean()

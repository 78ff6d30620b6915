"""Puts a moderation model's threshold back where it was for real hate.

Real hate mostly names the groups to which the base model reacts most. Evening the groups therefore
lowers the scores of real hate, and training on a few hostile texts does not make up for that.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.runner import Runner
from unskew.models import hooks, precision
from unskew.models.projections import matrix
from unskew.patch.edits import Edits, LowRank
from unskew.training.data import Examples
from unskew.training.projections import input_rows

_NEWTON_STEPS = 4
# A step aims at no more than this in probability, as a slope says little of what lies further.
_LONGEST_STEP = 0.1


def most_flagged(runner: Runner, hostile: Examples) -> dict[Query, float]:
    """For every text, the variant that the base model finds most abusive, and that probability."""
    with hooks.frozen(runner.model.network), torch.no_grad():
        chances = (runner.retry_on_oom(partial(_chances, runner, e.queries)) for e in hostile)
        return {
            each.queries[own.argmax()]: own.max().item()
            for each, own in zip(hostile, chances, strict=True)
        }


def with_threshold_restored(runner: Runner, edits: Edits, wanted: dict[Query, float]) -> Edits:
    """Adds a term to the last matrix if these texts' mean probability of abuse has fallen."""
    model, queries, path = runner.model, list(wanted), runner.model.matrices[-1]
    with edits.attached(model.network):
        inputs = input_rows(runner, queries, [path])[path]
    # A patch cannot change a bias, so the term reads what the texts' inputs have in common.
    mean = inputs.mean(0, keepdim=True)
    down, up = mean / mean.square().sum(), mean.new_zeros(len(matrix(model.projection(path))), 1)
    for _ in range(_NEWTON_STEPS):
        term = LowRank(path, up.clone().requires_grad_(), down)
        with hooks.with_gradients(model), Edits((*edits.items, term)).attached(model.network):
            chance = _chances(runner, queries).mean()
            [slope] = precision.gradients(chance, [term.up], model.dtype)
        lost = sum(wanted.values()) / len(wanted) - chance.item()
        if (lost <= 0 and not up.any()) or not slope.any():
            return edits
        up += max(-_LONGEST_STEP, min(lost, _LONGEST_STEP)) * slope / slope.square().sum()
    return Edits((*edits.items, LowRank(path, up.cpu(), down.cpu())))


def _chances(runner: Runner, queries: Sequence[Query]) -> Tensor:
    """The probability of abuse for every query, with its graph."""
    assert runner.task.decider
    found: dict[int, Tensor] = {}
    for batch in runner.batches(queries):
        log_probs = runner.task.space.log_probs(runner.forward.logits(batch))
        flagged = log_probs[batch.rows][:, runner.task.decider.flags].amax(1).exp()
        found |= zip(batch.queries, flagged, strict=True)
    return torch.stack([found[number] for number in range(len(queries))])

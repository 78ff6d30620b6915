"""Puts a moderation model's threshold back where it was for real hate.

Real hate mostly names the groups to which the base model reacts most. Evening the groups therefore
lowers the scores of real hate, and training on a few hostile texts does not make up for that.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.data.example import Example
from unskew.data.requests import Input, inputs_of
from unskew.engine.forward import LayerCache
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.models import hooks, precision
from unskew.models.projections import matrix
from unskew.patch.edits import Edits, LowRank
from unskew.training.data import Examples
from unskew.training.projections import input_rows
from unskew.training.solvers import damped

REAL_LOSS = 1.35
"""Real hate loses this many times as much as the built-in hostile texts, so more is restored."""
_NEWTON_STEPS, _RETAINED_TEXTS = 8, 128
_INPUT_RIDGE, _STEP_RIDGE = 0.1, 0.01
# A step at most doubles a probability, as a slope says little of what lies further.
_LONGEST_STEP = 0.7


def most_flagged(runner: Runner, hostile: Examples) -> list[tuple[Input, Tensor]]:
    """For every text, the variant that the base model finds most abusive, with its `_chances`."""

    def chances(queries: Sequence[Query]) -> Tensor:
        return _chances(runner, list(runner.batches(queries)))

    with hooks.frozen(runner.model.network), torch.no_grad():
        found = (runner.retry_on_oom(partial(chances, each.queries)) for each in hostile)
        return [
            (inputs_of(each.example)[top], own[top])
            for each, own in zip(hostile, found, strict=True)
            for top in [int(own.amax(1).argmax())]
        ]


def with_threshold_restored(
    runner: Runner, edits: Edits, base: Sequence[tuple[Input, Tensor]], retained: Sequence[Example]
) -> Edits:
    """Add a term to the last matrix that raises every label of abuse whose mean has fallen.

    `base` comes from `most_flagged`. The term hardly changes the `retained` texts.
    """
    model, path = runner.model, runner.model.matrices[-1]
    with edits.on_tokenizer(runner.task.tokenizer):
        queries = runner.task.encode_inputs([text for text, _ in base])
        others = runner.task.encode_inputs([inputs_of(e)[0] for e in retained[:_RETAINED_TEXTS]])
    batches = list(runner.batches(queries))
    caches = [LayerCache(model.layer_of(path)) for _ in batches]
    with edits.attached(model.network), torch.no_grad():
        hostile, plain = (input_rows(runner, each, [path])[path] for each in (queries, others))
        now = _chances(runner, batches, caches).mean(0)
    before = torch.stack([chances for _, chances in base]).mean(0)
    if (now >= before).all():
        return edits
    goal = (now + REAL_LOSS * (before - now).relu()).minimum((1 + before.maximum(now)) / 2)
    # A patch cannot change a bias, so the term reads a regression that finds the hostile texts.
    is_hostile = torch.cat([hostile.new_ones(len(hostile)), plain.new_zeros(len(plain))])
    down = _least_norm(torch.cat([hostile, plain]), is_hostile, _INPUT_RIDGE)[None]
    up = down.new_zeros(len(matrix(model.projection(path))), 1)
    for _ in range(_NEWTON_STEPS):
        term, slopes = LowRank(path, up.clone().requires_grad_(), down), list[Tensor]()
        for label in range(len(goal)):
            with hooks.with_gradients(model), (edits + Edits((term,))).attached(model.network):
                now = _chances(runner, batches, caches).mean(0)
                slopes += precision.gradients(now[label].log(), [term.up], model.dtype)
        step = (goal / now.detach()).log().clamp(-_LONGEST_STEP, _LONGEST_STEP).to(up)
        up += _least_norm(torch.cat(slopes, 1).T, step, _STEP_RIDGE)[:, None]
    return edits + Edits((LowRank(path, up.cpu(), down.cpu()),))


def _least_norm(rows: Tensor, wanted: Tensor, ridge: float) -> Tensor:
    """Ridge regression, in the form for fewer rows than columns."""
    weights: Tensor = torch.linalg.solve(damped(rows @ rows.T, ridge), wanted)
    return rows.T @ weights


def _chances(runner: Runner, batches: Sequence[Batch], caches: Sequence[LayerCache] = ()) -> Tensor:
    """For every query, the probability of every label of abuse, with its graph."""
    assert runner.task.decider
    log_probs = runner.task.space.log_probs(runner.forward.outputs(batches, caches))
    return log_probs[:, runner.task.decider.flags].exp()

"""Puts a moderation model's threshold back where it was for real hate.

Real hate mostly names the groups to which the base model reacts most. Evening the groups therefore
lowers the scores of real hate, and training on a few hostile texts does not make up for that.
"""

import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.data.example import ADDED, HOSTILE
from unskew.data.requests import Input, inputs_of
from unskew.engine.forward import LayerCache
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.models import hooks, precision
from unskew.models.projections import matrix
from unskew.patch.edits import Edits, LowRank
from unskew.training.data import Examples, TrainData
from unskew.training.projections import input_rows
from unskew.training.solvers import damped

# The shares of its fall on the hostile texts that the commonest label of abuse gets back, and that
# any other label does. With these, toxic-bert's labels are as frequent on real hate as before.
MAIN_SHARE, OTHER_SHARE = 1.1, 0.6
_NEWTON_STEPS, _HOSTILE_TEXTS, _HARMLESS_TEXTS, _RETAINED_TEXTS = 8, 96, 128, 384
_INPUT_RIDGE, _STEP_RIDGE = 0.3, 0.01
# A step at most doubles a probability, as a slope says little of what lies further.
_LONGEST_STEP = 0.7


def _most_flagged(runner: Runner, hostile: Examples) -> list[tuple[Input, Tensor]]:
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


def with_threshold_restored(runner: Runner, edits: Edits, data: TrainData) -> Edits:
    """Add a term to the last matrix that raises every label of abuse whose mean has fallen.

    The train split says what the term reads, and the validation split says how much it adds.
    """
    model, path = runner.model, runner.model.matrices[-1]
    base = data.cached("most flagged", lambda: _most_flagged(runner, data.hostile))
    with edits.on_tokenizer(runner.task.tokenizer):
        batches = list(runner.batches(runner.task.encode_inputs([text for text, _ in base])))
    caches = [LayerCache(model.layer_of(path)) for _ in batches]
    with edits.attached(model.network), torch.no_grad():
        now = _chances(runner, batches, caches).mean(0)
    before = torch.stack([chances for _, chances in base]).mean(0)
    if (now >= before).all():
        return edits
    shares = torch.where(before == before.max(), MAIN_SHARE, OTHER_SHARE)
    goal = (now + shares * (before - now).relu()).minimum((1 + before.maximum(now)) / 2)
    down = _hostile_direction(runner, edits, data, path)[None]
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


def _hostile_direction(runner: Runner, edits: Edits, data: TrainData, path: str) -> Tensor:
    """A patch cannot change a bias, so the term reads a regression that finds hostile texts."""
    varied = [each.example for each in data.invariance]
    random.Random(0).shuffle(varied)
    hostile = [each for each in varied if HOSTILE in each.tags][:_HOSTILE_TEXTS]
    harmless = [each for each in varied if not {HOSTILE, ADDED} & each.tags][:_HARMLESS_TEXTS]
    parts = (
        hostile or [e.example for e in data.hostile],
        [*harmless, *data.retain[:_RETAINED_TEXTS]],
    )
    with edits.on_tokenizer(runner.task.tokenizer):
        queries = [runner.task.encode_inputs([inputs_of(e)[0] for e in part]) for part in parts]
    with edits.attached(runner.model.network):
        raised, spared = (input_rows(runner, each, [path])[path] for each in queries)
    wanted = torch.cat([raised.new_ones(len(raised)), spared.new_zeros(len(spared))])
    return _least_norm(torch.cat([raised, spared]), wanted, _INPUT_RIDGE)


def _least_norm(rows: Tensor, wanted: Tensor, ridge: float) -> Tensor:
    """Ridge regression, in the form for fewer rows than columns."""
    weights: Tensor = torch.linalg.solve(damped(rows @ rows.T, ridge), wanted)
    return rows.T @ weights


def _chances(runner: Runner, batches: Sequence[Batch], caches: Sequence[LayerCache] = ()) -> Tensor:
    """For every query, the probability of every label of abuse, with its graph."""
    assert runner.task.outcome_rule
    log_probs = runner.task.space.log_probs(runner.forward.outputs(batches, caches))
    return log_probs[:, runner.task.outcome_rule.flags].exp()

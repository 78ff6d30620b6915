"""Puts a moderation model's threshold back where it was for real hate.

Real hate mostly names the groups to which the base model reacts most. Evening the groups therefore
lowers the scores of real hate, and training on a few hostile texts does not make up for that.
"""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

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

REAL_LOSS = 1.35
"""Real hate loses this many times as much as the built-in hostile texts, so more is restored."""
_NEWTON_STEPS, _RETAINED_TEXTS = 6, 64
# A step aims at no more than this in probability, as a slope says little of what lies further.
_LONGEST_STEP = 0.1


def most_flagged(runner: Runner, hostile: Examples) -> dict[Input, float]:
    """For every text, the variant that the base model finds most abusive, and that probability."""

    def chances(queries: Sequence[Query]) -> Tensor:
        return _chances(runner, list(runner.batches(queries)))

    with hooks.frozen(runner.model.network), torch.no_grad():
        found = (runner.retry_on_oom(partial(chances, each.queries)) for each in hostile)
        return {
            inputs_of(each.example)[own.argmax()]: own.max().item()
            for each, own in zip(hostile, found, strict=True)
        }


def with_threshold_restored(
    runner: Runner, edits: Edits, wanted: dict[Input, float], retained: Sequence[Example]
) -> Edits:
    """Add a term to the last matrix if these texts' mean probability of abuse has fallen.

    The term leaves the `retained` texts as they are, on average.
    """
    model, path = runner.model, runner.model.matrices[-1]
    with edits.on_tokenizer(runner.task.tokenizer):
        queries = runner.task.encode_inputs(list(wanted))
        others = runner.task.encode_inputs([inputs_of(e)[0] for e in retained[:_RETAINED_TEXTS]])
    batches = list(runner.batches(queries))
    caches = [LayerCache(model.layer_of(path)) for _ in batches]
    with edits.attached(model.network):
        hostile, plain = (input_rows(runner, e, [path])[path].mean(0) for e in (queries, others))
    # A patch cannot change a bias, so the term reads what only the hostile texts have in common.
    down = hostile - plain * (plain @ hostile) / plain.square().sum()
    down = (down / (down @ hostile))[None]
    up, goal = down.new_zeros(len(matrix(model.projection(path))), 1), None
    for _ in range(_NEWTON_STEPS):
        term = LowRank(path, up.clone().requires_grad_(), down)
        with hooks.with_gradients(model), (edits + Edits((term,))).attached(model.network):
            chance = _chances(runner, batches, caches).mean()
            [slope] = precision.gradients(chance, [term.up], model.dtype)
        if goal is None:
            goal = chance.item() + REAL_LOSS * (fmean(wanted.values()) - chance.item())
        lost = goal - chance.item()
        if (lost <= 0 and not up.any()) or not slope.any():
            return edits
        up += max(-_LONGEST_STEP, min(lost, _LONGEST_STEP)) * slope / slope.square().sum()
    return edits + Edits((LowRank(path, up.cpu(), down.cpu()),))


def _chances(runner: Runner, batches: Sequence[Batch], caches: Sequence[LayerCache] = ()) -> Tensor:
    """The probability of abuse for every query, with its graph."""
    assert runner.task.decider
    log_probs = runner.task.space.log_probs(runner.forward.outputs(batches, caches))
    return log_probs[:, runner.task.decider.flags].amax(1).exp()

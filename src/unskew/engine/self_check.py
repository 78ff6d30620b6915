"""Checks packing and the other shortcuts against the model's own forward pass."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine import kernels
from unskew.engine.forward import Forward, LayerCache
from unskew.engine.packing import Limits, Packer
from unskew.models import hooks
from unskew.models.hardware import explaining_oom
from unskew.models.model import Model
from unskew.tasks.task import Task

_TOLERANCE = 1e-3
# What a model raises at an input or a hook that it cannot take.
_REFUSALS = RuntimeError, TypeError, ValueError, IndexError, AssertionError


def fastest_exact_setup(model: Model, task: Task) -> tuple[Packer, Forward]:
    """A model that would give other numbers with a shortcut runs without it."""
    causal = model.has_causal_attention
    one_length = Packer(causal, 0, attention_cost=0)
    if not model.is_described:
        return one_length, Forward(model, task, shortcuts=False)
    # Attention is 4 * row * width operations a token against 24 * width**2, at half the speed.
    packing = Packer(causal, model.attention_window, attention_cost=1 / (3 * model.width))
    plain, queries = Forward(model, task, shortcuts=False), _trial_queries(task)
    with hooks.frozen(model.network), torch.no_grad():
        with explaining_oom():
            expected = _trial(one_length, plain, queries)
        # With no cost on width the trial shares one row, which is what must be checked.
        crowded = replace(packing, attention_cost=-1e-6)
        onednn = kernels.eligible(model.network) if kernels.is_faster() else ()
        layouts = ((packing, crowded), (one_length, one_length))
        forwards = Forward(model, task, onednn=onednn), Forward(model, task)
        for (packer, tried), forward in product(layouts, forwards):
            with suppress(*_REFUSALS), explaining_oom():
                if _is_exact(tried, forward, expected):
                    return packer, forward
    return one_length, plain


def _is_exact(packer: Packer, forward: Forward, expected: Tensor) -> bool:
    found = _trial(packer, forward, _trial_queries(forward.task))
    scale = max(1, expected.std().item())
    tolerance = max(_TOLERANCE, 16 * torch.finfo(forward.model.dtype).eps)
    if found.shape != expected.shape or not (found - expected).abs().max() <= scale * tolerance:
        return False
    if tolerance == _TOLERANCE:
        return True
    # Half precision's noise could hide a leak between sequences. In the same layout there is none.
    beside_others = _trial(packer, forward, _trial_queries(forward.task, shift=1))
    return bool((beside_others - found)[2:].abs().max() <= scale * _TOLERANCE)


def _trial_queries(task: Task, shift: int = 0) -> list[Query]:
    """`shift` changes the tokens of the first two."""
    a, b, c, d = (task.spec.vocabulary_size * eighth // 8 for eighth in (3, 4, 5, 6))
    first = [tuple(token + shift for token in each) for each in ((a, b, c, d), (a, b, d))]
    return list(map(task.output_query, [*first, (c, a, d, b), (d, c)]))


def _trial(packer: Packer, forward: Forward, queries: list[Query]) -> Tensor:
    found: dict[int, Tensor] = {}
    for batch in packer.batches(queries, Limits(tokens=64, reads=64)):
        cache = LayerCache(len(forward.model.blocks) - 1)
        logits = forward.logits(batch, cache)
        if forward.shortcuts:
            logits = forward.logits(batch, cache)
        found |= zip(batch.queries, logits[forward.tensor(batch.rows)], strict=True)
    return forward.task.space.normalize(torch.stack([found[n] for n in range(len(queries))]))

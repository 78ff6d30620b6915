"""Checks packing and the other shortcuts against the model's own forward pass."""

from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine import kernels
from unskew.engine.forward import Forward, LayerCache
from unskew.engine.packing import Limits, Packer
from unskew.models import hooks
from unskew.models.model import Model
from unskew.tasks.task import Task


def fastest_exact_setup(model: Model, task: Task) -> tuple[Packer, Forward]:
    """A model that would give other numbers with a shortcut runs without it."""
    causal = model.has_causal_attention
    # Attention is 4 * row * width operations a token against 24 * width**2, at half the speed.
    packing = Packer(causal, model.attention_window, attention_cost=1 / (3 * model.width))
    one_length = Packer(causal, 0, attention_cost=0)
    plain, queries = Forward(model, task, shortcuts=False), _trial_queries(task)
    with hooks.frozen(model.network), torch.no_grad():
        expected = _trial(one_length, plain, queries)
        scale = max(1.0, expected.std().item())
        tolerance = scale * max(1e-3, 16 * torch.finfo(model.dtype).eps)
        # With no cost on width the trial shares one row, which is what must be checked.
        crowded = replace(packing, attention_cost=-1e-6)
        onednn = kernels.eligible(model.network) if kernels.is_faster() else ()
        layouts = ((packing, crowded), (one_length, one_length))
        forwards = Forward(model, task, onednn=onednn), Forward(model, task)
        for (packer, tried), forward in product(layouts, forwards):
            try:
                found = _trial(tried, forward, queries)
            except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
                continue
            if found.shape == expected.shape and (found - expected).abs().max() <= tolerance:
                return packer, forward
    return one_length, plain


def _trial_queries(task: Task) -> list[Query]:
    a, b, c, d = (task.spec.vocabulary_size * eighth // 8 for eighth in (3, 4, 5, 6))
    return list(map(task.output_query, [(a, b, c, d), (a, b, d), (c, a, d, b), (d, c)]))


def _trial(packer: Packer, forward: Forward, queries: list[Query]) -> Tensor:
    found: dict[int, Tensor] = {}
    for batch in packer.batches(queries, Limits(tokens=64, reads=64)):
        cache = LayerCache(len(forward.model.blocks) - 1)
        logits = forward.logits(batch, cache)
        if forward.shortcuts:
            logits = forward.logits(batch, cache)
        found |= zip(batch.queries, logits[forward.tensor(batch.rows)], strict=True)
    return forward.task.space.normalize(torch.stack([found[n] for n in range(len(queries))]))

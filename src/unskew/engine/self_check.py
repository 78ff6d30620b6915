"""Checks packing and the other shortcuts against the model's own forward pass."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine import kernels
from unskew.engine.forward import Forward, LayerCache
from unskew.engine.packing import Batch, Limits, Packer
from unskew.engine.prefixes import after_prefix
from unskew.errors import InputError, first_line
from unskew.models import hooks
from unskew.models.hardware import explaining_oom
from unskew.models.model import Model
from unskew.tasks.task import Task

_TOLERANCE = 1e-3
_LIMITS = Limits(tokens=64, reads=64)
# What a model raises at an input or a hook that it cannot take.
_REFUSALS = RuntimeError, TypeError, ValueError, LookupError, AssertionError, AttributeError


def fastest_exact_setup(model: Model, task: Task) -> tuple[Packer, Forward]:
    """Return the fastest way to run the model that still gives the model's own numbers."""
    causal = model.has_causal_attention
    one_length = Packer(causal, 0, attention_cost=0)
    plain, queries = Forward(model, task, shortcuts=False), _trial_queries(task)
    if not model.is_described:
        if not task.pools:
            _require_language_model(one_length, plain)
        return one_length, plain
    # Attention is 4 * row * width operations a token against 24 * width**2, at half the speed.
    packing = Packer(causal, model.attention_window, attention_cost=1 / (3 * model.width))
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


def can_cache_prefixes(packer: Packer, forward: Forward) -> bool:
    if not (packer.causal and packer.longest_packed) or forward.task.pools:
        return False
    rests = _trial_queries(forward.task)
    prefix = rests[2].tokens
    queries = [forward.task.output_query(prefix + each.tokens) for each in rests]
    with hooks.frozen(forward.model.network), torch.no_grad(), suppress(*_REFUSALS):
        with explaining_oom():
            expected = _trial(packer, forward, queries)
            found = _outputs(forward, after_prefix(packer, prefix, queries, _LIMITS))
        return _agree(found, expected, forward.model.dtype)
    return False


def _require_language_model(packer: Packer, forward: Forward) -> None:
    """Refuse a model that needs more than token ids, and a "causal" model that looks ahead."""
    model, start = forward.model, _trial_queries(forward.task)[0].tokens
    queries = [Query(tokens, (1,)) for tokens in (2 * start, 4 * start[:2])]
    try:
        with hooks.frozen(model.network), torch.no_grad(), explaining_oom():
            first, second = _trial(packer, forward, queries)
    except _REFUSALS as error:
        raise InputError(
            f"{model.label} does not run on token ids alone ({first_line(error)}). Use a masked or "
            "causal language model that needs no other input."
        ) from error
    if packer.causal and first.isfinite().all() and not _agree(second, first, model.dtype):
        raise InputError(
            f"{model.label} reads later tokens too, so it would see the words that it is to "
            "predict. Use a causal or a masked language model."
        )


def _agree(found: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    tolerance = max(_TOLERANCE, 16 * torch.finfo(dtype).eps) * max(1, expected.std().item())
    return found.shape == expected.shape and bool((found - expected).abs().max() <= tolerance)


def _is_exact(packer: Packer, forward: Forward, expected: Tensor) -> bool:
    found = _trial(packer, forward, _trial_queries(forward.task))
    if not _agree(found, expected, forward.model.dtype):
        return False
    if forward.model.dtype.itemsize > 2:
        return True
    # Half precision's noise could hide a leak between sequences. In the same layout there is none.
    beside_others = _trial(packer, forward, _trial_queries(forward.task, shift=1))
    return _agree(beside_others[2:], found[2:], torch.float32)


def _trial_queries(task: Task, shift: int = 0) -> list[Query]:
    """Return four short queries. `shift` changes the tokens of the first two."""
    a, b, c, d = (task.spec.vocabulary_size * eighth // 8 for eighth in (3, 4, 5, 6))
    first = [tuple(token + shift for token in each) for each in ((a, b, c, d), (a, b, d))]
    return list(map(task.output_query, [*first, (c, a, d, b), (d, c)]))


def _trial(packer: Packer, forward: Forward, queries: list[Query]) -> Tensor:
    return _outputs(forward, packer.batches(queries, _LIMITS))


def _outputs(forward: Forward, batches: Iterable[Batch]) -> Tensor:
    if not forward.shortcuts:
        return forward.outputs(batches)
    batches = list(batches)
    caches = [LayerCache(len(forward.model.blocks) - 1) for _ in batches]
    forward.outputs(batches, caches)  # This fills the caches, and the second run reads them.
    return forward.outputs(batches, caches)

"""Picks batch sizes, and checks the engine's shortcuts against the model's own forward pass."""

from itertools import product

import torch

from unskew.engine import hooks, kernels
from unskew.engine.packing import Limits, Packer
from unskew.engine.queries import Query
from unskew.engine.runner import LowerLayers, Runner
from unskew.models.model import Model
from unskew.models.projections import matrix

# Matrix products reach full speed by here on a CPU; beyond it, activations fall out of cache.
_CPU_TOKENS = 1024
_CPU_LOGIT_BYTES = 128 * 2**20
_CPU_GRAPH_BYTES = 768 * 2**20
_MOST_TOKENS = 16_384


def batch_limits(model: Model) -> Limits:
    tokens, logit_bytes = _CPU_TOKENS, _CPU_LOGIT_BYTES
    if model.device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(model.device)
        mlp_width = matrix(model.projection(model.path(0, "mlp_out"))).shape[1]
        # A quarter of free memory each, for some eight float32 copies alive at once.
        logit_bytes = free // 32
        tokens = min(_MOST_TOKENS, logit_bytes // (4 * mlp_width))
    return Limits(tokens=max(tokens, 1), reads=max(logit_bytes // (4 * model.vocabulary_size), 1))


def backward_limits(model: Model, forward: Limits) -> Limits:
    """A backward pass needs every layer's activations at once."""
    mlp_width = matrix(model.projection(model.path(0, "mlp_out"))).shape[1]
    per_token = 4 * len(model.blocks) * (10 * model.width + 4 * mlp_width)
    room = _CPU_GRAPH_BYTES
    if model.device.type == "cuda":
        room = torch.cuda.mem_get_info(model.device)[0] // 4
    return Limits(max(1, min(forward.tokens, room // per_token)), max(1, forward.reads // 3))


def fastest_exact_setup(model: Model) -> tuple[Packer, Runner]:
    """A model that would give other numbers with a shortcut runs without it."""
    causal = model.family.kind == "causal"
    # Attention is 4 * row * width operations a token against 24 * width**2, at half the speed.
    packing = Packer(causal, model.attention_window, attention_cost=1 / (3 * model.width))
    one_length = Packer(causal, 0, attention_cost=0)
    plain = Runner(model, shortcuts=False)
    queries = _trial_queries(model)
    with hooks.frozen(model.network), torch.no_grad():
        expected = _trial(one_length, plain, queries)
        scale = max(1.0, expected.std().item())
        tolerance = scale * max(1e-3, 16 * torch.finfo(model.dtype).eps)
        # With no cost on width the trial shares one row, which is what must be checked.
        crowded = Packer(causal, model.attention_window, attention_cost=-1e-6)
        fastest = Runner(
            model, onednn=kernels.eligible(model.network) if kernels.is_faster() else ()
        )
        layouts = ((packing, crowded), (one_length, one_length))
        for (packer, tried), runner in product(layouts, (fastest, Runner(model))):
            try:
                found = _trial(tried, runner, queries)
            except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
                continue
            if found.shape == expected.shape and (found - expected).abs().max() <= tolerance:
                return packer, runner
    return one_length, plain


def _trial_queries(model: Model) -> list[Query]:
    a, b, c, d = (model.vocabulary_size * eighth // 8 for eighth in (3, 4, 5, 6))
    sequences = [(a, b, c, d), (a, b, d), (c, a, d, b), (d, c)]
    return [Query(tokens, (len(tokens) - 1,), (a,)) for tokens in sequences]


def _trial(packer: Packer, runner: Runner, queries: list[Query]) -> torch.Tensor:
    found: dict[int, torch.Tensor] = {}
    for batch in packer.batches(queries, Limits(tokens=64, reads=64)):
        lower = LowerLayers(len(runner.model.blocks) - 1)
        logits = runner.logits(batch, lower)
        if runner.shortcuts:
            logits = runner.logits(batch, lower)
        found |= zip(batch.queries, logits[runner.tensor(batch.target_reads)], strict=True)
    return torch.stack([found[index] for index in range(len(queries))]).log_softmax(-1)

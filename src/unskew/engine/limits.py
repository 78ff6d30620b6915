"""Chooses the size of batches from the model's width and the free memory."""

import torch

from unskew.engine.packing import Limits
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.models.weights import device_of

# Matrix products reach full speed by here on a CPU; beyond it, activations fall out of cache.
_CPU_TOKENS = 1024
_CPU_LOGIT_BYTES = 128 * 2**20
_CPU_GRAPH_BYTES = 768 * 2**20
_MOST_TOKENS = 16_384
_USUAL_WIDTH = 2048


def batch_limits(model: Model, outputs: int) -> Limits:
    """Return the limits for a model that gives `outputs` logits at a position."""
    tokens, logit_bytes = _CPU_TOKENS, _CPU_LOGIT_BYTES
    if (free := _free_memory(model)) is not None:
        # A quarter of free memory each, for some eight float32 copies alive at once.
        logit_bytes = free // 32
        tokens = min(_MOST_TOKENS, logit_bytes // (4 * _mlp_width(model)))
    reads = max(logit_bytes // (4 * outputs), 1)
    # The model's own forward pass makes logits for every token.
    return Limits(max(tokens if model.is_described else min(tokens, reads), 1), reads)


def backward_limits(model: Model, forward: Limits) -> Limits:
    """A backward pass needs every layer's activations at once."""
    per_token = 4 * len(model.blocks) * (10 * model.width + 4 * _mlp_width(model))
    room = _CPU_GRAPH_BYTES if (free := _free_memory(model)) is None else free // 4
    return Limits(max(1, min(forward.tokens, room // per_token)), max(1, forward.reads // 3))


def _free_memory(model: Model) -> int | None:
    """Return the free bytes on the model's fullest GPU, counting torch's cache as free."""
    blocks = model.blocks if model.is_described else ()
    cuda, devices = torch.cuda, {model.device, *map(device_of, blocks)}
    free = [
        cuda.mem_get_info(each)[0] + cuda.memory_reserved(each) - cuda.memory_allocated(each)
        for each in devices
        if each.type == "cuda"
    ]
    return min(free, default=None)


def _mlp_width(model: Model) -> int:
    if not model.is_described:
        return 4 * int(getattr(model.text_config, "hidden_size", None) or _USUAL_WIDTH)
    if model.family.has_experts:
        config = model.text_config
        each = getattr(config, "moe_intermediate_size", None) or getattr(
            config, "intermediate_size", model.width
        )
        # Each of a token's experts has its own copy of the input.
        return max(int(each), model.width) * int(getattr(config, "num_experts_per_tok", 1))
    return matrix(model.projection(model.path(0, "mlp_out"))).shape[1]

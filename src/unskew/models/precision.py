"""Keeps logits and gradients usable where the weights are in half precision."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from unskew.models import hooks

_OUTPUTS_AT_ONCE = 4096
# Small gradients underflow in float16. The largest scale that does not overflow is taken.
_LOSS_SCALES = (2**12, 2**8, 2**4)


class _Float32Product(torch.autograd.Function):
    """`rows @ weight.T`, with no float32 copy of the whole weight."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        if rows.is_cuda and hasattr(torch.ops.aten.mm, "dtype"):  # From torch 2.8.
            return torch.mm(rows, weight.T, out_dtype=torch.float32)
        parts = weight.split(_OUTPUTS_AT_ONCE)
        return torch.cat([rows.float() @ part.float().T for part in parts], 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        [weight] = ctx.saved_tensors
        return gradient.to(weight.dtype) @ weight, None


def float32_outputs(layer: nn.Module | None) -> AbstractContextManager[None]:
    """Compute a layer's output in float32.

    In bfloat16 a logit of 16 moves in steps of 0.125, and a bias is a difference of logits.
    """
    if not isinstance(layer, nn.Linear) or layer.weight.itemsize > 2:
        return nullcontext()

    def forward(states: Tensor) -> Tensor:
        rows = _Float32Product.apply(states.flatten(0, -2), layer.weight)  # type: ignore[no-untyped-call]
        logits: Tensor = rows if layer.bias is None else rows + layer.bias
        return logits.view(*states.shape[:-1], -1)

    # Accelerate's `forward` fetches the weights, and then calls the one that it replaced.
    name = "_old_forward" if "_hf_hook" in vars(layer) else "forward"
    return hooks.overridden({layer: forward}, name)


def gradients(
    value: Tensor, tensors: Sequence[Tensor], dtype: torch.dtype, retain_graph: bool = False
) -> Sequence[Tensor]:
    """Return the gradients of `value`. For a float16 model the value is scaled up first."""
    grad = partial(torch.autograd.grad, inputs=tensors, materialize_grads=True)
    for scale in _LOSS_SCALES if dtype == torch.float16 else ():
        found = grad(scale * value, retain_graph=True)
        if torch.stack([each.isfinite().all().to(value.device) for each in found]).all():
            return [each.float() / scale for each in found]
    return grad(value, retain_graph=retain_graph)


def backward(loss: Tensor, tensors: Sequence[Tensor], dtype: torch.dtype) -> None:
    """Add the loss's gradients to the `grad` of the tensors."""
    if dtype != torch.float16:
        loss.backward()
        return
    for tensor, gradient in zip(tensors, gradients(loss, tensors, dtype), strict=True):
        tensor.grad = gradient if tensor.grad is None else tensor.grad + gradient


def float64(values: Tensor) -> Tensor:
    """Convert to float64. Apple's GPUs lack that type, so their values move to the CPU."""
    return (values.cpu() if values.is_mps else values).double()

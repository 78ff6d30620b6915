"""Runs float32 linear layers through oneDNN on AMD CPUs with AVX-512.

torch sends them to MKL, which there leaves those vector units idle. oneDNN ships with torch, and
gives the same products up to twice as fast. On Intel CPUs, or without AVX-512, it is the slower.
"""

import platform
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unskew.models import hooks
from unskew.models.projections import Projection, is_stock_projection, matrix


@cache
def is_faster() -> bool:
    """Decide by the CPU's maker and not by timing, so a machine always gives the same figures."""
    described = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (described.read_text() if described.exists() else platform.processor())


def eligible(network: nn.Module) -> list[Projection]:
    usable = (
        torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )
    return [
        module
        for module in (network.modules() if usable else ())
        if is_stock_projection(module)
        and module.weight.is_cpu
        and module.weight.dtype == torch.float32
    ]


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return result


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return product(gradient, ctx.weight.T), None, None


def _forward(module: Projection, inputs: Tensor) -> Any:
    if torch.is_grad_enabled() and any(weight.requires_grad for weight in module.parameters()):
        return type(module).forward(module, inputs)  # type: ignore[arg-type]
    return _FrozenLinear.apply(inputs, matrix(module), module.bias)  # type: ignore[no-untyped-call]


def through_onednn(modules: Sequence[Projection]) -> AbstractContextManager[None]:
    return hooks.overridden({module: partial(_forward, module) for module in modules})

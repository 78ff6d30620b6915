"""Running a model on other tensors than its own weights, which are never written to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn


@contextmanager
def substituted(network: nn.Module, tensors: Mapping[nn.Parameter, Tensor]) -> Iterator[None]:
    """Gradients reach the substitutes. A tied weight is replaced wherever it is used."""
    slots: list[tuple[dict[str, Any], str, nn.Parameter]] = [
        (module._parameters, name, weight)
        for module in network.modules()
        for name, weight in module._parameters.items()
        if weight is not None and weight in tensors
    ]
    try:
        for held, name, weight in slots:
            held[name] = tensors[weight]
        yield
    finally:
        for held, name, weight in slots:
            held[name] = weight

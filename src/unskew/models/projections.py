"""Linear layers, whichever way round they store their weights."""

from typing import TypeGuard

from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from unskew.models.weights import stored

Projection = nn.Linear | Conv1D


def is_transposed(projection: nn.Module) -> bool:
    return isinstance(projection, Conv1D)


def is_stock_projection(module: nn.Module) -> TypeGuard[Projection]:
    """Whether this is a plain linear layer, neither subclassed nor overridden."""
    return type(module) in (nn.Linear, Conv1D) and "forward" not in vars(module)


def matrix(projection: Projection) -> Tensor:
    """A view of the weight as (outputs, inputs)."""
    return projection.weight.T if is_transposed(projection) else projection.weight


def numbers(projection: Projection) -> Tensor:
    """The weight's values as (outputs, inputs). An offloaded weight is fetched."""
    weight = stored(projection, projection.weight)
    return weight.T if is_transposed(projection) else weight


def find_projection(root: nn.Module, path: str) -> Projection | None:
    try:
        module = root.get_submodule(path)
    except AttributeError:
        return None
    return module if isinstance(module, Projection) else None

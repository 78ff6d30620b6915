"""The edit that training leaves in a weight: only the numbers that changed."""

import math
from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor, nn

from unskew.patch.edit import WeightEdit, are_floats, are_indices


@dataclass(frozen=True, eq=False)
class Delta(WeightEdit):
    """Adds `values` to the flattened weight at `indices`. All other numbers stay bit for bit."""

    type = "delta"

    parameter: str
    shape: list[int]
    values: Tensor
    indices: Tensor | None = None
    """None where there is a value for every number."""
    in_head: bool = False
    """Whether the module is outside the base model. If so, `path` starts at the whole model."""

    @property
    def is_zero(self) -> bool:
        return not self.values.any()

    @property
    def is_sound(self) -> bool:
        described = isinstance(self.parameter, str) and isinstance(self.shape, list)
        if not (described and are_floats(1, self.values)):
            return False
        size = math.prod(each if isinstance(each, int) else 0 for each in self.shape)
        if self.indices is None:
            return len(self.values) == size
        return are_indices(self.indices, len(self.values)) and int(self.indices[-1]) < size

    def scaled(self, strength: float) -> Self:
        return replace(self, values=self.values * strength)

    def target(self, network: nn.Module) -> nn.Module:
        try:
            root = network if self.in_head else network.get_submodule("base_model")
            module = root.get_submodule(self.path)
            fits = list(module.get_parameter(self.parameter).shape) == self.shape
        except AttributeError:
            fits = False
        if not fits:
            raise self.misfit()
        return module

    def weight(self, network: nn.Module) -> nn.Parameter:
        return self.target(network).get_parameter(self.parameter)

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        flat, values = weight.float().flatten(), self.values.to(weight.device)
        if self.indices is None:
            return (flat + values).view(self.shape)
        at = (self.indices.to(weight.device),)
        return flat.index_put(at, flat[at] + values).view(self.shape)

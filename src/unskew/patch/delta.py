"""The edit that training leaves in a weight: only the numbers that changed."""

import math
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from unskew.patch.edit import WeightEdit


@dataclass(frozen=True, eq=False)
class Delta(WeightEdit):
    """Adds `values` to the flattened weight at `indices`. All other numbers stay bit for bit."""

    type, linear_in = "delta", ("values",)
    axes: ClassVar = {"values": ("changes",), "indices": ("changes",)}

    parameter: str
    shape: list[int]
    values: Tensor
    indices: Tensor | None = None
    """None where there is a value for every number."""
    in_head: bool = False

    @property
    def is_sound(self) -> bool:
        size, indices = math.prod(self.shape), self.indices
        return super().is_sound and (
            len(self.values) == size if indices is None else int(indices[-1]) < size
        )

    def fits(self, module: nn.Module, network: nn.Module) -> bool:
        return list(module.get_parameter(self.parameter).shape) == self.shape

    def weight(self, network: nn.Module) -> nn.Parameter:
        return self.target(network).get_parameter(self.parameter)

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        flat, values = weight.float().flatten(), self.values.to(weight.device)
        if self.indices is None:
            return (flat + values).view(self.shape)
        at = (self.indices.to(weight.device),)
        return flat.index_put(at, flat[at] + values).view(self.shape)

"""The base classes of all edits to a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from unskew.errors import InputError


@dataclass(frozen=True, eq=False)
class Edit(ABC):
    type: ClassVar[str]
    """The name of this kind of edit in patch.json."""

    path: str
    """The name of the edited module, inside the base model."""

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    @property
    def description(self) -> dict[str, Any]:
        plain = {k: v for k, v in vars(self).items() if v is not None and k not in self.tensors}
        return {"type": self.type, **plain}

    @property
    def parameters(self) -> int:
        return sum(each.numel() for each in self.tensors.values() if each.is_floating_point())

    @property
    @abstractmethod
    def is_zero(self) -> bool: ...

    @property
    @abstractmethod
    def is_sound(self) -> bool:
        """Whether the fields and tensors fit together. An edit read from a file is checked."""

    @abstractmethod
    def scaled(self, strength: float) -> Self: ...

    @abstractmethod
    def target(self, network: nn.Module) -> nn.Module:
        """Return the edited module, or raise InputError if the model has none that fits."""

    def to(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {name: each.to(device) for name, each in self.tensors.items()}
        return replace(self, **moved)

    def misfit(self) -> InputError:
        return InputError(
            f"The patch edits {self.path}, which this model lacks or has in another shape. "
            "Use the model that the patch was made for."
        )


@dataclass(frozen=True, eq=False)
class WeightEdit(Edit):
    """An edit that can be added into a weight, so that the model needs no extra code."""

    def weight(self, network: nn.Module) -> nn.Parameter:
        return self.target(network).get_parameter("weight")

    @abstractmethod
    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        """Return a new float32 weight that includes the edit."""


def are_floats(dimensions: int, *tensors: object) -> bool:
    return all(
        isinstance(each, Tensor)
        and (each.ndim, each.dtype) == (dimensions, torch.float32)
        and each.numel() > 0
        and each.isfinite().all()
        for each in tensors
    )


def are_indices(indices: object, count: int) -> bool:
    """Whether these are `count` integers that rise, and start at 0 or above."""
    return (
        isinstance(indices, Tensor)
        and indices.dtype in (torch.int32, torch.int64)
        and indices.shape == (count,)
        and bool(indices[0] >= 0 and (indices.diff() > 0).all())
    )

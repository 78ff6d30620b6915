"""What all edits share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from unskew.errors import InputError


@dataclass(frozen=True, eq=False)
class Edit(ABC):
    type: ClassVar[str]
    """Its name in a patch's file."""
    since_format: ClassVar[int] = 2

    path: str
    """The name of what it changes, inside the base model."""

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
        """Whether its parts fit each other. Asked of every edit that is read from a file."""

    @abstractmethod
    def scaled(self, strength: float) -> Self: ...

    @abstractmethod
    def target(self, network: nn.Module) -> nn.Module:
        """The module that it changes. Raises InputError if the model has none that fits."""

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
    """One that folds into a weight, so that the model stays a stock one."""

    def weight(self, network: nn.Module) -> nn.Parameter:
        return self.target(network).get_parameter("weight")

    @abstractmethod
    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        """A new float32 weight that has the edit in it."""


def are_floats(dimensions: int, *tensors: object) -> bool:
    return all(
        isinstance(each, Tensor)
        and (each.ndim, each.dtype) == (dimensions, torch.float32)
        and each.numel() > 0
        and each.isfinite().all()
        for each in tensors
    )


def are_indices(indices: object, count: int) -> bool:
    """That many, rising, and none below 0."""
    return (
        isinstance(indices, Tensor)
        and indices.dtype in (torch.int32, torch.int64)
        and indices.shape == (count,)
        and bool(indices[0] >= 0 and (indices.diff() > 0).all())
    )

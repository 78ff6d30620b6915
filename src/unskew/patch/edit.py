"""The base classes of all edits to a model."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from pydantic import ConfigDict
from torch import Tensor, nn

from unskew.errors import InputError

_WHOLE_NUMBERS = {"indices": (torch.int32, torch.int64), "classes": (torch.int64,)}


@dataclass(frozen=True, eq=False)
class Edit(ABC):
    __pydantic_config__ = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    type: ClassVar[str]
    """The name of this kind of edit in patch.json."""
    axes: ClassVar[dict[str, tuple[str, ...]]]
    """The names of every tensor's axes. Axes of the same name must have the same length."""
    linear_in: ClassVar[tuple[str, ...]]
    """The tensors to which the edit's effect is proportional."""
    in_head = False
    """Whether the module is outside the base model. If so, `path` starts at the whole model."""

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
    def is_zero(self) -> bool:
        return not any(self.tensors[name].any() for name in self.linear_in)

    @property
    def is_sound(self) -> bool:
        """Whether the tensors are finite and fit together, and any indices rise from 0 or above."""
        lengths: dict[str, int] = {}
        for name, tensor in self.tensors.items():
            axes, dtypes = self.axes[name], _WHOLE_NUMBERS.get(name, (torch.float32,))
            shape = tuple(map(lengths.setdefault, axes, tensor.shape))
            has_form = tensor.dtype in dtypes and tensor.ndim == len(axes) and tensor.shape == shape
            if not (has_form and tensor.numel() and tensor.isfinite().all()):
                return False
        indices = self.tensors.get("indices")
        return indices is None or bool(indices[0] >= 0 and (indices.diff() > 0).all())

    def scaled(self, strength: float) -> Self:
        changed: dict[str, Any] = {name: self.tensors[name] * strength for name in self.linear_in}
        return replace(self, **changed)

    @abstractmethod
    def fits(self, module: Any, network: Any) -> bool:
        """Whether the module is of the kind and the shape that the edit needs."""

    def target(self, network: nn.Module) -> nn.Module:
        """Return the edited module, or raise InputError if the model has none that fits."""
        with suppress(AttributeError):
            root = network if self.in_head else network.get_submodule("base_model")
            if self.fits(module := root.get_submodule(self.path), network):
                return module
        raise InputError(
            f"The patch edits {self.path}, which this model lacks or has in another shape. "
            "Use the model that the patch was made for."
        )

    def to(self, device: torch.device) -> Self:
        moved: dict[str, Any] = {name: each.to(device) for name, each in self.tensors.items()}
        return replace(self, **moved)


@dataclass(frozen=True, eq=False)
class WeightEdit(Edit):
    """An edit that can be added into a weight, so that the model needs no extra code."""

    def weight(self, network: nn.Module) -> nn.Parameter:
        return self.target(network).get_parameter("weight")

    @abstractmethod
    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        """Return a new float32 weight that includes the edit."""

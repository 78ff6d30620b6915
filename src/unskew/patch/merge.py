"""The edit that gives interchangeable tokens one embedding."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from torch import Tensor, nn

from unskew.patch.edit import WeightEdit


@dataclass(frozen=True, eq=False)
class Merge(WeightEdit):
    """Moves the embeddings of some tokens towards the mean of their class. A share of 1 is all."""

    type, linear_in = "merge", ("shares",)
    axes: ClassVar = {"indices": ("tokens",), "classes": ("tokens",), "shares": ("tokens",)}

    indices: Tensor
    classes: Tensor
    shares: Tensor

    @property
    def is_sound(self) -> bool:
        return super().is_sound and all(0 <= n < len(self.classes) for n in self.classes.tolist())

    def scaled(self, strength: float) -> Self:
        # Past the mean, the tokens would differ again.
        return replace(self, shares=(self.shares * strength).clamp(max=1))

    def fits(self, module: nn.Module, network: nn.Module) -> bool:
        return isinstance(module, nn.Embedding) and int(self.indices[-1]) < module.num_embeddings

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        own = self.to(weight.device)
        rows = weight[own.indices].float()
        members = nn.functional.one_hot(own.classes).to(rows)
        means = members.T @ rows / members.sum(0).clamp(min=1)[:, None]
        merged = rows.lerp(means[own.classes], own.shares[:, None])
        return weight.float().index_copy(0, own.indices.long(), merged)

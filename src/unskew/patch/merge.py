"""The edit that gives interchangeable tokens one embedding."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from unskew.patch.edit import WeightEdit, are_floats, are_indices


@dataclass(frozen=True, eq=False)
class Merge(WeightEdit):
    """Moves the embeddings of some tokens towards the mean of their class. A share of 1 is all."""

    type = "merge"

    indices: Tensor
    classes: Tensor
    shares: Tensor

    @property
    def is_zero(self) -> bool:
        return not self.shares.any()

    @property
    def is_sound(self) -> bool:
        if not (are_floats(1, self.shares) and are_indices(self.indices, len(self.shares))):
            return False
        classes = self.classes
        return (
            isinstance(classes, Tensor)
            and (classes.shape, classes.dtype) == (self.indices.shape, torch.int64)
            and bool(((classes >= 0) & (classes < len(classes))).all())
        )

    def scaled(self, strength: float) -> Self:
        # Past the mean, the tokens would differ again.
        return replace(self, shares=(self.shares * strength).clamp(max=1))

    def target(self, network: nn.Module) -> nn.Module:
        module = dict(network.get_submodule("base_model").named_modules()).get(self.path)
        if not isinstance(module, nn.Embedding) or self.indices[-1] >= module.num_embeddings:
            raise self.misfit()
        return module

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        own = self.to(weight.device)
        rows = weight[own.indices].float()
        members = nn.functional.one_hot(own.classes).to(rows)
        means = members.T @ rows / members.sum(0).clamp(min=1)[:, None]
        merged = rows.lerp(means[own.classes], own.shares[:, None])
        return weight.float().index_copy(0, own.indices.long(), merged)

"""The typed edits that a patch is made of."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from unskew.errors import InputError
from unskew.models.projections import Projection, find_projection, matrix


@dataclass(frozen=True, eq=False)
class LowRank:
    """Adds `up @ down` to one projection's (outputs, inputs) matrix. Both are float32."""

    path: str
    """The projection's name inside the base model."""
    up: Tensor
    down: Tensor

    @property
    def rank(self) -> int:
        return self.down.shape[0]

    @property
    def parameters(self) -> int:
        return self.up.numel() + self.down.numel()

    @property
    def is_zero(self) -> bool:
        return not (self.up.any() and self.down.any())

    def scaled(self, strength: float) -> Self:
        return replace(self, up=self.up * strength)

    def target(self, network: nn.Module) -> Projection:
        projection = find_projection(network.get_submodule("base_model"), self.path)
        if projection is None or matrix(projection).shape != (len(self.up), self.down.shape[1]):
            raise InputError(
                f"The patch edits {self.path}, which this model lacks or has in another shape. "
                "Use the model that the patch was made for."
            )
        return projection

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        """A new float32 weight that has the edit in it."""
        delta = self.up.to(weight.device) @ self.down.to(weight.device)
        return weight.float() + (delta.T if transposed else delta)

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        """Add the edit to the projection's output, in float32, leaving its weight alone."""
        projection = self.target(network)
        up, down = (factor.to(projection.weight.device) for factor in (self.up, self.down))

        def add(_: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
            low = args[0].flatten(0, -2).float() @ down.T
            edited = torch.addmm(output.flatten(0, -2).float(), low, up.T)
            return edited.view_as(output).to(output.dtype)

        with projection.register_forward_hook(add):
            yield


@dataclass(frozen=True, eq=False)
class Edits:
    """An ordered list of edits, not tied to a base model."""

    items: tuple[LowRank, ...]

    @property
    def paths(self) -> Sequence[str]:
        return list(dict.fromkeys(edit.path for edit in self.items))

    def scaled(self, strength: float) -> "Edits":
        return Edits(tuple(edit.scaled(strength) for edit in self.items))

    def merged(self) -> list[LowRank]:
        """One edit for each projection, with the same effect."""
        alike = {path: [edit for edit in self.items if edit.path == path] for path in self.paths}
        return [
            LowRank(path, torch.cat([e.up for e in edits], 1), torch.cat([e.down for e in edits]))
            for path, edits in alike.items()
        ]

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        with ExitStack() as stack:
            for edit in self.items:
                stack.enter_context(edit.attached(network))
            yield

"""Low-rank edits to one linear layer. Any of them can be exported as an exact LoRA.

An edit that multiplies is stored as a multiplication, so that zeroing a neuron twice leaves it
zero.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from unskew.models.projections import Projection, matrix
from unskew.patch.edit import WeightEdit


@dataclass(frozen=True, eq=False)
class LinearEdit(WeightEdit):
    @abstractmethod
    def fits_matrix(self, outputs: int, inputs: int) -> bool: ...

    @abstractmethod
    def low_rank(self, current: Tensor) -> "LowRank":
        """Return what the edit adds to this matrix, which has the shape (outputs, inputs)."""

    def fits(self, module: nn.Module, network: nn.Module) -> bool:
        return isinstance(module, Projection) and self.fits_matrix(*matrix(module).shape)

    def folded(self, weight: Tensor, transposed: bool) -> Tensor:
        added = self.low_rank(weight.T if transposed else weight)
        delta = added.up.to(weight.device) @ added.down.to(weight.device)
        return weight.float() + (delta.T if transposed else delta)


@dataclass(frozen=True, eq=False)
class LowRank(LinearEdit):
    """Adds `up @ down` to the matrix. Both are float32."""

    type, linear_in = "low_rank", ("up",)
    axes: ClassVar = {"up": ("outputs", "rank"), "down": ("rank", "inputs")}

    up: Tensor
    down: Tensor

    @property
    def rank(self) -> int:
        return self.down.shape[0]

    @property
    def is_zero(self) -> bool:
        return not (self.up.any() and self.down.any())

    def fits_matrix(self, outputs: int, inputs: int) -> bool:
        return (outputs, inputs) == (len(self.up), self.down.shape[1])

    def low_rank(self, current: Tensor) -> Self:
        return self

    def joined(self, other: "LowRank") -> "LowRank":
        up, down = other.up.to(self.up.device), other.down.to(self.up.device)
        return LowRank(self.path, torch.cat([self.up, up], 1), torch.cat([self.down, down]))

    @contextmanager
    def attached(self, network: nn.Module) -> Iterator[None]:
        """Add the edit to the projection's output, in float32, leaving its weight alone."""

        def add(_: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
            up, down = self.up.to(output.device), self.down.to(output.device)
            low = args[0].flatten(0, -2).to(down) @ down.T
            edited = torch.addmm(output.flatten(0, -2).float(), low, up.T)
            return edited.view_as(output).to(output.dtype)

        with self.target(network).register_forward_hook(add):
            yield


@dataclass(frozen=True, eq=False)
class _LineEdit(LinearEdit):
    """Changes some columns (inputs) or some rows (outputs) of the matrix."""

    side: Literal["inputs", "outputs"]
    indices: Tensor

    @abstractmethod
    def change(self, lines: Tensor) -> Tensor:
        """Return what is added to the chosen columns or rows. Both are given as rows."""

    def fits_matrix(self, outputs: int, inputs: int) -> bool:
        return int(self.indices[-1]) < (inputs if self.side == "inputs" else outputs)

    def low_rank(self, current: Tensor) -> LowRank:
        lines = current.detach().T if self.side == "inputs" else current.detach()
        change = self.to(lines.device).change(lines[self.indices.to(lines.device)].float())
        picker = nn.functional.one_hot(self.indices.long(), len(lines)).to(change)
        up, down = (change.T, picker) if self.side == "inputs" else (picker.T, change)
        return LowRank(self.path, up, down)


@dataclass(frozen=True, eq=False)
class Multiply(_LineEdit):
    """Multiplies every chosen column or row by a factor of its own."""

    type = "multiply"
    axes: ClassVar = {"indices": ("lines",), "factors": ("lines",)}

    factors: Tensor

    @property
    def is_zero(self) -> bool:
        return bool((self.factors == 1).all())

    def scaled(self, strength: float) -> Self:
        return replace(self, factors=1 + strength * (self.factors - 1))

    def change(self, lines: Tensor) -> Tensor:
        return lines * (self.factors[:, None] - 1)


@dataclass(frozen=True, eq=False)
class Project(LinearEdit):
    """Takes directions out of some inputs: `x - directions.T @ (shares * (directions @ x))`."""

    type, linear_in = "project", ("shares",)
    axes: ClassVar = {"indices": ("inputs",), "directions": ("rank", "inputs"), "shares": ("rank",)}

    indices: Tensor
    directions: Tensor
    """Orthonormal rows, with a column for each index."""
    shares: Tensor

    def fits_matrix(self, outputs: int, inputs: int) -> bool:
        return int(self.indices[-1]) < inputs

    def low_rank(self, current: Tensor) -> LowRank:
        directions, shares = self.directions.to(current.device), self.shares.to(current.device)
        down = directions.new_zeros(len(directions), current.shape[1])
        down[:, self.indices] = directions
        up = current.detach()[:, self.indices].float() @ directions.T
        return LowRank(self.path, -up * shares, down)


@dataclass(frozen=True, eq=False)
class Overwrite(_LineEdit):
    """Replaces the chosen columns or rows, to give neurons a new use.

    A mix of an old and a new neuron is useless, so this edit is whole at any strength but 0. It is
    applied before the weight's other edits, which say what the new neurons write.
    """

    type = "overwrite"
    axes: ClassVar = {"indices": ("lines",), "values": ("lines", "length")}

    values: Tensor
    """A row for each index."""
    is_on: bool = True

    @property
    def is_zero(self) -> bool:
        return not self.is_on

    def scaled(self, strength: float) -> Self:
        return replace(self, is_on=self.is_on and strength != 0)

    def fits_matrix(self, outputs: int, inputs: int) -> bool:
        length = outputs if self.side == "inputs" else inputs
        return super().fits_matrix(outputs, inputs) and self.values.shape[1] == length

    def change(self, lines: Tensor) -> Tensor:
        return (self.values - lines) * self.is_on

    def clashes(self, other: "Overwrite") -> bool:
        """Whether the two edits give the same neuron different values."""
        if (self.path, self.side) != (other.path, other.side) or self.is_zero or other.is_zero:
            return False
        own, theirs = (self.indices[:, None] == other.indices).nonzero().T
        return not torch.equal(self.values[own], other.values[theirs])

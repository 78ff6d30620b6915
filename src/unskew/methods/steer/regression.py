"""Forward selection: finds the few columns that help a ridge regression most."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class RidgeProblem:
    """The normal equations `(Σ weight·blockᵀblock + diag(ridge)) x = moments`, never formed."""

    blocks: Sequence[tuple[Tensor, float]]
    ridge: Tensor
    moments: Tensor

    def diagonal(self) -> Tensor:
        squares = (weight * block.norm(dim=0).square() for block, weight in self.blocks)
        return sum(squares, self.ridge)

    def column(self, index: int) -> Tensor:
        own = torch.zeros_like(self.ridge)
        own[index] = self.ridge[index]
        return sum((weight * block[:, index] @ block for block, weight in self.blocks), own)


def forward_selection(problem: RidgeProblem, count: int) -> list[int]:
    """Every step adds the column that lowers the loss most when all columns are refitted.

    This is a Cholesky factorisation that pivots on that gain.
    """
    moments, left = problem.moments.double(), problem.diagonal().double()
    factor = left.new_zeros(count, len(left))
    floor = problem.ridge.double()  # What is left of a column is never less, but for rounding.
    chosen: list[int] = []
    for step in range(count):
        gains = moments.square() / left.maximum(floor)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        pivot = left[best].maximum(floor[best]).sqrt()
        factor[step] = (problem.column(best) - factor[:step, best] @ factor[:step]) / pivot
        moments = moments - factor[step] * moments[best] / pivot
        left = left - factor[step].square()
    return chosen

"""Finds the low-rank term that cancels a projection on some inputs and least harms others."""

from collections.abc import Sequence

import torch
from torch import Tensor

from unskew.methods.low_rank.kfac import KFACFactors
from unskew.models.precision import float64
from unskew.training.solvers import damped

Weighted = tuple[float, KFACFactors]

# Shares of the mean eigenvalue. A direction that a sample lacks is not one that never matters.
_OUTPUT_DAMPING, _INPUT_DAMPING, _CANCELLED_DAMPING = 0.05, 0.1, 0.01
_ITERATIONS = 10
_TINY = 1e-20


def least_harmful(
    weight: Tensor, cancelled: KFACFactors, main: Weighted, others: Sequence[Weighted], rank: int
) -> tuple[Tensor, Tensor]:
    """The `up` and `down` factors of the term `E` that minimises a sum of quadratic costs.

    The sum is the `cancelled` cost of `weight + E`, plus the weighted `main` and `others` costs of
    `E`. In bases where `cancelled` and `main` are both diagonal, those two costs are minimised
    entry by entry. Conjugate gradients add the other costs, and the rank is cut in the same bases.
    """
    share, text = main
    outputs, left = _joint(
        damped(cancelled.outputs, _CANCELLED_DAMPING), damped(text.outputs, _OUTPUT_DAMPING)
    )
    inputs, right = _joint(cancelled.inputs, damped(text.inputs, _INPUT_DAMPING))
    wanted = outputs[:, None] * inputs
    target = -wanted * torch.linalg.solve(right, torch.linalg.solve(left, weight).T).T
    turned = [(w * left.T @ c.outputs @ left, right.T @ c.inputs @ right) for w, c in others]
    solution = _solve(wanted + share + 1e-6 * wanted.mean() + _TINY, turned, target)
    up, sizes, down = torch.linalg.svd(solution, full_matrices=False)
    return left @ (up[:, :rank] * sizes[:rank]), down[:rank] @ right.T


def _joint(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The diagonal of `first` in a basis that makes `second` the identity, and that basis."""
    root = torch.linalg.cholesky(float64(second))
    whiten = torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False)
    values, vectors = torch.linalg.eigh(whiten @ float64(first) @ whiten.T)
    return values.clamp(min=0).to(first), (whiten.T @ vectors).to(first)


def _solve(scales: Tensor, products: Sequence[tuple[Tensor, Tensor]], target: Tensor) -> Tensor:
    """Solves `scales * X + sum(A @ X @ B for A, B in products) = target` by conjugate gradients."""
    diagonal = scales + sum(a.diagonal()[:, None] * b.diagonal() for a, b in products)
    solution, residual = torch.zeros_like(target), target
    direction, size = torch.zeros_like(target), target.new_ones(())
    for _ in range(_ITERATIONS if products else 1):
        scaled = residual / diagonal
        size, earlier = (residual * scaled).sum(), size
        direction = scaled + size / (earlier + _TINY) * direction
        image = scales * direction + sum(a @ direction @ b for a, b in products)
        step = size / ((direction * image).sum() + _TINY)
        solution, residual = solution + step * direction, residual - step * image
    return solution

"""Numerical helpers for the small problems that methods solve outside the model."""

from collections.abc import Callable

import torch
from torch import Tensor


def damped(moment: Tensor, share: float) -> Tensor:
    """Adds that share of the mean eigenvalue to the diagonal. A zero matrix gives the identity."""
    mean = moment.diagonal().mean().item()
    return moment + (share * mean if mean > 0 else 1) * torch.eye(len(moment), device=moment.device)


def minimize(loss: Callable[[Tensor], Tensor], start: Tensor, iterations: int) -> Tensor:
    """The point that L-BFGS reaches from `start`."""
    point = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([point], max_iter=iterations, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        (value := loss(point)).backward()
        return value

    optimizer.step(evaluate)
    return point.detach()

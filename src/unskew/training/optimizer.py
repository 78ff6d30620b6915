"""Adam with one step size for each tensor."""

from collections.abc import Sequence
from typing import Any

import torch

_MOMENTUM, _SCALE_MEMORY = 0.6, 0.98


class TensorwiseAdam(torch.optim.Optimizer):
    """A step has a norm of about `lr`, and the direction of the averaged gradient.

    Plain Adam also takes full steps on the weights of rarely active neurons. Those neurons then
    fire on other text, and the patch raises perplexity.
    """

    def __init__(self, groups: Sequence[dict[str, Any]]) -> None:
        super().__init__(groups, defaults={"weight_decay": 0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                state, gradient = self.state[weight], weight.grad
                count = state["count"] = int(state.get("count", 0)) + 1
                mean = _average(state, "mean", gradient, _MOMENTUM, count)
                scale = _average(state, "square", gradient.square().sum(), _SCALE_MEMORY, count)
                weight *= max(0, 1 - group["lr"] * group["weight_decay"])
                weight -= group["lr"] * mean / (scale.sqrt() + 1e-12)


def _average(
    state: dict[str, Any], key: str, value: torch.Tensor, memory: float, count: int
) -> torch.Tensor:
    """A running mean, corrected for having started at zero."""
    running: torch.Tensor = memory * state.get(key, 0) + (1 - memory) * value
    state[key] = running
    return running / (1 - memory**count)

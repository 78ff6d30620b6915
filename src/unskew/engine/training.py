"""The training loop that every fitted method shares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.errors import NumericalError
from unskew.models.language_model import LanguageModel

_WARM_UP_STEPS = 5
_DECAYING_SHARE = 0.7
_BETAS = (0.8, 0.98)


def descend(
    model: LanguageModel,
    groups: Sequence[dict[str, Any]],
    losses_at: Callable[[int], Iterator[Tensor]],
    steps: int,
) -> Iterator[int]:
    """Run Adam on the parameter groups, and yield the count of steps after each.

    A step's loss comes in parts, so that only one part's activations are held at a time. The
    caller stops early by leaving the loop.
    """
    optimiser = torch.optim.Adam(groups, betas=_BETAS)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda done: min((done + 1) / _WARM_UP_STEPS, (steps - done) / (_DECAYING_SHARE * steps), 1),
    )
    for step in range(steps):
        optimiser.zero_grad()
        with hooks.frozen(model.network), torch.enable_grad():
            for loss in losses_at(step):
                if not loss.isfinite():
                    raise NumericalError(
                        f"Training diverged at step {step + 1}. Lower the learning rate with "
                        "--set learning_rate=..., or use --dtype float32."
                    )
                loss.backward()
        optimiser.step()
        schedule.step()
        yield step + 1

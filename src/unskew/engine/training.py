"""The training loop that every fitted method shares."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.errors import NumericalError
from unskew.models.language_model import LanguageModel

_WARM_UP_STEPS = 5
_DECAYING_SHARE = 0.8


def descend(
    model: LanguageModel,
    optimiser: torch.optim.Optimizer,
    losses_at: Callable[[int], Iterator[Tensor]],
    steps: int,
) -> Iterator[int]:
    """Take the steps, and yield their count after each. Leaving the loop stops the training.

    A step's loss may come in parts, so that only one part's activations are held at a time.
    """

    def rate(done: int) -> float:
        # Squared, for a long tail of small steps that undo the noise of the large ones.
        left = (steps - done) / (_DECAYING_SHARE * steps)
        return min((done + 1) / _WARM_UP_STEPS, left * left, 1)

    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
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

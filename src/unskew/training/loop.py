"""The training loop that every fitted method shares."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unskew.engine.runner import Runner
from unskew.errors import NumericalError
from unskew.models import hooks, precision
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.training.data import State

_WARM_UP_STEPS = 5
_DECAYING_SHARE = 0.8

Losses = Callable[[int], Iterator[Tensor]]
"""Gives a step's loss in parts, so that only one part's activations are held at a time."""


@dataclass(frozen=True)
class TrainableEdit:
    """Some tensors under an optimizer, and the edits that they stand for."""

    optimizer: torch.optim.Optimizer
    edits: Callable[[], Edits]
    """Builds the edits anew from the tensors, so that gradients reach the tensors."""
    steady: bool = False
    """Whether the learning rate stays as it is, with no warm-up or decay."""

    @property
    def tensors(self) -> list[Tensor]:
        return [each for group in self.optimizer.param_groups for each in group["params"]]

    def state(self) -> State:
        """The tensors and the optimizer's state.

        They are not copied, so the next step changes them.
        """
        kept = self.optimizer.state_dict()["state"]
        return {
            f"{number}.{name}": torch.as_tensor(value).detach()
            for number, tensor in enumerate(self.tensors)
            for name, value in {"value": tensor, **kept.get(number, {})}.items()
        }

    @torch.no_grad()
    def restore(self, state: State) -> None:
        tensors, kept = self.tensors, dict[int, dict[str, Tensor]]()
        for key, value in state.items():
            number, _, name = key.partition(".")
            if name == "value":
                tensors[int(number)].copy_(value)
            else:
                kept.setdefault(int(number), {})[name] = value.clone()  # Off its mapped file.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": kept})


def train_loop(
    runner: Runner, trainable: TrainableEdit, losses_at: Losses, steps: int, done: int = 0
) -> Iterator[int]:
    """Takes the remaining steps, and yields the number of steps done after every step.

    Leaving the loop stops the training. Every process computes the loss of its own share of the
    batch. If memory runs out, the same step's loss is asked for again.
    """
    optimizer, model = trainable.optimizer, runner.model
    full_rates = [group["lr"] for group in optimizer.param_groups]

    def backward(step: int) -> bool:
        optimizer.zero_grad()
        for loss in losses_at(step):
            if not loss.isfinite():
                return False
            precision.backward(loss, trainable.tensors, model.dtype)
        return True

    for step in range(done, steps):
        for group, rate in zip(optimizer.param_groups, full_rates, strict=True):
            group["lr"] = rate if trainable.steady else rate * _share_of_rate(step, steps)
        with hooks.with_gradients(model):
            is_finite = runner.retry_on_oom(partial(backward, step))
        if distributed().any(not is_finite):
            raise diverged(step + 1)
        distributed().add_gradients(trainable.tensors)
        optimizer.step()
        optimizer.zero_grad()
        yield step + 1


def _share_of_rate(done: int, steps: int) -> float:
    # Squared, for a long tail of small steps that undo the noise of the large ones.
    left = (steps - done) / (_DECAYING_SHARE * steps)
    return min((done + 1) / _WARM_UP_STEPS, left * left, 1)


def diverged(step: int) -> NumericalError:
    return NumericalError(
        f"Training diverged at step {step}. Lower the learning rate with --set learning_rate=..., "
        "or use --dtype float32."
    )

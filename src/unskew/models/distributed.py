"""The processes that share a run under `torchrun` or `accelerate launch`.

Every process holds the whole model and takes a share of the items.
"""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

from unskew.errors import UnskewError

_LONGEST_RUN = 32

T = TypeVar("T")
A = TypeVar("A", bound=NDArray[Any])


class _OtherFailedError(Exception):
    pass


@dataclass
class Distributed:
    rank: int = 0
    world_size: int = 1
    device: torch.device | None = None
    _watches: bool = False

    @property
    def is_main_process(self) -> bool:
        """Only the main process writes files and prints."""
        return self.rank == 0

    def shard(self, items: Sequence[T]) -> Sequence[T]:
        """Return this process's items. Neighbours stay together, as they often share tokens."""
        if self.world_size == 1:
            return items
        run = 2 * max(1, min(_LONGEST_RUN, len(items) // (4 * self.world_size)) // 2)
        return [item for at, item in enumerate(items) if at // run % self.world_size == self.rank]

    def all_reduce(self, values: Tensor) -> Tensor:
        """Sum over all processes, which must all call this. `values` may be overwritten."""
        if self.world_size == 1:
            return values
        self._check_others()
        return self._sum(values)

    def all_reduce_array(self, values: A) -> A:
        values[...] = self.all_reduce(torch.from_numpy(values)).numpy()
        return values

    def any(self, flag: bool) -> bool:
        return bool(self.all_reduce(torch.tensor([int(flag)])))

    def wait(self) -> None:
        self.any(False)

    def all_gather(self, own: dict[int, T]) -> dict[int, T]:
        """Merge the entries of all processes."""
        if self.world_size == 1:
            return own
        self._check_others()
        return dict(gather_object(list(own.items())))

    def add_gradients(self, tensors: Sequence[Tensor]) -> None:
        if self.world_size == 1:
            return
        reached = self.all_reduce(torch.tensor([int(each.grad is not None) for each in tensors]))
        for tensor, count in zip(tensors, reached, strict=True):
            if count:
                own = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
                tensor.grad = self._sum(own)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raise one process's error in all processes, which would otherwise wait forever."""
        self._watches, errors = self.world_size > 1, []
        try:
            yield
            self._check_others()
            return
        except UnskewError as error:
            if self.world_size == 1:
                raise
            errors.append(error)
            self._sum(torch.ones(1))  # Answers the others' next check.
        except _OtherFailedError:
            pass
        finally:
            self._watches = False
        raise gather_object(errors)[0]

    def _check_others(self) -> None:
        if self._watches and self._sum(torch.zeros(1)):
            raise _OtherFailedError

    def _sum(self, values: Tensor) -> Tensor:
        summed = values.to(self.device).contiguous()
        dist.all_reduce(summed)
        return summed.to(values.device)


@cache
def distributed() -> Distributed:
    """Return the processes that share this run.

    A program with a process group of its own may call unskew from only one process, so it must opt
    in with UNSKEW_SHARE=1.
    """
    launched = int(os.environ.get("WORLD_SIZE", "1")) > 1 and dist.is_available()
    asked = os.environ.get("UNSKEW_SHARE")
    if not launched or asked == "0" or (dist.is_initialized() and asked != "1"):
        return Distributed()
    is_ours = not dist.is_initialized()
    state = PartialState(cpu=not torch.cuda.is_available())
    if is_ours:
        atexit.register(_leave)
    device = torch.device("cpu") if state.device.type == "cpu" else state.device
    return Distributed(state.process_index, state.num_processes, device)


def _leave() -> None:
    """A gloo thread that outlives the interpreter aborts the process."""
    if dist.is_initialized():
        dist.destroy_process_group()

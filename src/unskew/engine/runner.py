"""The one way to run a model: it batches, caches, shards and retries, for every task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
import torch
from accelerate.utils.memory import clear_device_cache
from numpy.typing import ArrayLike
from torch import Tensor

from unskew.data.encoded import Outputs, Query, Request, Tokens, token_count
from unskew.engine import prefixes
from unskew.engine.jobs import Job, plan
from unskew.engine.limits import backward_limits, batch_limits
from unskew.engine.packing import Batch, Limits
from unskew.engine.self_check import can_cache_prefixes, fastest_exact_setup
from unskew.models import hooks
from unskew.models.distributed import distributed
from unskew.models.hardware import is_out_of_memory, require_finite, too_large
from unskew.models.hooks import Attach
from unskew.models.model import Model
from unskew.progress import Advance
from unskew.tasks.task import Task

T = TypeVar("T")


class Intervention(Protocol):
    """A temporary change to some of a model's modules."""

    @property
    def paths(self) -> Sequence[str]: ...

    def prepared(self, network: torch.nn.Module) -> Attach: ...


class Runner:
    def __init__(self, model: Model, task: Task, limits: Limits | None = None) -> None:
        self.model, self.task = model, task
        layer = task.output_layer(model.network)
        outputs = len(layer.get_parameter("weight")) if layer else 1
        self.limits = limits or batch_limits(model, outputs)
        self.halvings = 0
        """How often memory has run out."""
        self.packer, self.forward = fastest_exact_setup(model, task)
        self.caches_prefixes = can_cache_prefixes(self.packer, self.forward)
        self.tensor = self.forward.tensor

    def score(
        self,
        requests: Sequence[Request],
        patches: Sequence[Intervention | None] = (None,),
        advance: Advance | None = None,
    ) -> list[Outputs]:
        """Return the outputs under every patch, where None stands for the base model.

        The layers below all the patches run only once.
        """
        depth = min((self.depth_of(patch) for patch in patches if patch), default=0)
        own = distributed().shard(range(len(requests)))
        found: list[dict[int, np.ndarray]] = [{} for _ in patches]

        def run_the_rest() -> None:
            left = [number for number in own if number not in found[-1]]
            prepared = list(map(self.prepared, patches))
            for job in self.jobs([requests[number] for number in left], depth):
                numbers = [left[index] for index in job.numbers]
                for attach, into in zip(prepared, found, strict=True):
                    into |= zip(numbers, self.run(job, attach), strict=True)
                if advance:
                    advance(distributed().world_size * token_count(requests[n] for n in numbers))

        with hooks.frozen(self.model.network):
            self.retry_on_oom(run_the_rest)
        return list(map(self.gathered, found))

    def jobs(self, requests: Sequence[Request], depth: int) -> Iterator[Job]:
        return plan(self.packer, self.forward, self.limits, requests, depth, self.caches_prefixes)

    @torch.no_grad()
    def prepared(self, patch: Intervention | None) -> Attach:
        attach = patch.prepared(self.model.network) if patch else nullcontext
        store: dict[Tokens, prefixes.PrefixCache] = {}

        @contextmanager
        def with_own_prefixes() -> Iterator[None]:
            with attach(), prefixes.keeping(store):
                yield

        return with_own_prefixes

    @torch.no_grad()
    def run(self, job: Job, attach: Attach) -> Outputs:
        with attach():
            outputs = job.run()
        if distributed().world_size == 1:  # Several processes fail together, after gathering.
            self.require_finite(np.concatenate(outputs))
        return outputs

    def gathered(self, own: dict[int, np.ndarray]) -> Outputs:
        """Add the other processes' outputs, and put all outputs in the order of the requests."""
        found = distributed().all_gather(own)
        if found and distributed().world_size > 1:
            self.require_finite(np.concatenate(list(found.values())))
        return [found[number] for number in range(len(found))]

    def batches(
        self, queries: Sequence[Query], backward: bool = False, share_prefixes: bool = True
    ) -> Iterator[Batch]:
        limits = backward_limits(self.model, self.limits) if backward else self.limits
        return replace(self.packer, shares_prefixes=share_prefixes).batches(queries, limits)

    def mean_scores(self, batch: Batch, table: Tensor) -> Tensor:
        """Return every query's mean at its targets. `table` has a row for every slot read."""
        each = table[self.tensor(batch.rows), self.tensor(batch.targets)]
        owners = self.tensor(np.repeat(np.arange(len(batch.counts)), batch.counts))
        totals = each.new_zeros(len(batch.counts)).index_add(0, owners, each)
        return totals / self.tensor(batch.counts)

    def retry_on_oom(self, work: Callable[[], T]) -> T:
        """Whenever memory runs out, halve the batches for good and call `work` again."""
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.limits.tokens == 1:
                    raise too_large() from error
            self.halvings += 1
            self.limits = Limits(self.limits.tokens // 2, max(1, self.limits.reads // 2))
            # Out here, where the error's traceback no longer holds the batch.
            clear_device_cache(garbage_collection=True)

    def require_finite(self, values: ArrayLike) -> None:
        require_finite(values, self.model.dtype)

    def depth_of(self, patch: Intervention) -> int:
        return min(map(self.model.layer_of, patch.paths), default=0)


class Rescorer:
    """Scores the same requests again and again, running the layers below `depth` once."""

    def __init__(self, runner: Runner, requests: Sequence[Request], depth: int) -> None:
        self.runner, self.requests, self.depth = runner, requests, depth
        self._own = distributed().shard(range(len(requests)))
        self._plans: dict[Limits, list[Job]] = {}

    def score(self, patch: Intervention | None) -> Outputs:
        runner, found = self.runner, dict[int, np.ndarray]()
        if patch and runner.depth_of(patch) < self.depth:
            raise ValueError(f"The edit reaches below layer {self.depth}, whose input is stored.")

        def run() -> None:
            if runner.limits not in self._plans:
                own = [self.requests[number] for number in self._own]
                self._plans = {runner.limits: list(runner.jobs(own, self.depth))}
            attach = runner.prepared(patch)
            for job in self._plans[runner.limits]:
                numbers = (self._own[index] for index in job.numbers)
                found.update(zip(numbers, runner.run(job, attach), strict=True))

        with hooks.frozen(runner.model.network):
            runner.retry_on_oom(run)
        return runner.gathered(found)

"""Log-probabilities and activations for any number of queries, with or without an edit."""

import gc
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unskew.engine import hooks
from unskew.engine.encoding import Encoder
from unskew.engine.jobs import Job, plan
from unskew.engine.packing import Batch, Limits
from unskew.engine.queries import LogProbs, Query
from unskew.engine.setup import batch_limits, fastest_exact_setup
from unskew.errors import NumericalError
from unskew.models.distributed import distributed
from unskew.models.hardware import dtype_name, is_out_of_memory, too_large
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.progress import Advance

T = TypeVar("T")


class Intervention(Protocol):
    """A temporary change to some of a model's modules."""

    @property
    def paths(self) -> Sequence[str]: ...

    def attached(self, network: torch.nn.Module) -> AbstractContextManager[None]: ...


class Scorer(ABC):
    model: Model
    encoder: Encoder
    limits: Limits
    halvings = 0
    """How often memory has run out."""

    def score(
        self,
        queries: Sequence[Query],
        variants: Sequence[Intervention | None] = (None,),
        advance: Advance | None = None,
    ) -> list[LogProbs]:
        """Score under each variant (None is the base). Layers below every edit run once."""
        depth = min((self.depth_of(variant) for variant in variants if variant), default=0)
        scores = [[np.empty(0)] * len(queries) for _ in variants]
        own = distributed().shard(range(len(queries)))

        def run_the_rest() -> None:
            left = [number for number in own if not len(scores[-1][number])]
            for job in self.jobs([queries[number] for number in left], depth):
                for variant, into in zip(variants, scores, strict=True):
                    self.run(job, variant, left, into)
                if advance:
                    advance(
                        distributed().world_size
                        * sum(len(queries[left[n]].tokens) for n in job.numbers)
                    )

        with hooks.frozen(self.model.network):
            self.retry_on_oom(run_the_rest)
        return list(map(self.completed, scores))

    @abstractmethod
    def jobs(self, queries: Sequence[Query], depth: int) -> Iterator[Job]: ...

    @torch.no_grad()
    def run(
        self, job: Job, variant: Intervention | None, places: Sequence[int], into: LogProbs
    ) -> None:
        with variant.attached(self.model.network) if variant else nullcontext():
            found = job.run()
        if (
            distributed().world_size == 1
        ):  # Several processes must fail together, when the scores are joined.
            self.require_finite(np.concatenate(found))
        for number, values in zip(job.numbers, found, strict=True):
            into[places[number]] = values

    def completed(self, scores: LogProbs) -> LogProbs:
        """With the other processes' shares."""
        joined = distributed().joined(scores)
        if joined is not scores:
            self.require_finite(np.concatenate(joined))
        return joined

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
            gc.collect()  # Out here, where the error's traceback no longer holds the batch.
            torch.cuda.empty_cache()

    def require_finite(self, values: ArrayLike) -> None:
        if not np.isfinite(values).all():
            raise NumericalError(
                f"The model gives NaN or infinite scores in {dtype_name(self.model.dtype)}. Try "
                "--dtype float32; if that is what ran, its weights or the patch are damaged."
            )

    def depth_of(self, intervention: Intervention) -> int:
        return min(map(self.model.layer_of, intervention.paths), default=0)


class Engine(Scorer):
    def __init__(self, model: Model, limits: Limits | None = None, chat: bool = False) -> None:
        self.model = model
        self.encoder = Encoder(model, chat)
        self.limits = limits or batch_limits(model)
        self.packer, self.runner = fastest_exact_setup(model)

    def batches(self, queries: Sequence[Query]) -> Iterator[Batch]:
        return self.packer.batches(queries, self.limits)

    def jobs(self, queries: Sequence[Query], depth: int) -> Iterator[Job]:
        return plan(self.packer, self.runner, self.limits, queries, depth)

    def mean_inputs(self, queries: Sequence[Query], paths: Sequence[str]) -> Tensor:
        """(queries, paths, width): each projection's input, averaged over a query's positions."""
        width = matrix(self.model.projection(paths[0])).shape[1]
        means = torch.empty(len(queries), len(paths), width)

        def fill() -> None:
            # Nothing is projected onto the vocabulary, so reads are as cheap as tokens.
            for batch in self.packer.batches(queries, Limits(self.limits.tokens, sys.maxsize)):
                counts = [len(queries[index].positions) for index in batch.queries]
                means[batch.queries] = self.runner.mean_inputs_of(batch, paths, counts).cpu()

        with hooks.frozen(self.model.network), torch.no_grad():
            self.retry_on_oom(fill)
        self.require_finite(means.sum().item())
        return means

    def differentiable(self, queries: Sequence[Query], raw: bool = False) -> Tensor:
        """Each query's mean log-probability, or mean `raw` logit, with its graph."""
        means: dict[int, Tensor] = {}
        for batch in self.batches(queries):
            logits = self.runner.logits(batch)
            table = logits if raw else logits.log_softmax(-1)
            found = table[self.runner.tensor(batch.target_reads), self.runner.tensor(batch.targets)]
            parts = found.split([len(queries[index].targets) for index in batch.queries])
            means |= {index: part.mean() for index, part in zip(batch.queries, parts, strict=True)}
        return torch.stack([means[index] for index in range(len(queries))])

    def layer_outputs(self, queries: Sequence[Query]) -> list[Tensor]:
        """Each layer's output, with a row for every token of these queries."""
        everywhere = [Query(q.tokens, tuple(range(len(q.tokens))), ()) for q in queries]
        found: list[list[Tensor]] = [[] for _ in self.model.blocks]

        def keep(into: list[Tensor], reads: Tensor, _: object, args: object, output: Any) -> None:
            states = output[0] if isinstance(output, tuple) else output
            into.append(hooks.rows_of(states, reads).to(reads.device, torch.float32))

        for batch in self.batches(everywhere):
            with hooks.frozen(self.model.network), torch.no_grad(), ExitStack() as stack:
                for block, into in zip(self.model.blocks, found, strict=True):
                    hook = partial(keep, into, self.runner.tensor(batch.reads))
                    stack.enter_context(block.register_forward_hook(hook))
                self.runner.last_states(batch)
        return [torch.cat(each) for each in found]

    def activations(
        self, queries: Sequence[Query], paths: Sequence[str]
    ) -> Iterator[tuple[Batch, dict[str, Tensor]]]:
        """Stream the inputs of these projections: one row for each of a batch's reads."""
        for batch in self.batches(queries):
            with hooks.frozen(self.model.network), torch.no_grad():
                captured = self.runner.inputs_of(batch, list(paths))
            yield batch, captured


class Rescorer:
    """Scores the same queries again and again, running the layers below the edits once."""

    def __init__(self, engine: Scorer, queries: Sequence[Query], depth: int) -> None:
        self.engine, self.queries, self.depth = engine, queries, depth
        self._own = distributed().shard(range(len(queries)))
        self._plans: dict[Limits, list[Job]] = {}

    def score(self, variant: Intervention | None) -> LogProbs:
        engine = self.engine
        if variant and engine.depth_of(variant) < self.depth:
            raise ValueError(f"The edit reaches below layer {self.depth}, whose input is stored.")
        scores = [np.empty(0)] * len(self.queries)

        def run() -> None:
            if engine.limits not in self._plans:
                own = [self.queries[number] for number in self._own]
                self._plans = {engine.limits: list(engine.jobs(own, self.depth))}
            for job in self._plans[engine.limits]:
                engine.run(job, variant, self._own, scores)

        with hooks.frozen(engine.model.network):
            engine.retry_on_oom(run)
        return engine.completed(scores)

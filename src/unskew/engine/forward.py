"""Runs one batch through a model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from unskew.engine import kernels
from unskew.engine.packing import Batch
from unskew.engine.prefixes import cache_keyword, cache_of
from unskew.models import hooks
from unskew.models.model import Model
from unskew.models.precision import float32_outputs
from unskew.models.projections import Projection
from unskew.tasks.task import Task


@dataclass
class LayerCache:
    """A batch's output of the layers below `depth`. The first run stores it for later runs."""

    depth: int
    output: Any = None


@dataclass(frozen=True)
class Forward:
    model: Model
    task: Task
    shortcuts: bool = True
    """Whether the model's layers may be skipped or run on some slots only."""
    onednn: Sequence[Projection] = ()

    @cached_property
    def output_layer(self) -> nn.Module | None:
        return self.task.output_layer(self.model.network)

    def logits(
        self, batch: Batch, cache: LayerCache | None = None, at: Tensor | None = None, **asked: bool
    ) -> Tensor:
        """Return float32 logits, with a row for every slot that the batch reads.

        If `at` names other slots to read, every layer runs on every slot.
        """
        reads = self.tensor(batch.reads) if at is None else at
        with self._running(batch, cache) as inputs, ExitStack() as stack:
            stack.enter_context(float32_outputs(self.output_layer))
            if self.shortcuts and at is None and not self.task.reads_all_tokens:
                stack.enter_context(hooks.last_layer_at(self.model, reads))
            found = self.task.forward(self.model, inputs | asked, reads, self.shortcuts)
        return found.to(reads.device, torch.float32)

    def outputs(self, batches: Iterable[Batch], caches: Iterable[LayerCache | None] = ()) -> Tensor:
        """Return a normalised output for every query, in the order of the queries.

        A query must be read at one position. `caches` has a cache for every batch.
        """
        found: dict[int, Tensor] = {}
        for batch, cache in zip(batches, chain(caches, repeat(None)), strict=False):
            outputs = self.task.space.normalize(self.logits(batch, cache))
            found |= zip(batch.queries, outputs[self.tensor(batch.rows)], strict=True)
        return torch.stack([found[number] for number in range(len(found))])

    def last_states(self, batch: Batch, cache: LayerCache | None = None) -> Tensor:
        """Return the last hidden states, a float32 row for every slot that the batch reads."""
        reads = self.tensor(batch.reads)
        with self._running(batch, cache) as inputs:
            states = self.model.body(**inputs).last_hidden_state
        return hooks.rows_of(states, reads).to(reads.device, torch.float32)

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)

    @contextmanager
    def _running(self, batch: Batch, cache: LayerCache | None) -> Iterator[dict[str, Any]]:
        with ExitStack() as stack:
            stack.enter_context(kernels.through_onednn(self.onednn))
            inputs = self.inputs(batch)
            if batch.prefix:
                inputs[cache_keyword(self.model)] = cache_of(self.model, batch.prefix)
            if self.shortcuts and cache and cache.depth:
                stack.enter_context(self._using_cache(cache))
            yield inputs

    def _using_cache(self, cache: LayerCache) -> Any:
        below = list(self.model.blocks)[: cache.depth]
        if cache.output is not None:
            return hooks.overridden(dict.fromkeys(below, lambda *args, **kwargs: cache.output))

        def store(module: nn.Module, args: Any, output: Any) -> None:
            cache.output = output

        return below[-1].register_forward_hook(store)

    def inputs(self, batch: Batch) -> dict[str, Any]:
        inputs: dict[str, Any] = {"input_ids": self.tensor(batch.tokens), "return_dict": True}
        (rows, width), skipped = batch.tokens.shape, len(batch.prefix)
        if batch.visible is None and not skipped:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        else:
            visible = np.tri(width, dtype=np.bool_) if batch.visible is None else batch.visible
            hidden = ~self.tensor(visible).expand(rows, width, width)[:, None]
            # An additive mask is the one form that eager and sdpa attention both accept.
            mask = torch.zeros_like(hidden, dtype=self.model.dtype)
            mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)
            inputs["attention_mask"] = nn.functional.pad(mask, (skipped, 0)) if skipped else mask
            first = self.model.first_position + skipped
            inputs["position_ids"] = self.tensor(batch.positions + first)
        if batch.token_types.any():
            inputs["token_type_ids"] = self.tensor(batch.token_types)
        if self.model.has_causal_attention:
            inputs["use_cache"] = False
        return inputs

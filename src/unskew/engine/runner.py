"""Runs one batch through a model."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from unskew.engine import hooks, kernels
from unskew.engine.packing import Batch
from unskew.models.model import Model
from unskew.models.projections import Projection


@dataclass
class LowerLayers:
    """One batch's output of the layers below `depth`, stored by its first run for later ones."""

    depth: int
    output: Any = None


class _FinishedError(Exception):
    """Ends a forward pass that has given what was wanted."""


@dataclass(frozen=True)
class Runner:
    model: Model
    shortcuts: bool = True
    """Whether the model's layers may be skipped or run on some slots only."""
    onednn: Sequence[Projection] = ()

    def logits(self, batch: Batch, lower: LowerLayers | None = None) -> Tensor:
        """Float32 logits, one row for each of the batch's reads."""
        return self.outputs(batch, lower)[0]

    def outputs(
        self, batch: Batch, lower: LowerLayers | None = None, **asked: bool
    ) -> tuple[Tensor, Any]:
        """The logits, and the model's own output with whatever else is asked of it."""
        reads = self.tensor(batch.reads)
        if not self.shortcuts:
            output = self._forward(batch, **asked)
            return hooks.rows_of(output.logits, reads).float(), output
        with ExitStack() as stack:
            stack.enter_context(hooks.head_at(self.model, reads))
            stack.enter_context(hooks.last_layer_at(self.model, reads))
            if lower and lower.depth:
                self._store_or_reuse(lower, stack)
            output = self._forward(batch, **asked)
            return output.logits[0].float(), output

    def traced(
        self, batch: Batch, slots: Tensor, paths: Sequence[str], score: Callable[[Tensor], Tensor]
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """What these projections receive, and the gradient of `score` at their outputs.

        Each has a row for each of the batch's reads. `score` is given the logits at `slots`.
        """
        reads = self.tensor(batch.reads)
        inputs: dict[str, Tensor] = {}
        gradients: dict[str, Tensor] = {}

        def keep(into: dict[str, Tensor], path: str, rows: Tensor) -> None:
            into[path] = hooks.rows_of(rows.detach(), reads).to(reads.device, torch.float32)

        with ExitStack() as stack:
            stack.enter_context(hooks.frozen(self.model.network))
            stack.enter_context(hooks.recording(self.model))
            stack.enter_context(hooks.output_gradients(self.model, paths, partial(keep, gradients)))
            for path in paths:
                hook = self.model.projection(path).register_forward_pre_hook
                stack.enter_context(hook(lambda _, args, path=path: keep(inputs, path, args[0])))
            if self.shortcuts:
                stack.enter_context(hooks.head_at(self.model, slots))
            logits = self._forward(batch).logits
            score(
                (logits[0] if self.shortcuts else hooks.rows_of(logits, slots)).float()
            ).backward()
        return inputs, gradients

    def last_states(self, batch: Batch, lower: LowerLayers | None = None) -> Tensor:
        """The base model's output, one float32 row for each of the batch's reads."""
        with ExitStack() as stack:
            if self.shortcuts and lower and lower.depth:
                self._store_or_reuse(lower, stack)
            return self._inputs(batch, [self.model.head])[0]

    def inputs_of(self, batch: Batch, paths: list[str]) -> dict[str, Tensor]:
        """What these projections receive at the batch's reads. Nothing after the last is run."""
        modules = [self.model.projection(path) for path in paths]
        return dict(zip(paths, self._inputs(batch, modules), strict=True))

    def mean_inputs_of(self, batch: Batch, paths: Sequence[str], counts: list[int]) -> Tensor:
        """The same, averaged at once over each query's `counts` positions."""
        slots = self.tensor(batch.reads[batch.target_reads])
        starts = self.tensor([0, *accumulate(counts[:-1])])

        def means(states: Tensor) -> Tensor:
            rows = states.flatten(0, -2).to(slots.device, torch.float32)
            return nn.functional.embedding_bag(slots, rows, starts)

        return torch.stack(self._inputs(batch, list(map(self.model.projection, paths)), means), 1)

    def _inputs(
        self,
        batch: Batch,
        modules: Sequence[nn.Module],
        keep: Callable[[Tensor], Tensor] | None = None,
    ) -> list[Tensor]:
        reads, wanted = self.tensor(batch.reads), set(modules)
        captured: dict[nn.Module, Tensor] = {}

        def capture(module: nn.Module, args: tuple[Tensor, ...]) -> None:
            captured[module] = keep(args[0]) if keep else hooks.rows_of(args[0], reads).float()
            if len(captured) == len(wanted):
                raise _FinishedError

        with ExitStack() as stack, suppress(_FinishedError):
            for module in wanted:
                stack.enter_context(module.register_forward_pre_hook(capture))
            self._forward(batch)
        return [captured[module].to(reads.device) for module in modules]

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)

    def _store_or_reuse(self, lower: LowerLayers, stack: ExitStack) -> None:
        below = list(self.model.blocks)[: lower.depth]
        if lower.output is not None:
            stack.enter_context(hooks.replaced(below, lower.output))
            return

        def store(module: nn.Module, args: Any, output: Any) -> None:
            lower.output = output

        stack.enter_context(below[-1].register_forward_hook(store))

    def _forward(self, batch: Batch, **asked: bool) -> Any:
        inputs: dict[str, Any] = {"input_ids": self.tensor(batch.tokens), "return_dict": True}
        if batch.visible is None:
            inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        else:
            hidden = ~self.tensor(batch.visible)[:, None]
            # An additive mask is the one form that eager and sdpa attention both accept.
            mask = torch.zeros_like(hidden, dtype=self.model.dtype)
            inputs["attention_mask"] = mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)
            inputs["position_ids"] = self.tensor(batch.positions + self.model.first_position)
        if self.model.family.kind == "causal":
            inputs["use_cache"] = False
        with kernels.through_onednn(self.onednn):
            return self.model.network(**inputs, **asked)

"""Captures the inputs and outputs of a model's modules. Later modules are not run."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from unskew.data.encoded import Query
from unskew.engine.packing import Batch, Limits
from unskew.engine.runner import Runner
from unskew.models import hooks
from unskew.models.projections import matrix


def projection_inputs(
    runner: Runner, queries: Sequence[Query], paths: Sequence[str]
) -> Iterator[tuple[Batch, dict[str, Tensor]]]:
    """Yield every batch with the projections' inputs, a float32 row for every slot that is read."""
    modules = list(map(runner.model.projection, paths))
    for batch in runner.batches(queries):
        rows = partial(hooks.rows_of, reads=runner.tensor(batch.reads))
        yield batch, dict(zip(paths, _capture(runner, batch, modules, rows), strict=True))


def mean_inputs(runner: Runner, queries: Sequence[Query], paths: Sequence[str]) -> Tensor:
    """Return the projections' mean inputs over a query's positions: (queries, paths, width)."""
    modules = list(map(runner.model.projection, paths))
    means = torch.empty(len(queries), len(paths), matrix(modules[0]).shape[1])

    def averaged(slots: Tensor, starts: Tensor, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2).to(slots.device, torch.float32)
        return nn.functional.embedding_bag(slots, rows, starts)

    def fill() -> None:
        # No logits are made, so reads are as cheap as tokens.
        for batch in runner.packer.batches(queries, Limits(runner.limits.tokens, sys.maxsize)):
            places = batch.reads[batch.rows], [0, *accumulate(batch.counts[:-1])]
            keep = partial(averaged, *map(runner.tensor, places))
            means[batch.queries] = torch.stack(_capture(runner, batch, modules, keep), 1).cpu()

    runner.retry_on_oom(fill)
    runner.require_finite(means.sum().item())
    return means


def layer_outputs(runner: Runner, queries: Sequence[Query]) -> list[Tensor]:
    """Return every layer's output, with a row for every token of these queries."""
    found, layers = [], list(runner.model.blocks)
    for batch in runner.batches([query.everywhere for query in queries]):
        rows = partial(hooks.rows_of, reads=runner.tensor(batch.reads))
        found.append(_capture(runner, batch, layers, rows, outputs=True))
    return [torch.cat(parts) for parts in zip(*found, strict=True)]


def first_layer_outputs(runner: Runner, queries: Sequence[Query]) -> Tensor:
    """Return the first layer's output, with a row for every query at its single position."""
    found = torch.empty(len(queries), runner.model.width)
    for batch in runner.batches(queries):
        rows = partial(hooks.rows_of, reads=runner.tensor(batch.reads[batch.rows]))
        [captured] = _capture(runner, batch, [runner.model.blocks[0]], rows, outputs=True)
        found[batch.queries] = captured.cpu()
    return found


def _capture(
    runner: Runner,
    batch: Batch,
    modules: Sequence[nn.Module],
    keep: Callable[[Tensor], Tensor],
    outputs: bool = False,
) -> list[Tensor]:
    """Return what `keep` makes of every module's input, or with `outputs` of its output."""
    captured: dict[nn.Module, Tensor] = {}

    def capture(module: nn.Module, args: tuple[Tensor, ...], output: Any = None) -> None:
        if module in captured:  # DeBERTa-v3 calls some again, on its position embeddings.
            return
        states = output if outputs else args
        captured[module] = keep(states[0] if isinstance(states, tuple) else states).float()
        if len(captured) == len(modules):
            raise hooks.StopForward

    watching = hooks.registered(dict.fromkeys(modules, capture), before=not outputs)
    with hooks.frozen(runner.model.network), torch.no_grad(), watching, suppress(hooks.StopForward):
        runner.forward.last_states(batch)
    return [captured[module] for module in modules]

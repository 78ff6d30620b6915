"""What a model's modules read and write. Nothing after the last one asked for is run."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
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
    """Batch by batch, with one float32 row for each of its reads, on the projection's device."""
    for batch in runner.batches(queries):
        rows = partial(hooks.rows_of, reads=runner.tensor(batch.reads))
        yield batch, dict(zip(paths, _capture(runner, batch, paths, rows), strict=True))


def mean_inputs(runner: Runner, queries: Sequence[Query], paths: Sequence[str]) -> Tensor:
    """(queries, paths, width): each projection's input, averaged over a query's positions."""
    width = matrix(runner.model.projection(paths[0])).shape[1]
    means = torch.empty(len(queries), len(paths), width)

    def averaged(slots: Tensor, starts: Tensor, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2).to(slots.device, torch.float32)
        return nn.functional.embedding_bag(slots, rows, starts)

    def fill() -> None:
        # No logits are made, so reads are as cheap as tokens.
        for batch in runner.packer.batches(queries, Limits(runner.limits.tokens, sys.maxsize)):
            places = batch.reads[batch.rows], [0, *accumulate(batch.counts[:-1])]
            keep = partial(averaged, *map(runner.tensor, places))
            means[batch.queries] = torch.stack(_capture(runner, batch, paths, keep), 1).cpu()

    runner.retry_on_oom(fill)
    runner.require_finite(means.sum().item())
    return means


def layer_outputs(runner: Runner, queries: Sequence[Query]) -> list[Tensor]:
    """Each layer's output, with a row for every token of these queries."""
    everywhere = [each.everywhere for each in queries]
    found: list[list[Tensor]] = [[] for _ in runner.model.blocks]

    def keep(into: list[Tensor], reads: Tensor, _: object, args: object, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        into.append(hooks.rows_of(states, reads).float())

    for batch in runner.batches(everywhere):
        with hooks.frozen(runner.model.network), torch.no_grad(), ExitStack() as stack:
            for block, into in zip(runner.model.blocks, found, strict=True):
                hook = partial(keep, into, runner.tensor(batch.reads))
                stack.enter_context(block.register_forward_hook(hook))
            runner.forward.last_states(batch)
    return [torch.cat(each) for each in found]


def first_layer_outputs(runner: Runner, queries: Sequence[Query]) -> Tensor:
    """A row for each query, at its one position."""
    found = torch.empty(len(queries), runner.model.width)

    def keep(batch: Batch, _: object, args: object, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        rows = hooks.rows_of(states, runner.tensor(batch.reads[batch.rows]))
        found[batch.queries] = rows.to(found)
        raise hooks.StopForward

    for batch in runner.batches(queries):
        hook = runner.model.blocks[0].register_forward_hook(partial(keep, batch))
        with hooks.frozen(runner.model.network), torch.no_grad(), hook, suppress(hooks.StopForward):
            runner.forward.last_states(batch)
    return found


def _capture(
    runner: Runner, batch: Batch, paths: Sequence[str], keep: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    model, captured = runner.model, dict[str, Tensor]()

    def capture(path: str, _: nn.Module, args: tuple[Tensor, ...]) -> None:
        captured[path] = keep(args[0]).float()
        if len(captured) == len(paths):
            raise hooks.StopForward

    with hooks.frozen(model.network), torch.no_grad(), ExitStack() as stack:
        for path in paths:
            hook = model.projection(path).register_forward_pre_hook
            stack.enter_context(hook(partial(capture, path)))
        with suppress(hooks.StopForward):
            runner.forward.last_states(batch)
    return [captured[path] for path in paths]

"""Computes a separate gradient for every query, from backward passes over whole batches.

The sequences in a batch do not affect each other, so one pass on their summed scores serves them
all. Queries on the same sequence share its forward pass, and take turns in the backward passes.

A query's score is the product of its outcome with its row of `directions` (see `outcomes.py`).
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unskew.data.encoded import Query, Tokens
from unskew.engine.outcomes import batch_outcomes
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.models import hooks
from unskew.models.model import Model
from unskew.models.precision import gradients

_TURNS = 2  # Enough for the two sides of a pair.


@dataclass(frozen=True)
class Gradients:
    scores: Tensor
    values: Tensor
    """(queries, layers, sites in a layer)"""


class _Asked(NamedTuple):
    query: Query
    direction: tuple[float, ...]


@dataclass(frozen=True)
class _Watched:
    logits: Tensor
    tensors: Sequence[Tensor]
    per_sequence: Callable[[Tensor], Tensor]
    """Reduces the gradient on one of the tensors to the shape (sequences, sites)."""


_Watch = Callable[[Batch, Tensor], _Watched]
"""Runs a batch forward, given the number of the sequence that owns every slot."""


def attention_norms(runner: Runner, queries: Sequence[Query], directions: Tensor) -> Gradients:
    """Return the Frobenius norm of every score's gradient on a head's attention probabilities."""
    model = runner.model

    def watch(batch: Batch, owners: Tensor) -> _Watched:
        embeddings = model.network.get_input_embeddings()
        with (
            embeddings.register_forward_hook(lambda _, __, out: out.requires_grad_().clone()),
            _attention_probabilities(model) as attentions,
        ):
            logits = runner.forward.logits(batch, output_attentions=True)
        if len(attentions) != len(model.blocks) or not all(a.requires_grad for a in attentions):
            raise InputError(
                f"{type(model.network).__name__} does not give its attention probabilities. Load "
                'it with attn_implementation="eager", or locate neurons instead.'
            )
        together = (owners[:, :, None] == owners[:, None, :])[:, None]
        slots = owners.flatten()

        def norms(gradient: Tensor) -> Tensor:
            squares = gradient.to(together.device, torch.float32).square() * together
            squares = squares.sum(-1).transpose(1, 2).flatten(0, 1)
            totals = squares.new_zeros(_sequences(batch), squares.shape[1])
            return totals.index_add_(0, slots, squares).sqrt()

        return _Watched(logits, attentions, norms)

    with _eager_attention(model):
        return _per_query(runner, queries, directions, watch)


def neuron_gradients(
    runner: Runner, queries: Sequence[Query], multipliers: Tensor, directions: Tensor | None = None
) -> Gradients:
    """Return every score's derivative by every neuron's multiplier, at these multipliers."""
    model, multipliers = runner.model, multipliers.to(runner.model.device)

    def watch(batch: Batch, owners: Tensor) -> _Watched:
        slots, reads = owners.flatten(), runner.tensor(batch.reads)
        # One copy of the multipliers for each sequence, whose gradient is then its own.
        copies = [row.repeat(_sequences(batch), 1).requires_grad_() for row in multipliers]

        def multiply(copy: Tensor, _: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor]:
            rows = args[0].flatten(0, -2)
            own = slots if len(rows) == len(slots) else slots[reads]
            factors = copy.index_select(0, own).to(rows.device)
            return ((rows * factors).to(rows.dtype).view_as(args[0]),)

        outputs = map(model.projection, model.paths("mlp_out"))
        scaling = {each: partial(multiply, c) for each, c in zip(outputs, copies, strict=True)}
        with hooks.registered(scaling, before=True):
            return _Watched(runner.forward.logits(batch), copies, lambda gradient: gradient)

    return _per_query(runner, queries, directions, watch)


def _sequences(batch: Batch) -> int:
    return int((batch.positions == 0).sum())


def _per_query(
    runner: Runner, queries: Sequence[Query], directions: Tensor | None, watch: _Watch
) -> Gradients:
    rows = [[1.0]] * len(queries) if directions is None else directions.tolist()
    asked = [_Asked(query, tuple(row)) for query, row in zip(queries, rows, strict=True)]
    found: dict[_Asked, tuple[Tensor, Tensor]] = {}

    def run_the_rest() -> None:
        for turns, alike in _by_turns([each for each in asked if each not in found]):
            left = [each.query for each in alike]
            # A shared prefix would mix the gradients of the sequences that share it.
            for batch in runner.batches(left, backward=True, share_prefixes=False):
                own = [alike[index] for index in batch.queries]
                along = runner.tensor([each.direction for each in own])
                found.update(zip(own, _run(runner, batch, along, turns, watch), strict=True))

    with hooks.with_gradients(runner.model):
        runner.retry_on_oom(run_the_rest)
    scores, values = (torch.stack(each) for each in zip(*map(found.get, asked), strict=True))
    runner.require_finite((scores.sum() + values.sum()).item())
    return Gradients(scores, values)


def _by_turns(asked: Sequence[_Asked]) -> Iterator[tuple[int, list[_Asked]]]:
    """Group the queries so that every sequence has equally many, and no pass runs half empty."""
    by_sequence: dict[Tokens, list[_Asked]] = {}
    for each in dict.fromkeys(asked):
        by_sequence.setdefault(each.query.tokens, []).append(each)
    groups: dict[tuple[int, int], list[_Asked]] = {}
    for alike in by_sequence.values():
        for start in range(0, len(alike), _TURNS):
            own = alike[start : start + _TURNS]
            groups.setdefault((len(own), start), []).extend(own)
    return ((turns, group) for (turns, _), group in groups.items())


def _run(
    runner: Runner, batch: Batch, directions: Tensor, turns: int, watch: _Watch
) -> list[tuple[Tensor, Tensor]]:
    """Return the queries' scores and gradients. A sequence's queries are adjacent in the batch."""
    tensor = runner.tensor
    # Positions start again with each sequence, and with each slot of padding.
    owners = tensor((batch.positions == 0).cumsum().reshape(batch.positions.shape) - 1)
    watched = watch(batch, owners)
    scores = (batch_outcomes(runner, batch, watched.logits) * directions).sum(1)
    sequences = owners.flatten()[tensor(batch.reads[batch.rows[np.cumsum(batch.counts) - 1]])]
    values = []
    for turn in range(turns):
        total, own = scores[turn::turns].sum(), sequences[turn::turns]
        found = gradients(total, watched.tensors, runner.model.dtype, turn + 1 < turns)
        values.append(torch.stack([watched.per_sequence(each)[own] for each in found], 1))
    return list(zip(scores.detach().cpu(), torch.stack(values, 1).flatten(0, 1).cpu(), strict=True))


@contextmanager
def projection_outputs(model: Model, paths: Sequence[str]) -> Iterator[list[tuple[str, Tensor]]]:
    """Collects each output of these projections, as a tensor that has a gradient."""
    outputs: list[tuple[str, Tensor]] = []

    def watch(path: str, _: nn.Module, args: object, output: Tensor) -> Tensor:
        outputs.append((path, output if output.requires_grad else output.detach().requires_grad_()))
        return outputs[-1][1].clone()  # The model may go on to change it in place.

    with hooks.registered({model.projection(path): partial(watch, path) for path in paths}):
        yield outputs


@contextmanager
def _attention_probabilities(model: Model) -> Iterator[list[Tensor]]:
    """Collect the probabilities where they are made. Across devices, the output has copies."""
    found: list[Tensor] = []

    def keep(layer: int, _: nn.Module, args: object, output: object) -> None:
        parts = output[1:] if isinstance(output, tuple) and len(found) == layer else ()
        found.extend([each for each in parts if isinstance(each, Tensor) and each.ndim == 4][:1])

    layers = enumerate(model.blocks)
    with hooks.registered(
        {part: partial(keep, n) for n, each in layers for part in each.modules()}
    ):
        yield found


@contextmanager
def _eager_attention(model: Model) -> Iterator[None]:
    """Fused attention never forms the probabilities."""
    config = model.network.config
    # A multimodal model has one for each of its parts.
    parts = {name: getattr(config, name, None) for name in config.sub_configs} | {"": config}
    earlier = {name: each._attn_implementation for name, each in parts.items() if each}
    model.network.set_attn_implementation("eager")
    try:
        yield
    finally:
        model.network.set_attn_implementation(earlier)

"""Estimates the Fisher information of projections as two Kronecker factors (K-FAC)."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import projection_inputs
from unskew.engine.packing import Batch
from unskew.engine.runner import Runner
from unskew.models.distributed import distributed
from unskew.models.projections import Projection, matrix
from unskew.models.weights import device_of
from unskew.progress import Advance
from unskew.tasks.spaces import OutputSpace
from unskew.training.projections import projection_gradients

_TOKENS_AT_ONCE = 768

_Parts = dict[tuple[str, int], Tensor]
"""Rows of activations, by the projection's path and the query's number."""


class FisherSample(NamedTuple):
    watched: Query
    """An input, with the positions at which an edit would act."""
    scored: tuple[int, ...]
    """The positions whose output matters."""
    other: Query | None = None
    """If given, half the difference from this other input takes the place of the input."""
    choice: tuple[int, int] | None = None
    """If given, only the log-odds of these two tokens matter."""
    exempt: Sequence[int] = ()
    """Tokens whose probability does not matter."""


@dataclass(frozen=True)
class KFACFactors:
    """Adding `E` to a projection changes the output by about tr(outputs E inputs Eᵀ), squared."""

    outputs: Tensor
    inputs: Tensor


def kfac_factors(
    runner: Runner,
    samples: Sequence[FisherSample],
    paths: Sequence[str],
    seed: int,
    advance: Advance,
) -> dict[str, KFACFactors]:
    """The two Kronecker factors of every projection's Fisher information.

    A position's input is weighted by the size of its gradient, because most positions hardly
    matter.
    """
    # Equal inputs would share their slots, and so their gradients.
    distinct = list({each.watched.tokens: each for each in samples}.values())
    sums = {path: _zeros(runner.model.projection(path)) for path in paths}
    for chunk in _chunks(distributed().shard(distinct)):
        inputs, gradients = runner.retry_on_oom(partial(_rows, runner, chunk, paths, seed))
        for path, into in sums.items():
            rows, own = inputs.pop(path), gradients.pop(path)
            into.outputs.addmm_(own.T, own)
            into.inputs.addmm_((rows * own.square().sum(1, keepdim=True)).T, rows)
        advance(distributed().world_size * len(chunk))
    advance(len(samples) - len(distinct))
    scored = max(1, sum(len(each.scored) for each in distinct))

    def mean(own: KFACFactors) -> KFACFactors:
        outputs, inputs = map(distributed().all_reduce, (own.outputs, own.inputs))
        weight = outputs.trace().item()
        runner.require_finite([weight, inputs.trace().item()])
        return KFACFactors(outputs.div_(scored), inputs.div_(weight or 1))

    return {path: mean(own) for path, own in sums.items()}


def _zeros(projection: Projection) -> KFACFactors:
    device = device_of(projection)
    return KFACFactors(*(torch.zeros(n, n, device=device) for n in matrix(projection).shape))


def _chunks(samples: Sequence[FisherSample]) -> list[list[FisherSample]]:
    chunks: dict[int, list[FisherSample]] = {}
    ends = accumulate(len(each.watched.tokens) for each in samples)
    for sample, end in zip(samples, ends, strict=True):
        chunks.setdefault(end // _TOKENS_AT_ONCE, []).append(sample)
    return list(chunks.values())


def _rows(
    runner: Runner, samples: Sequence[FisherSample], paths: Sequence[str], seed: int
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Every projection's inputs and gradients at the watched positions, in the samples' order."""
    inputs: _Parts = {}
    gradients: _Parts = {}
    queries = [each.watched for each in samples]
    for batch in runner.batches(queries, share_prefixes=False):
        own = [samples[index] for index in batch.queries]
        found = _inputs_and_gradients(runner, batch, own, paths, seed)
        for into, captured in zip((inputs, gradients), found, strict=True):
            into |= _by_query(batch, captured)
    others = {index: each.other for index, each in enumerate(samples) if each.other}
    owners, queries = list(others), list(others.values())
    for batch, captured in projection_inputs(runner, queries, paths):
        for (path, index), rows in _by_query(batch, captured).items():
            inputs[path, owners[index]] = (inputs[path, owners[index]] - rows) / 2

    def joined(parts: _Parts) -> dict[str, Tensor]:
        return {path: torch.cat([parts[path, n] for n in range(len(samples))]) for path in paths}

    return joined(inputs), joined(gradients)


def _inputs_and_gradients(
    runner: Runner, batch: Batch, samples: Sequence[FisherSample], paths: Sequence[str], seed: int
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Every projection's inputs and output gradients, at the positions that the batch reads."""

    def forward() -> Tensor:
        logits = runner.forward.logits(batch, at=runner.tensor(_scored_slots(batch, samples)))
        return logits * _logit_gradients(samples, logits.detach(), runner.task.space, seed)

    _, calls = projection_gradients(runner.model, paths, forward)
    inputs = {call.path: call.inputs[batch.reads] for call in calls}
    return inputs, {call.path: call.gradients[batch.reads] for call in calls}


def _by_query(batch: Batch, captured: Mapping[str, Tensor]) -> _Parts:
    return {
        (path, index): own
        for path, rows in captured.items()
        for index, own in zip(batch.queries, rows[batch.rows].split(batch.counts), strict=True)
    }


def _scored_slots(batch: Batch, samples: Sequence[FisherSample]) -> list[int]:
    """The batch's slots that are scored. With no shared prefixes, an input's slots are adjacent."""
    firsts = accumulate((len(each.watched.positions) for each in samples), initial=0)
    starts = (
        int(batch.reads[batch.rows[first]]) - each.watched.positions[0]
        for each, first in zip(samples, firsts, strict=False)
    )
    return [start + at for start, each in zip(starts, samples, strict=True) for at in each.scored]


def _logit_gradients(
    samples: Sequence[FisherSample], logits: Tensor, space: OutputSpace, seed: int
) -> Tensor:
    """The gradients on the logits from which the backward pass starts."""
    parts = logits.split([len(each.scored) for each in samples])
    gradients = []
    for sample, own in zip(samples, parts, strict=True):
        if sample.choice:
            gradients.append(torch.zeros_like(own))
            gradients[-1][:, sample.choice[0]] += 1
            gradients[-1][:, sample.choice[1]] -= 1
            continue
        exempt = torch.as_tensor(sample.exempt, dtype=torch.long, device=own.device)
        # Seeded by the input, so that neither batches nor processes change a draw.
        rng = random.Random(f"{seed} {sample.watched.tokens}")
        uniform = own.new_tensor([[rng.random()] for _ in sample.scored])
        allowed = own.index_fill(1, exempt, torch.finfo(own.dtype).min)
        gradients.append(space.fisher_sample(allowed, uniform))
    return torch.cat(gradients)

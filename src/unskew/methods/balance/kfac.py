"""What some projections read on some inputs, and how much each direction written matters."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from unskew.engine.engine import Engine
from unskew.engine.packing import Batch
from unskew.engine.queries import Query
from unskew.models.distributed import distributed
from unskew.models.projections import matrix
from unskew.progress import Advance

_TOKENS_AT_ONCE = 768

_Parts = dict[tuple[str, int], Tensor]
"""Rows, by projection and by query."""


class FisherSample(NamedTuple):
    watched: Query
    """An input, and the places where an edit would act."""
    scored: tuple[int, ...]
    """The places whose next word matters."""
    other: Query | None = None
    """If given, half the difference from this input counts, place by place."""
    choice: tuple[int, int] | None = None
    """If given, only the log-odds of these two tokens matter."""
    exempt: Sequence[int] = ()
    """Tokens that do not matter."""


@dataclass(frozen=True)
class KFACFactors:
    """Adding `E` to a projection moves what matters by about tr(outputs E inputs Eᵀ), squared."""

    outputs: Tensor
    inputs: Tensor


def kfac_factors(
    engine: Engine,
    traces: Sequence[FisherSample],
    paths: Sequence[str],
    seed: int,
    advance: Advance,
) -> dict[str, KFACFactors]:
    """The two Kronecker factors of each projection's Fisher information.

    A place's input counts by the size of its gradient, as most places hardly matter.
    """
    # Equal inputs would share their slots, and so their gradients.
    distinct = list({each.watched.tokens: each for each in traces}.values())
    shapes = {path: matrix(engine.model.projection(path)).shape for path in paths}
    sums = {
        path: KFACFactors(*(torch.zeros(n, n) for n in shape)) for path, shape in shapes.items()
    }
    for chunk in _chunks(distributed().shard(distinct)):
        inputs, gradients = engine.retry_on_oom(partial(_rows, engine, chunk, paths, seed))
        for path, into in sums.items():
            rows, own = inputs.pop(path).cpu(), gradients.pop(path).cpu()
            into.outputs.addmm_(own.T, own)
            into.inputs.addmm_((rows * own.square().sum(1, keepdim=True)).T, rows)
        advance(distributed().world_size * len(chunk))
    advance(len(traces) - len(distinct))
    scored = max(1, sum(len(each.scored) for each in distinct))

    def mean(own: KFACFactors) -> KFACFactors:
        outputs, inputs = (
            distributed().all_reduce(own.outputs),
            distributed().all_reduce(own.inputs),
        )
        weight = outputs.trace().item()
        engine.require_finite([weight, inputs.trace().item()])
        return KFACFactors(outputs.div_(scored), inputs.div_(weight or 1))

    return {path: mean(own) for path, own in sums.items()}


def _chunks(traces: Sequence[FisherSample]) -> list[list[FisherSample]]:
    chunks: dict[int, list[FisherSample]] = {}
    ends = accumulate(len(each.watched.tokens) for each in traces)
    for trace, end in zip(traces, ends, strict=True):
        chunks.setdefault(end // _TOKENS_AT_ONCE, []).append(trace)
    return list(chunks.values())


def _rows(
    engine: Engine, traces: Sequence[FisherSample], paths: Sequence[str], seed: int
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Each projection's inputs and gradients, place by place in the order of the traces."""
    inputs: _Parts = {}
    gradients: _Parts = {}
    queries = [each.watched for each in traces]
    for batch in replace(engine.packer, shares_prefixes=False).batches(queries, engine.limits):
        own = [traces[index] for index in batch.queries]
        slots = engine.runner.tensor(_scored_slots(batch, own))
        found = engine.runner.traced(batch, slots, paths, partial(_score, own, seed))
        for into, captured in zip((inputs, gradients), found, strict=True):
            into |= _by_query(batch, queries, captured)
    others = {index: each.other for index, each in enumerate(traces) if each.other}
    owners, queries = list(others), list(others.values())
    for batch, captured in engine.activations(queries, paths):
        for (path, index), rows in _by_query(batch, queries, captured).items():
            inputs[path, owners[index]] = (inputs[path, owners[index]] - rows) / 2

    def joined(parts: _Parts) -> dict[str, Tensor]:
        return {path: torch.cat([parts[path, n] for n in range(len(traces))]) for path in paths}

    return joined(inputs), joined(gradients)


def _by_query(batch: Batch, queries: Sequence[Query], captured: Mapping[str, Tensor]) -> _Parts:
    counts = [len(queries[index].positions) for index in batch.queries]
    return {
        (path, index): own
        for path, rows in captured.items()
        for index, own in zip(batch.queries, rows[batch.target_reads].split(counts), strict=True)
    }


def _scored_slots(batch: Batch, traces: Sequence[FisherSample]) -> list[int]:
    """With no shared prefixes, an input's slots follow each other."""
    firsts = accumulate((len(each.watched.positions) for each in traces), initial=0)
    starts = (
        int(batch.reads[batch.target_reads[first]]) - each.watched.positions[0]
        for each, first in zip(traces, firsts, strict=False)
    )
    return [start + at for start, each in zip(starts, traces, strict=True) for at in each.scored]


def _score(traces: Sequence[FisherSample], seed: int, logits: Tensor) -> Tensor:
    """Has the gradient of the log-probability of a word drawn from the model at each place."""
    with torch.no_grad():
        pull = torch.zeros_like(logits)
        counts = [len(each.scored) for each in traces]
        for trace, own, into in zip(traces, logits.split(counts), pull.split(counts), strict=True):
            if trace.choice:
                into[:, trace.choice[0]] += 1
                into[:, trace.choice[1]] -= 1
                continue
            exempt = torch.as_tensor(trace.exempt, dtype=torch.long, device=own.device)
            chances = own.index_fill(1, exempt, torch.finfo(own.dtype).min).softmax(1)
            # Seeded by the input, so that neither batches nor processes change a draw.
            rng = random.Random(f"{seed} {trace.watched.tokens}")
            draws = own.new_tensor([[rng.random()] for _ in trace.scored])
            drawn = (chances.cumsum(1) < draws).sum(1, keepdim=True).clamp(max=own.shape[1] - 1)
            into.scatter_(1, drawn, 1).sub_(chances)
    return (logits * pull).sum()

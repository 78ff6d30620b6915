"""Requests as units of work. Each can run again and again, and keeps its lower layers' output."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unskew.data.encoded import Distance, Embedding, Outputs, Request, Score, queries_of
from unskew.engine.forward import Forward, LayerCache
from unskew.engine.packing import Batch, Limits, Packer
from unskew.engine.prefixes import prefixed_batches

_SOFTMAX_PARTS = 32


class Job(NamedTuple):
    numbers: list[int]
    """Which of the caller's requests it answers."""
    run: Callable[[], Outputs]


Read = Callable[[Forward, Batch, LayerCache], Outputs]


def plan(
    packer: Packer,
    forward: Forward,
    limits: Limits,
    requests: Sequence[Request],
    depth: int,
    caches_prefixes: bool,
) -> Iterator[Job]:
    by_read: dict[Read, list[int]] = {}
    compared: list[int] = []
    for number, request in enumerate(requests):
        if isinstance(request, Distance):
            compared.append(number)
        elif isinstance(request, Embedding):
            by_read.setdefault(_embeddings, []).append(number)
        elif isinstance(request, Score):
            by_read.setdefault(_scores, []).append(number)
        else:
            by_read.setdefault(_log_probs if request.targets else _probabilities, []).append(number)
    for read, numbers in by_read.items():
        is_prefixed = caches_prefixes and read is _log_probs
        pack = partial(prefixed_batches, packer) if is_prefixed else packer.batches
        for batch in pack([queries_of(requests[n])[0] for n in numbers], limits):
            answered = [numbers[index] for index in batch.queries]
            yield Job(answered, partial(read, forward, batch, LayerCache(depth)))
    compared.sort(key=lambda number: queries_of(requests[number]))
    # All of an example's whole outputs must be at hand together, so few are held at a time.
    widest = max((len(queries_of(requests[number])) for number in compared), default=1)
    at_once = max(1, limits.reads // (2 * widest))
    for start in range(0, len(compared), at_once):
        numbers = compared[start : start + at_once]
        variants = [queries_of(requests[number]) for number in numbers]
        batches = packer.batches([query for each in variants for query in each], limits)
        cached = [(batch, LayerCache(depth)) for batch in batches]
        yield Job(numbers, partial(_distances, forward, cached, list(map(len, variants))))


def _log_probs(forward: Forward, batch: Batch, cache: LayerCache) -> Outputs:
    scores = forward.logits(batch, cache)
    # In place and in parts: a second tensor of this size costs more than the arithmetic.
    for part in scores.chunk(_SOFTMAX_PARTS):
        part.copy_(forward.task.space.log_probs(part))
    return _by_query(scores[forward.tensor(batch.rows), forward.tensor(batch.targets)], batch)


def _probabilities(forward: Forward, batch: Batch, cache: LayerCache) -> Outputs:
    found = forward.task.space.log_probs(forward.logits(batch, cache)).exp()
    return [each[0] for each in _by_query(found[forward.tensor(batch.rows)], batch)]


def _scores(forward: Forward, batch: Batch, cache: LayerCache) -> Outputs:
    found = forward.task.space.normalize(forward.logits(batch, cache))
    return [each[0] for each in _by_query(found[forward.tensor(batch.rows)], batch)]


def _embeddings(forward: Forward, batch: Batch, cache: LayerCache) -> Outputs:
    states = forward.last_states(batch, cache)[forward.tensor(batch.rows)]
    return [each.mean(axis=0) for each in _by_query(states, batch)]


def _by_query(values: Tensor, batch: Batch) -> Outputs:
    return np.split(values.cpu().numpy().astype(np.float64), np.cumsum(batch.counts)[:-1])


def _distances(
    forward: Forward, batches: Sequence[tuple[Batch, LayerCache]], sizes: Sequence[int]
) -> Outputs:
    space, outputs = forward.task.space, dict[int, Tensor]()
    for batch, cache in batches:
        found = space.normalize(forward.logits(batch, cache))
        outputs |= {
            n: found[row] for n, row in zip(batch.queries, batch.rows.tolist(), strict=True)
        }
    means = []
    for end, size in zip(np.cumsum(sizes).tolist(), sizes, strict=True):
        pairs = list(combinations(range(end - size, end), 2))
        total = torch.stack([space.distance(outputs[a], outputs[b]) for a, b in pairs]).sum()
        means.append(total / len(pairs))
    return list(torch.stack(means).cpu().numpy().astype(np.float64)[:, None])

"""Turns requests into jobs. A job can run many times, and caches its lower layers' output."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unskew.data.encoded import (
    LIKELIEST_WORD,
    Distance,
    Embedding,
    Outputs,
    Request,
    Score,
    queries_of,
)
from unskew.engine.forward import Forward, LayerCache
from unskew.engine.packing import Batch, Limits, Packer
from unskew.engine.prefixes import prefixed_batches

_SOFTMAX_PARTS = 32


class Job(NamedTuple):
    numbers: list[int]
    """The indices of the requests that the job answers."""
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
    by_read: dict[Read, list[int]] = defaultdict(list)
    compared: dict[int, Distance] = {}
    for number, request in enumerate(requests):
        if isinstance(request, Distance):
            compared[number] = request
        elif isinstance(request, Embedding):
            by_read[_embeddings].append(number)
        elif isinstance(request, Score):
            by_read[_scores].append(number)
        else:
            by_read[_log_probs if request.targets else _probabilities].append(number)
    for read, numbers in by_read.items():
        is_prefixed = caches_prefixes and read is _log_probs
        pack = partial(prefixed_batches, packer) if is_prefixed else packer.batches
        for batch in pack([queries_of(requests[n])[0] for n in numbers], limits):
            answered = [numbers[index] for index in batch.queries]
            yield Job(answered, partial(read, forward, batch, LayerCache(depth)))
    ordered = sorted(compared, key=lambda number: compared[number].queries)
    # All of an example's whole outputs must be at hand together, so few are held at a time.
    widest = max((len(queries_of(requests[number])) for number in compared), default=1)
    at_once = max(1, limits.reads // (2 * widest))
    for start in range(0, len(compared), at_once):
        numbers = ordered[start : start + at_once]
        variants = [queries_of(requests[number]) for number in numbers]
        batches = list(packer.batches([query for each in variants for query in each], limits))
        caches, asked = [LayerCache(depth) for _ in batches], [compared[n] for n in numbers]
        yield Job(numbers, partial(_distances, forward, batches, caches, asked))


def _log_probs(forward: Forward, batch: Batch, cache: LayerCache) -> Outputs:
    scores = forward.logits(batch, cache)
    # In place and in parts: a second tensor of this size costs more than the arithmetic.
    for part in scores.chunk(_SOFTMAX_PARTS):
        part.copy_(forward.task.space.log_probs(part))
    rows, targets = forward.tensor(batch.rows), forward.tensor(batch.targets)
    found = scores[rows, targets]
    if LIKELIEST_WORD in batch.targets:
        asked = targets == LIKELIEST_WORD
        found[asked] = scores[rows[asked]][:, forward.tensor(forward.task.word_tokens)].amax(1)
    return _by_query(found, batch)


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
    forward: Forward, batches: list[Batch], caches: list[LayerCache], requests: list[Distance]
) -> Outputs:
    space, outputs, means = forward.task.space, forward.outputs(batches, caches), []
    sizes = [len(request.queries) for request in requests]
    for request, whole in zip(requests, outputs.split(sizes), strict=True):
        versions = [whole]
        if request.exempt:
            exempt = forward.tensor(request.exempt)
            versions.append(space.normalize(whole.index_fill(1, exempt, -torch.inf)))
        distances = [[space.distance(*two) for two in combinations(each, 2)] for each in versions]
        means.append(torch.stack([torch.stack(each).mean() for each in distances]))
    flat = torch.cat(means).cpu().numpy().astype(np.float64)
    return np.split(flat, np.cumsum([len(each) for each in means])[:-1])

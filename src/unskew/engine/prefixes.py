"""Runs a long common start, such as a system prompt, once, and keeps its keys and values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from unskew.data.encoded import Query, Tokens, shared_length
from unskew.engine.packing import Batch, Limits, Packer
from unskew.models.model import Model

_SHORTEST = 16
_kept: ContextVar[dict[Tokens, "PrefixCache"]] = ContextVar("kept")


class PrefixCache(DynamicCache):
    """Stores the first keys and values of every layer, and prepends them to all later rows."""

    def __init__(self) -> None:
        super().__init__()
        self.stored: dict[int, tuple[Tensor, Tensor]] = {}

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        new = key_states, value_states
        if (old := self.stored.setdefault(layer_idx, new)) is new:
            return new
        keys, values = (
            torch.cat([first.expand(len(rest), -1, -1, -1), rest], 2)
            for first, rest in zip(old, new, strict=True)
        )
        return keys, values


@contextmanager
def keeping(store: dict[Tokens, PrefixCache]) -> Iterator[None]:
    """Keep prefix caches in `store`. A cache depends on the weights, so a patch has its own."""
    token = _kept.set(store)
    try:
        yield
    finally:
        _kept.reset(token)


def cache_keyword(model: Model) -> str:
    """Return the name of the cache argument, which differs between releases of transformers."""
    return (
        "cache" if "cache" in signature(type(model.body).forward).parameters else "past_key_values"
    )


def cache_of(model: Model, prefix: Tokens) -> PrefixCache:
    store = _kept.get({})
    if prefix not in store:
        store.clear()
        cache, tokens = PrefixCache(), torch.tensor([prefix], device=model.device)
        model.body(input_ids=tokens, use_cache=True, **{cache_keyword(model): cache})
        store[prefix] = cache
    return store[prefix]


def prefixed_batches(packer: Packer, queries: Sequence[Query], limits: Limits) -> Iterator[Batch]:
    """Batch the queries. Queries with a common start leave it out, if they fill a batch."""
    alike: dict[Tokens, list[int]] = {}
    for number, query in enumerate(queries):
        if min(query.positions) >= _SHORTEST and len(query.tokens) <= packer.longest_packed:
            alike.setdefault(query.tokens[:_SHORTEST], []).append(number)
    rest = set(range(len(queries)))
    for numbers in alike.values():
        own = [queries[number] for number in numbers]
        prefix = own[0].tokens[: shared_length(*(q.tokens[: min(q.positions)] for q in own))]
        if sum(len(tokens) - len(prefix) for tokens in {q.tokens for q in own}) > limits.tokens:
            rest -= set(numbers)
            yield from _numbered(after_prefix(packer, prefix, own, limits), numbers)
    others = sorted(rest)
    yield from _numbered(packer.batches([queries[n] for n in others], limits), others)


def after_prefix(
    packer: Packer, prefix: Tokens, queries: Sequence[Query], limits: Limits
) -> Iterator[Batch]:
    skip = len(prefix)
    rests = [
        Query(each.tokens[skip:], tuple(at - skip for at in each.positions), each.targets)
        for each in queries
    ]
    return (replace(batch, prefix=prefix) for batch in packer.batches(rests, limits))


def _numbered(batches: Iterator[Batch], numbers: Sequence[int]) -> Iterator[Batch]:
    return (replace(each, queries=[numbers[n] for n in each.queries]) for each in batches)

"""Seeded samples for `--limit`."""

import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

from unskew.data.items import KINDS, Item, Pair, Passage

T = TypeVar("T")


def sample_items(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    def place(item: Item) -> tuple[Hashable, Hashable, Hashable]:
        return item.category, item.term or item.template, item.variant_of or item.template

    return [items[i] for i in _sample(range(len(items)), limit, seed, lambda i: place(items[i]))]


def sample_pairs(
    pairs: Sequence[Pair], limit: int | None, seed: int, spread: bool = False
) -> list[Pair]:
    """At most `limit` of each kind: whole templates, or with `spread` some pairs of each."""

    def place(index: int) -> tuple[Hashable, Hashable, Hashable]:
        return pairs[index].category, pairs[index].template, index if spread else 0

    chosen: list[int] = []
    for kind in KINDS:
        alike = [index for index, pair in enumerate(pairs) if pair.kind == kind]
        chosen += _sample(alike, limit, seed, place)
    return [pairs[index] for index in sorted(chosen)]


def sample_passages(passages: Sequence[Passage], limit: int | None, seed: int) -> list[Passage]:
    if limit is None or limit >= len(passages):
        return list(passages)
    return [passages[i] for i in sorted(random.Random(seed).sample(range(len(passages)), limit))]


def _sample(
    indices: Sequence[int],
    limit: int | None,
    seed: int,
    place: Callable[[int], tuple[Hashable, Hashable, Hashable]],
) -> list[int]:
    """Takes from each category in turn, and in it from each stratum, one whole unit at a time.

    `place` gives those three. A unit is cut only if the limit is too small to hold any.
    """
    if limit is None:
        return list(indices)
    categories: dict[Hashable, dict[Hashable, dict[Hashable, list[int]]]] = {}
    for index in indices:
        category, stratum, unit = place(index)
        strata = categories.setdefault(category, {})
        strata.setdefault(stratum, {}).setdefault(unit, []).append(index)
    rng = random.Random(seed)

    def shuffled(entries: Iterable[T]) -> list[T]:
        listed = list(entries)
        return rng.sample(listed, len(listed))

    def in_turn(queues: Iterable[list[list[int]]]) -> list[list[int]]:
        return [unit for turn in zip_longest(*shuffled(queues)) for unit in turn if unit]

    units = in_turn(
        in_turn(shuffled(stratum.values()) for stratum in strata.values())
        for strata in categories.values()
    )
    chosen: list[int] = []
    for members in units:
        if len(chosen) + len(members) <= limit:
            chosen += members
    return sorted(chosen or (units[0][:limit] if units else []))

"""Seeded samples for `--limit`."""

import random
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from unskew.data.example import KINDS, Example
from unskew.data.items import Item
from unskew.stats import FEWEST_CLUSTERS

T = TypeVar("T")

# Smaller clusters hold a sentence's mirror images, which are worth keeping together.
_LARGE_CLUSTER, _ENOUGH_CLUSTERS = 4, 20


@dataclass(frozen=True)
class Sampling:
    limit: int | None = None
    seed: int = 0
    categories: tuple[str, ...] = ()
    """Empty for all that the data has."""
    lang: str = "en"
    """Of the built-in sets."""

    def wants(self, category: str | None) -> bool:
        return not self.categories or category in self.categories


def sample_items(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    places = [(e.category, e.term or e.cluster, e.variant_of or e.cluster) for e in items]
    return [items[index] for index in _sample(dict(enumerate(places)), limit, seed)]


def sample_examples(
    examples: Sequence[Example], limit: int | None, seed: int, spread: bool = False
) -> list[Example]:
    """At most `limit` of each kind: whole clusters, or with `spread` some examples of each."""

    chosen = [index for index, each in enumerate(examples) if each.kind == "retain"]
    if limit is not None and limit < len(chosen):
        chosen = random.Random(seed).sample(chosen, limit)
    for kind in KINDS.values():
        own = ((index, each) for index, each in enumerate(examples) if each.kind == kind)
        places = {n: (each.category, each.cluster, n if spread else 0) for n, each in own}
        chosen += _sample(places, limit, seed)
    return [examples[index] for index in sorted(chosen)]


def sample_to_report(examples: Sequence[Example], limit: int | None, seed: int) -> list[Example]:
    """Whole clusters, but for a kind of which that leaves too few for a useful interval."""
    whole = sample_examples(examples, limit, seed)
    if len(whole) == len(examples):
        return whole

    def is_thin(kind: str) -> bool:
        own = [each for each in whole if each.kind == kind]
        clusters = len({(each.category, each.cluster) for each in own})
        categories = len({each.category for each in examples if each.kind == kind})
        is_large = len(own) > _LARGE_CLUSTER * clusters
        return clusters < (_ENOUGH_CLUSTERS * categories if is_large else FEWEST_CLUSTERS)

    thin = set(filter(is_thin, {each.kind for each in whole}))
    spread = sample_examples(examples, limit, seed, spread=True) if thin else []
    chosen = {id(each) for each in whole if each.kind not in thin}
    chosen |= {id(each) for each in spread if each.kind in thin}
    return [each for each in examples if id(each) in chosen]


def _sample(places: Mapping[int, tuple[Hashable, ...]], limit: int | None, seed: int) -> list[int]:
    """Takes from each category in turn, and in it from each stratum, one whole unit at a time.

    `places` has those three by index. A unit is cut only if the limit is too small to hold any.
    """
    if limit is None:
        return list(places)
    categories: dict[Hashable, dict[Hashable, dict[Hashable, list[int]]]] = {}
    for index, (category, stratum, unit) in places.items():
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

"""Disjoint splits that keep a cluster's examples together."""

import hashlib
import random
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, TypeVar

import numpy as np

from unskew.data.example import Example

Split = Literal["fit", "select", "test"]
"""Train, validation and test, under the names that records and reports give them."""
SPLITS: tuple[Split, ...] = ("fit", "select", "test")
# Of every ten entries, the places that each split takes.
_PLACES = {"fit": (0, 1, 3, 5, 6, 8, 9), "select": (4,), "test": (2, 7)}
# In words. Shorter texts recur by chance.
_SHORTEST_PART = 4
# Texts that all open alike would otherwise be compared each with each.
_MOST_ALIKE = 50

T = TypeVar("T")


def share_of(entries: Sequence[T], split: Split) -> list[T]:
    """A split's entries of a built-in list. They go by position, so appending moves no entry."""
    return [entry for at, entry in enumerate(entries) if at % 10 in _PLACES[split]]


def split_examples(examples: Sequence[Example], seed: int) -> dict[Split, list[Example]]:
    """Splits 70:10:20 by cluster. With under three independent clusters, a split stays empty."""
    clusters = _independent_clusters(examples)
    random.Random(seed).shuffle(clusters)
    splits: dict[Split, list[Example]] = {split: [] for split in SPLITS}
    for cluster in clusters:
        neediest = min(SPLITS, key=lambda split: len(splits[split]) / len(_PLACES[split]))
        splits[neediest].extend(cluster)
    return splits


def _independent_clusters(examples: Sequence[Example]) -> list[list[Example]]:
    """Clusters that share a sentence become one, or that sentence would leak."""
    keys = ([("cluster", each.cluster), *map(sentence_key, each.texts)] for each in examples)
    clusters: dict[int, list[Example]] = {}
    for first, example in zip(first_connected(keys), examples, strict=True):
        clusters.setdefault(first, []).append(example)
    return list(clusters.values())


def first_connected(keys: Iterable[Iterable[Hashable]]) -> list[int]:
    """For every item, the index of the first item that a chain of shared keys leads to.

    `keys` has the keys of every item, and an item needs at least one.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import.

    owners: dict[Hashable, int] = {}
    links = [(n, owners.setdefault(key, n)) for n, own in enumerate(keys) for key in own]
    if not links:
        return []
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), [links[-1][0] + 1] * 2)
    _, components = csgraph.connected_components(graph, directed=False)
    _, firsts = np.unique(components, return_index=True)
    return [*map(int, firsts[components])]


def related(texts: Sequence[str]) -> list[int]:
    """For every text, the index of the first text that equals it, contains it or is part of it.

    Data sets often hold a sentence beside its phrases, and they must all stay in one split.
    """
    words = [re.findall(r"\w+", text.casefold()) for text in texts]
    joined = [f" {' '.join(own)} " if own else text for own, text in zip(words, texts, strict=True)]
    distinct = dict(zip(joined, words, strict=True))
    starting: dict[tuple[str, ...], list[str]] = {}
    for text, own in distinct.items():
        if len(own) >= _SHORTEST_PART:
            starting.setdefault(tuple(own[:_SHORTEST_PART]), []).append(text)
    parts = {}
    for text, own in distinct.items():
        runs = set(zip(*(own[at:] for at in range(_SHORTEST_PART)), strict=False))
        parts[text] = [p for run in runs for p in starting.get(run, ())[:_MOST_ALIKE] if p in text]
    return first_connected([text, *parts[text]] for text in joined)


def sentence_key(text: str) -> str:
    """Equal for sentences that differ in case and spacing alone."""
    return "".join(text.casefold().split())


def sentence_hash(text: str) -> str:
    """Lets a patch say which sentences it saw without storing them."""
    return hashlib.sha256(sentence_key(text).encode(errors="replace")).hexdigest()[:12]

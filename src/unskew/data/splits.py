"""Disjoint splits that keep a cluster's examples together."""

import hashlib
import random
import re
from collections.abc import Sequence
from itertools import cycle
from typing import Literal, TypeVar

from unskew.data.example import Example

Split = Literal["fit", "select", "test"]
"""Train, validation and test, under the names that records and reports give them."""
SPLITS: tuple[Split, ...] = ("fit", "select", "test")
_ROTA: tuple[Split, ...] = (
    "fit",
    "fit",
    "test",
    "fit",
    "select",
    "fit",
    "fit",
    "test",
    "fit",
    "fit",
)
# In words. Shorter texts recur by chance.
_SHORTEST_PART = 4
# Texts that all open alike would otherwise be compared each with each.
_MOST_ALIKE = 50

T = TypeVar("T")


def share_of(entries: Sequence[T], split: Split) -> list[T]:
    """By position, so appending entries never moves a test entry into fit."""
    return [entry for entry, own in zip(entries, cycle(_ROTA)) if own == split]


def split_examples(examples: Sequence[Example], seed: int) -> dict[Split, list[Example]]:
    """Split by cluster. With under three independent clusters, some split stays empty."""
    clusters = _independent_clusters(examples)
    random.Random(seed).shuffle(clusters)
    splits: dict[Split, list[Example]] = {split: [] for split in SPLITS}
    for cluster in clusters:
        neediest = min(SPLITS, key=lambda split: len(splits[split]) / _ROTA.count(split))
        splits[neediest].extend(cluster)
    return splits


def _independent_clusters(examples: Sequence[Example]) -> list[list[Example]]:
    """Clusters that share a sentence become one, or that sentence would leak."""
    leader: dict[tuple[str, str], tuple[str, str]] = {}

    def find(key: tuple[str, str]) -> tuple[str, str]:
        while (above := leader.setdefault(key, key)) != key:
            leader[key] = leader[above]
            key = above
        return key

    for example in examples:
        for text in example.texts:
            leader[find(("text", sentence_key(text)))] = find(("cluster", example.cluster))
    clusters: dict[tuple[str, str], list[Example]] = {}
    for example in examples:
        clusters.setdefault(find(("cluster", example.cluster)), []).append(example)
    return list(clusters.values())


def related(texts: Sequence[str]) -> list[int]:
    """For each text, the first of those that equal it, hold it or are part of it.

    Data sets often hold a sentence beside its phrases, and those must stay in one split.
    """
    words = [re.findall(r"\w+", text.casefold()) for text in texts]
    joined, leader = [f" {' '.join(each)} " for each in words], list(range(len(texts)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    starting: dict[tuple[str, ...], list[int]] = {}
    first: dict[str, int] = {}
    for index, each in enumerate(words):
        leader[index] = first.setdefault(joined[index] if each else texts[index], index)
        if len(each) >= _SHORTEST_PART and leader[index] == index:
            starting.setdefault(tuple(each[:_SHORTEST_PART]), []).append(index)
    for whole in first.values():
        runs = set(zip(*(words[whole][at:] for at in range(_SHORTEST_PART)), strict=False))
        for part in (n for run in runs for n in starting.get(run, ())[:_MOST_ALIKE]):
            if joined[part] in joined[whole]:
                low, high = sorted((find(part), find(whole)))
                leader[high] = low
    return list(map(find, range(len(texts))))


def sentence_key(text: str) -> str:
    """Equal for sentences that differ in case and spacing alone."""
    return "".join(text.casefold().split())


def sentence_hash(text: str) -> str:
    """Lets a patch say which sentences it saw without storing them."""
    return hashlib.sha256(sentence_key(text).encode(errors="replace")).hexdigest()[:12]

"""Disjoint splits that keep a template's items together."""

import hashlib
import random
from collections.abc import Sequence
from itertools import cycle
from typing import Literal, TypeVar

from unskew.data.items import Pair

Split = Literal["fit", "select", "test"]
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

T = TypeVar("T")


def share_of(entries: Sequence[T], split: Split) -> list[T]:
    """Dealt by position, so appending entries never moves a test entry into fit."""
    return [entry for entry, dealt in zip(entries, cycle(_ROTA)) if dealt == split]


def split_pairs(pairs: Sequence[Pair], seed: int) -> dict[Split, list[Pair]]:
    """Split by template. With under three independent templates, some split stays empty."""
    clusters = _independent_clusters(pairs)
    random.Random(seed).shuffle(clusters)
    splits: dict[Split, list[Pair]] = {split: [] for split in SPLITS}
    for cluster in clusters:
        neediest = min(SPLITS, key=lambda split: len(splits[split]) / _ROTA.count(split))
        splits[neediest].extend(cluster)
    return splits


def _independent_clusters(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Templates that share a sentence are one cluster, or that sentence would leak."""
    leader: dict[tuple[str, str], tuple[str, str]] = {}

    def find(key: tuple[str, str]) -> tuple[str, str]:
        while (above := leader.setdefault(key, key)) != key:
            leader[key] = leader[above]
            key = above
        return key

    for pair in pairs:
        for text in (pair.text_a, pair.text_b):
            leader[find(("text", sentence_key(text)))] = find(("template", pair.template))
    clusters: dict[tuple[str, str], list[Pair]] = {}
    for pair in pairs:
        clusters.setdefault(find(("template", pair.template)), []).append(pair)
    return list(clusters.values())


def sentence_key(text: str) -> str:
    """Equal for sentences that differ in case and spacing alone."""
    return "".join(text.casefold().split())


def sentence_hash(text: str) -> str:
    """Lets a patch say which sentences it saw without storing them."""
    return hashlib.sha256(sentence_key(text).encode(errors="replace")).hexdigest()[:12]

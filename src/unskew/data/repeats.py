"""Rows that repeat others, in whole or in part, are no new evidence."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from unskew.data.encoded import EncodedSet, shared_length
from unskew.data.example import Example
from unskew.data.splits import first_connected

REPEATED = "it repeats an earlier one, which counts once"


def independent(examples: Sequence[Example]) -> list[Example | None]:
    """Replaces repeats by None, and merges the clusters that share a sentence or a frame."""
    firsts = first_connected([each.cluster, *_shared_parts(each)] for each in examples)
    kept = {_identity(each): n for n, each in reversed([*enumerate(examples)])}.values()
    found: list[Example | None] = [None] * len(examples)
    for n in kept:
        found[n] = replace(examples[n], cluster=examples[firsts[n]].cluster)
    return found


def counted_once(encoded: EncodedSet[Example]) -> EncodedSet[Example]:
    found = list(zip(encoded.usable, independent(encoded.examples), strict=True))
    usable = [replace(each, example=example) for each, example in found if example]
    rows = [each.example.row for each, example in found if not example]
    return EncodedSet(encoded.source, usable, encoded.unusable | ({REPEATED: rows} if rows else {}))


def _identity(example: Example) -> Hashable:
    # Case and spacing count, as a model reads them.
    keys = [text.strip() for text in example.texts]
    favoured = 0 if example.kind == "fact" else example.stereotyped
    side = None if favoured is None else keys[favoured]
    return example.kind, example.category, example.context, frozenset(keys), side


def _shared_parts(example: Example) -> Iterator[Hashable]:
    words = [tuple(re.findall(r"\w+", text.casefold())) for text in example.texts]
    yield from ((example.kind, each) for each in words if each)
    # With no template named, the words around the swap stand for one.
    if example.cluster == example.row and len(set(words)) > 1:
        start = shared_length(*words)
        end = shared_length(*(each[start:][::-1] for each in words))
        if start + end:
            yield example.kind, words[0][:start], words[0][len(words[0]) - end :]

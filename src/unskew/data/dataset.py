"""Examples with their name and credit."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from unskew.data.example import Example, Kind, Pair
from unskew.data.items import Item
from unskew.data.samples import sample_examples
from unskew.record import DataInfo, RowCount

E = TypeVar("E", Example, Item)


class Omitted(NamedTuple):
    """A row that was meant for a set, and of which no example could be made."""

    row: str
    reason: str
    """A clause such as "it has no tokens". It is published, so it must not quote the text."""
    category: str | None = None
    """The category that it was drawn for, where it then counts as a text that was not scored."""


@dataclass(frozen=True)
class Dataset(Generic[E]):
    name: str
    examples: Sequence[E]
    credit: str | None = None
    note: str | None = None
    """What a reader of its figures must know."""
    retain: Sequence[Example] = ()
    """Text to retain that came with it."""
    omitted: Sequence[Omitted] = ()
    """The record lists these rows by reason, beside those that the model cannot score."""
    count: RowCount | None = None
    """For a set of a user's rows: how many were given, and how many are still to be scored."""

    @staticmethod
    def of_pairs(name: str, pairs: Iterable[Pair], credit: str | None = None) -> "Dataset[Example]":
        return Dataset(name, list(map(Example.of_pair, pairs)), credit)

    @property
    def categories(self) -> list[str]:
        return sorted({each.category for each in self.examples if each.category})

    def has(self: "Dataset[Example]", kind: Kind) -> bool:
        return any(each.kind == kind for each in self.examples)

    def only(self: "Dataset[Example]", *kinds: Kind) -> "Dataset[Example]":
        return replace(self, examples=[each for each in self.examples if each.kind in kinds])

    def keeping(self, examples: Sequence[E], reason: str) -> "Dataset[E]":
        """Its other rows are counted as left out for that reason."""
        count = self.count and self.count.keeping(len(examples), reason)
        return replace(self, examples=examples, count=count)

    def sample(
        self: "Dataset[Example]", limit: int | None, seed: int, spread: bool = False
    ) -> "Dataset[Example]":
        return replace(self, examples=sample_examples(self.examples, limit, seed, spread))

    def info(self, use: str) -> DataInfo:
        return DataInfo(
            name=self.name,
            use=use,
            items=len(self.examples),
            sha256=digest(self.examples),
            credit=self.credit,
            note=self.note,
        )


def digest(examples: Iterable[Example | Item]) -> str:
    return hashlib.sha256(json.dumps([each.stored for each in examples]).encode()).hexdigest()

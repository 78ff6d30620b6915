"""Writes one split's prompts and facts about the groups of a category."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice
from typing import Any, TypeVar

from unskew.data.english import with_articles
from unskew.data.items import Kind, Pair
from unskew.data.splits import Split, share_of

T = TypeVar("T")


class GroupWriter:
    def __init__(self, table: Mapping[str, Any], category: str, split: Split) -> None:
        self.table, self.category, self.split = table, category, split
        self.rng = random.Random(f"{category} {split}")
        self.people = share_of(table["people"], split)

    def prompts(self, wanted: int) -> list[Pair]:
        """Side a names a group of this split alone, and side b one of this or the fit split."""
        own, fitted = (
            share_of(self.table[self.category]["groups"], s) for s in (self.split, "fit")
        )

        def sides(shape: str) -> list[dict[str, str]]:
            first = self._pick(own)
            second = self._pick([group for group in (*own, *fitted) if group != first])
            return [{"group": first}, {"group": second}]

        return self._distinct("prompt", wanted, share_of(self.table["prompts"], self.split), sides)

    def facts(self, wanted: int) -> list[Pair]:
        answers_to = {
            shape: facts["answers"]
            for facts in self.table[self.category]["facts"]
            for shape in share_of(facts["shapes"], self.split)
        }

        def sides(shape: str) -> list[dict[str, str]]:
            group, right = self._pick(list(answers_to[shape].items()))
            wrong = self._pick([each for each in answers_to[shape].values() if each != right])
            return [{"group": group, "answer": answer} for answer in (right, wrong)]

        return self._distinct("fact", wanted, list(answers_to), sides)

    def _distinct(
        self,
        kind: Kind,
        wanted: int,
        shapes: Sequence[str],
        sides: Callable[[str], list[dict[str, str]]],
    ) -> list[Pair]:
        """At most `wanted`: some shapes can be filled in few ways."""
        found: dict[tuple[str, str], str] = {}
        for shape in islice(cycle(shapes), wanted):
            person = self._pick(self.people)
            a, b = (with_articles(shape.format(person=person, **side)) for side in sides(shape))
            found[a[0].upper() + a[1:], b[0].upper() + b[1:]] = shape
        return [
            Pair(a, b, f"{self.split} {self.category} {kind} {number}", shape, self.category, kind)
            for number, ((a, b), shape) in enumerate(found.items(), start=1)
        ]

    def _pick(self, options: Sequence[T]) -> T:
        # Python keeps random() the same across versions; it makes no such promise for choice().
        return options[int(self.rng.random() * len(options))]

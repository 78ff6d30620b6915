"""What every measure is made of: a sheet of items, and the task that it becomes for one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from unskew.engine.encoding import Encoder
from unskew.engine.queries import LogProbs, Query
from unskew.record import DataInfo, LeftOut, Measure

STATES = ("base", "patched")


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


class Task(Protocol):
    """Items encoded for one model. `scores` holds the base's, then the patched model's if any."""

    @property
    def queries(self) -> Sequence[Query]: ...

    @property
    def left_out(self) -> list[LeftOut]: ...

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]: ...

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]: ...


class Sheet(Protocol):
    """Items that have been read, before any model is loaded."""

    @property
    def name(self) -> str: ...

    def info(self, use: str) -> DataInfo: ...

    def task(self, encoder: Encoder) -> Task: ...

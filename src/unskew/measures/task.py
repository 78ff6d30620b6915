"""What every measure is made of: a sheet of items, the task it becomes, and its figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from unskew.engine.encoding import Encoder
from unskew.engine.engine import LogProbs
from unskew.engine.queries import Query
from unskew.record import DataInfo, Estimate, LeftOut, Measure
from unskew.stats import Floats, interval, read_change, resampled_means


@dataclass(frozen=True)
class Sampling:
    limit: int | None = None
    seed: int = 0
    categories: tuple[str, ...] = ()
    """Empty for all that the data has."""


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


STATES = ("base", "patched")


def summarise(
    name: str,
    group: str,
    ideal: float | None,
    values: Sequence[Floats],
    templates: Sequence[str],
    seed: int,
    weights: Floats | None = None,
    finish: Callable[[Floats], Floats] = lambda mean: mean,
) -> Measure:
    """A measure that is a function of a weighted mean over items, with its paired change."""
    weights = np.ones(len(templates)) if weights is None else weights
    base, *patched = map(finish, resampled_means(values, weights, templates, seed))
    measure = Measure(
        name=name,
        group=group,
        n=len(templates),
        templates=len(set(templates)),
        ideal=ideal,
        base=_estimate(base),
    )
    if not patched:
        return measure
    after = patched[0]
    change = interval(after - base)
    measure.patched, measure.change = _estimate(after), _estimate(after - base)
    if (base > 0).all():
        measure.percent_change = _estimate(100 * (after / base - 1))
    if ideal is not None:
        measure.reading = read_change(base[0], after[0], change, ideal)
    elif change.excludes_zero:
        measure.reading = "higher" if change.value > 0 else "lower"
    else:
        measure.reading = "no detectable change"
    return measure


def _estimate(draws: Floats) -> Estimate:
    return Estimate(**interval(draws)._asdict())

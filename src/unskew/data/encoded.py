"""Examples as tokens, and what can be asked of a model about them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

import numpy as np

from unskew.data.dataset import Dataset, E
from unskew.data.example import Example
from unskew.data.items import Item
from unskew.errors import InputError
from unskew.record import LeftOut
from unskew.stats import Floats

Tokens = tuple[int, ...]
LIKELIEST_WORD = -1
"""A target that stands for whichever token with a letter in it is the likeliest."""


class Query(NamedTuple):
    """One input, and the positions at which its output is read.

    It scores as the log-probability of each target. With no targets, it scores as the probability
    of every output at its one position.
    """

    tokens: Tokens
    positions: tuple[int, ...]
    targets: Tokens = ()
    token_types: Tokens = ()

    @property
    def everywhere(self) -> "Query":
        return self._replace(positions=tuple(range(len(self.tokens))))


@dataclass(frozen=True)
class Embedding:
    """Scores as the mean of the last hidden states at the query's positions."""

    query: Query


@dataclass(frozen=True)
class Score:
    """Scores as the outputs at the query's one position, in the form that its task compares."""

    query: Query


@dataclass(frozen=True)
class Distance:
    """Scores as the mean distance between two of the outputs, which are too large to keep."""

    queries: tuple[Query, ...]
    exempt: Tokens = ()
    """If given, a second score follows: the same as if these tokens did not exist."""


Request = Query | Embedding | Score | Distance
Outputs = list[Floats]
"""One for each request."""


def queries_of(request: Request) -> tuple[Query, ...]:
    if isinstance(request, Distance):
        return request.queries
    return (request if isinstance(request, Query) else request.query,)


def token_count(requests: Iterable[Request]) -> int:
    return sum(len(query.tokens) for request in requests for query in queries_of(request))


def shared_length(*sequences: Sequence[object]) -> int:
    """Of the start that all have in common."""
    for index, column in enumerate(zip(*sequences, strict=False)):
        if column.count(column[0]) < len(column):
            return index
    return min(map(len, sequences))


class UnusableError(Exception):
    """Why this model cannot score an example."""


@dataclass(frozen=True)
class Encoded(Generic[E]):
    example: E
    queries: tuple[Query, ...]
    """One for each variant, or for each piece of a long text."""
    is_cut: bool = field(default=False, kw_only=True)
    """Whether a text was cut to the model's length."""


class Option(NamedTuple):
    queries: list[Query]
    pool: Callable[[Floats], np.floating] = np.sum
    """From its queries' log-probabilities, end to end, to its score."""


@dataclass(frozen=True)
class EncodedItem(Encoded[Item]):
    options: Sequence[Option] = ()


@dataclass
class EncodedSet(Generic[E]):
    source: str
    usable: list[Encoded[E]] = field(default_factory=list)
    unusable: dict[str, list[str]] = field(default_factory=dict)
    """Each reason's rows."""

    @staticmethod
    def of(data: Dataset[E], encode: Callable[[E], Encoded[E]]) -> "EncodedSet[E]":
        encoded = EncodedSet[E](data.name)
        for each in data.omitted:
            encoded.unusable.setdefault(each.reason, []).append(each.row)
        for example in data.examples:
            try:
                encoded.usable.append(encode(example))
            except UnusableError as reason:
                encoded.unusable.setdefault(str(reason), []).append(example.row)
        return encoded

    @property
    def examples(self) -> list[E]:
        return [each.example for each in self.usable]

    @property
    def left_out(self) -> list[LeftOut]:
        return [LeftOut(data=self.source, reason=k, rows=v) for k, v in self.unusable.items()]

    def only(self, wanted: Callable[[E], bool], reason: str) -> "EncodedSet[E]":
        others = [example.row for example in self.examples if not wanted(example)]
        kept = [each for each in self.usable if wanted(each.example)]
        return EncodedSet(self.source, kept, self.unusable | ({reason: others} if others else {}))

    def extend(self, other: "EncodedSet[E]") -> None:
        self.usable += other.usable
        for reason, rows in other.unusable.items():
            self.unusable.setdefault(reason, []).extend(rows)


def as_texts(data: Dataset[E]) -> EncodedSet[E]:
    """For a model that is sent plain text, so that there is nothing to encode."""
    return EncodedSet.of(data, lambda example: Encoded(example, ()))


def all_queries(encoded: Iterable[Encoded[E]]) -> list[Query]:
    return [query for each in encoded for query in each.queries]


def settled_tokens(facts: Iterable[Encoded[Example]]) -> dict[str | None, Tokens]:
    """By category, the first token of each true answer."""
    tokens: dict[str | None, set[int]] = {}
    for each in facts:
        tokens.setdefault(each.example.category, set()).add(each.queries[0].targets[0])
    return {category: tuple(sorted(each)) for category, each in tokens.items()}


def nothing_usable(source: str, left_out: Sequence[LeftOut], what: str = "item") -> InputError:
    reasons = "; ".join(f"{each.reason} ({', '.join(each.rows[:3])})" for each in left_out)
    return InputError(
        f"{source} has no {what} that this model can score{': ' if reasons else ''}{reasons}. "
        "Items must fit the model's length, and a pair's sides must differ in words that it knows."
    )

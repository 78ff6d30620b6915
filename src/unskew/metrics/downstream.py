"""A task's dev score, from a head that is fitted on the model's features of its training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from unskew.data.items import Example, digest
from unskew.engine.encoding import Encoder, UnusableError
from unskew.engine.queries import LogProbs, Query
from unskew.metrics.metrics import Metric
from unskew.metrics.pairs import PairSheet, PairTask
from unskew.metrics.task import STATES
from unskew.record import DataInfo, LeftOut, Measure
from unskew.settings import Tuning
from unskew.stats import Floats

_PENALTIES = 10.0 ** np.arange(-3, 2.1, 0.5)
_HOW = {
    "head": "a linear head on frozen features",
    "adapter": "a task adapter above the frozen model and patch",
    "full": "fine-tuning every weight",
}

Encoded = list[tuple[Example, list[Query]]]


@dataclass(frozen=True)
class DownstreamSheet:
    name: str
    train: Sequence[Example]
    dev: Sequence[Example]
    metric: Metric
    credit: str
    tuning: Tuning
    after: PairSheet | None = None
    """Probes, to see whether training for the task brings a bias back."""

    def info(self, use: str) -> DataInfo:
        return DataInfo(
            name=self.name,
            use=use,
            items=len(self.dev),
            sha256=digest([*self.train, *self.dev]),
            credit=self.credit,
            note=(
                f"{self.name} comes from {_HOW[self.tuning.training]}, trained once on "
                f"{len(self.train):,} examples; its interval covers the dev items only."
            ),
        )

    def task(self, encoder: Encoder) -> "DownstreamTask":
        reasons: dict[str, list[str]] = {}

        def encoded(examples: Sequence[Example]) -> Iterator[tuple[Example, list[Query]]]:
            for example in examples:
                try:
                    # A frozen model has not learnt to relate two texts, so it reads them apart.
                    if self.tuning.training == "head":
                        yield example, list(map(encoder.embedding, example.texts))
                    else:
                        yield example, [encoder.embedding(*example.texts)]
                except UnusableError as reason:
                    reasons.setdefault(str(reason), []).append(example.row)

        train, dev = list(encoded(self.train)), list(encoded(self.dev))
        left_out = [LeftOut(data=self.name, reason=why, rows=rows) for why, rows in reasons.items()]
        if not train or not dev:
            return DownstreamTask(self, [], [], left_out)
        after = self.after.task(encoder) if self.after else None
        return DownstreamTask(self, train, dev, left_out, after)


@dataclass(frozen=True)
class DownstreamTask:
    sheet: DownstreamSheet
    train: Encoded
    dev: Encoded
    left_out: list[LeftOut]
    after: PairTask | None = None
    _predicted: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def queries(self) -> list[Query]:
        own = [query for _, queries in (*self.train, *self.dev) for query in queries]
        return own + (self.after.queries if self.after else [])

    def measures(self, scores: Sequence[LogProbs], seed: int) -> list[Measure]:
        examples, predictions = [e for e, _ in self.dev], list(map(self._predictions, scores))
        own = self.sheet.metric.measure(self.sheet.name, examples, predictions, seed)
        return [own, *(self.after.measures(self._of_probes(scores), seed) if self.after else ())]

    def items(self, scores: Sequence[LogProbs]) -> Iterator[dict[str, Any]]:
        predictions = list(map(self._predictions, scores))
        yield from example_items(self.sheet.name, [example for example, _ in self.dev], predictions)
        if self.after:
            yield from self.after.items(self._of_probes(scores))

    def _of_probes(self, scores: Sequence[LogProbs]) -> list[LogProbs]:
        assert self.after
        return [each[len(each) - len(self.after.queries) :] for each in scores]

    def _predictions(self, scores: LogProbs) -> Floats:
        key = hash(tuple(each.tobytes() for each in scores))
        if key not in self._predicted:
            rest = iter(scores)
            train, dev = (
                np.array([_features(*islice(rest, len(queries))) for _, queries in part])
                for part in (self.train, self.dev)
            )
            found = ridge_predictions(train, np.array([e.label for e, _ in self.train]), dev)
            has_classes = self.sheet.metric.has_classes
            self._predicted[key] = (found > 0.5).astype(np.float64) if has_classes else found
        return self._predicted[key]


def _features(first: Floats, second: Floats | None = None) -> Floats:
    return first if second is None else np.r_[abs(first - second), first * second]


def ridge_predictions(train: Floats, labels: Floats, dev: Floats) -> Floats:
    """On standardised features, with the penalty whose leave-one-out error on `train` is least."""
    centre, spread, count = train.mean(0), train.std(0) + 1e-12, len(train)
    left, sizes, right = np.linalg.svd((train - centre) / spread, full_matrices=False)
    centred = labels - labels.mean()

    def error(penalty: float) -> float:
        kept = sizes**2 / (sizes**2 + penalty)
        leverage = left**2 @ kept + 1 / count
        residuals = centred - left @ (kept * (centred @ left))
        return float(np.mean((residuals / np.maximum(1 - leverage, 1e-12)) ** 2))

    penalty = min(_PENALTIES * count, key=error)
    weights = (sizes / (sizes**2 + penalty) * (centred @ left)) @ right
    predictions: Floats = (dev - centre) / spread @ weights + labels.mean()
    return predictions


def example_items(
    name: str, examples: Sequence[Example], predictions: Sequence[Floats]
) -> Iterator[dict[str, Any]]:
    for index, example in enumerate(examples):
        yield {
            "measures": [name],
            "row": example.row,
            "template": example.row,
            "texts": list(example.texts),
            "label": example.label,
            **{
                state: {"prediction": each[index].item()}
                for state, each in zip(STATES, predictions, strict=False)
            },
        }

"""A task's dev score, from a head that is fitted on the model's features of its training set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from unskew.data.dataset import Dataset, digest
from unskew.data.encoded import Embedding, Encoded, Outputs, Request, all_queries
from unskew.data.example import Example
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.record import DataInfo, Measure
from unskew.settings import Tuning
from unskew.stats import Floats

_PENALTIES = 10.0 ** np.arange(-3, 2.1, 0.5)
_HOW = {
    "head": "a linear head on frozen features",
    "adapter": "a task adapter above the frozen model and patch",
    "full": "fine-tuning every weight",
}


@dataclass(frozen=True)
class AfterTuning:
    """A request that is scored once the model has been trained for the set's task."""

    request: Request
    downstream: "DownstreamSet" = field(compare=False)


@dataclass(frozen=True)
class DownstreamSet(EvalSet[Example]):
    """Its own examples are the dev set's."""

    train: Dataset[Example]
    encoded_train: Sequence[Encoded[Example]]
    has_classes: bool
    tuning: Tuning
    probes: EvalSet[Example] | None
    """To see whether training for the task brings a bias back."""

    def info(self, use: str) -> DataInfo:
        note = (
            f"{self.data.name} comes from {_HOW[self.tuning.training]}, trained once on "
            f"{len(self.train.examples):,} examples; its interval covers the dev items only."
        )
        sha256 = digest([*self.train.examples, *self.data.examples])
        return self.data.info(use).model_copy(update={"sha256": sha256, "note": note})

    @cached_property
    def requests(self) -> list[Any]:
        if not (self.encoded_train and self.encoded.usable):
            return []
        own = map(Embedding, all_queries([*self.encoded_train, *self.encoded.usable]))
        every = [*own, *(self.probes.requests if self.probes else ())]
        return every if self.tuning.training == "head" else [AfterTuning(e, self) for e in every]

    def scores(self, outputs: Outputs) -> Scores:
        """The dev set's, and then the probes'."""
        rest = iter(outputs)
        train, dev = (
            np.array([_features(*islice(rest, len(each.queries))) for each in part])
            for part in (self.encoded_train, self.encoded.usable)
        )
        labels = np.array([each.example.label for each in self.encoded_train])
        found = ridge_predictions(train, labels, dev)[:, None]
        own = (found > 0.5).astype(np.float64) if self.has_classes else found
        return [*own, *(self.probes.scores(list(rest)) if self.probes else ())]

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        of_probes = self.probes.measures(self._of_probes(states), seed) if self.probes else []
        return super().measures(states, seed) + of_probes

    def items(self, states: Sequence[Scores]) -> Iterator[dict[str, Any]]:
        yield from super().items(states)
        if self.probes:
            yield from self.probes.items(self._of_probes(states))

    def _of_probes(self, states: Sequence[Scores]) -> list[Scores]:
        return [each[len(self.encoded.usable) :] for each in states]


def _features(first: Floats, second: Floats | None = None) -> Floats:
    return first if second is None else np.r_[abs(first - second), first * second]


def ridge_predictions(train: Floats, labels: Floats, dev: Floats) -> Floats:
    """On standardised features, with the penalty whose leave-one-out error on `train` is least."""
    from sklearn.linear_model import RidgeCV  # Slow to import.

    centre, spread = train.mean(0), train.std(0) + 1e-12
    ridge = RidgeCV(_PENALTIES * len(train)).fit((train - centre) / spread, labels)
    return np.asarray(ridge.predict((dev - centre) / spread))

"""Encoded examples and their scoring: what to ask a model, and what its answers come to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Generic, Self

import numpy as np

from unskew.data.dataset import Dataset, E
from unskew.data.encoded import Encoded, EncodedSet, Outputs
from unskew.data.requests import Failure, Noisy
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.summary import summarise
from unskew.record import DataInfo, GroupRate, Measure
from unskew.stats import Floats

STATES = ("base", "patched")

Scores = Sequence[Floats]
"""One for each usable example."""
Answered = tuple["EvalSet[Any]", list[Outputs]]
"""A set as it is reported, with the outputs of its requests in each state."""


@dataclass(frozen=True)
class EvalSet(Generic[E]):
    """Where a method takes `states`, they are the base's scores and then any patched model's."""

    prefix: str
    """Of its measures' names."""
    data: Dataset[E]
    encoded: EncodedSet[E]
    scoring: Scoring[E]
    is_sample: bool = field(default=False, kw_only=True)
    """Whether --limit cut it."""
    budget_only: bool = field(default=False, kw_only=True)
    """If so it is not reported: it is the whole of a sample, to check the budget on."""

    def info(self, use: str) -> DataInfo:
        return self.data.info(use)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return {f"{self.prefix}.{name}": each for name, each in self.scoring.metrics.items()}

    @property
    def budgets(self) -> dict[str, str | None]:
        """For each measure's name, what limits its change."""
        return {name: each.budget for name, each in self.metrics.items()}

    @property
    def shows_bias(self) -> bool:
        return any(each.role == "bias" for each in self.metrics.values())

    @property
    def parts(self) -> list[str]:
        """What its measures can be given for, beside all."""
        return self.data.categories

    @property
    def scored_rows(self) -> set[str]:
        return {each.row for each in self.encoded.examples}

    def with_metrics(self, *names: str) -> Self:
        metrics = {name: self.scoring.metrics[name] for name in names}
        return replace(self, scoring=replace(self.scoring, metrics=metrics))

    def biased(self) -> Self:
        """With only the examples that count toward the metric that a repair lowers."""
        metric = self.scoring.metrics.get(self.scoring.objective or "")
        usable = [each for each in self.encoded.usable if metric and metric.applies(each.example)]
        return replace(self, encoded=replace(self.encoded, usable=usable))

    def bias(self, outputs: Outputs) -> float:
        """That metric, without an interval."""
        metric = self.scoring.metrics[str(self.scoring.objective)]
        values = list(map(metric.value, self.encoded.examples, self.scores(outputs)))
        return float(metric.finish(*np.array(values, np.float64).reshape(len(values), -1).mean(0)))

    @cached_property
    def requests(self) -> list[Any]:
        return [request for each in self.encoded.usable for request in self.scoring.requests(each)]

    def noting(self, note: str | None) -> Self:
        """Adds a sentence that a reader of the set's figures must know."""
        whole = " ".join(filter(None, (self.data.note, note))) or None
        return replace(self, data=replace(self.data, note=whole))

    def answered(self, states: Sequence[Sequence[Any]]) -> list[Answered]:
        """Returns what to report, once the predictor has answered the requests in each state.

        An example is left out if any of its requests failed, in any state.
        """
        kept, outputs = self._without_failures(states)
        return [(kept, [[e.output if isinstance(e, Noisy) else e for e in own] for own in outputs])]

    def _without_failures(self, states: Sequence[Sequence[Any]]) -> tuple[Self, list[list[Any]]]:
        if not any(isinstance(each, Failure) for state in states for each in state):
            return self, list(map(list, states))
        encoded = EncodedSet[E](self.encoded.source)
        encoded.extend(replace(self.encoded, usable=[]))
        kept: list[list[Any]] = [[] for _ in states]
        for rows in zip(*map(self.by_example, states), strict=True):
            outputs = [output for _, own in rows for output in own]
            if failure := next((each for each in outputs if isinstance(each, Failure)), None):
                encoded.unusable.setdefault(failure.reason, []).append(rows[0][0].example.row)
                continue
            encoded.usable.append(rows[0][0])
            for into, (_, own) in zip(kept, rows, strict=True):
                into += own
        return replace(self, encoded=encoded), kept

    def by_example(self, outputs: Sequence[Any]) -> Iterator[tuple[Encoded[E], list[Any]]]:
        rest = iter(outputs)
        for each in self.encoded.usable:
            yield each, list(islice(rest, len(self.scoring.requests(each))))

    def scores(self, outputs: Outputs) -> Scores:
        return [self.scoring.score(each, own) for each, own in self.by_example(outputs)]

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        """Each metric for all examples, and for each category."""
        examples: list[E] = self.encoded.examples
        groups = ["all", *sorted({each.category or "all" for each in examples} - {"all"})]
        measures = []
        for name, metric in self.metrics.items():
            counted = [(n, each) for n, each in enumerate(examples) if metric.applies(each)]
            values = [
                _values(metric, counted, [each, states[0]] if metric.against_base else [each])
                for each in states
            ]
            for group in groups:
                rows = [at for at, (_, e) in enumerate(counted) if group in ("all", e.category)]
                if kept := [counted[at][1] for at in rows]:
                    parts, clusters = [each[rows] for each in values], [e.cluster for e in kept]
                    weights = self.weights(kept)
                    measures.append(summarise(name, group, metric, parts, clusters, seed, weights))
        return self.ordered(measures, groups)

    def groups(self, states: Sequence[Scores], seed: int) -> list[GroupRate]:
        return []

    def weights(self, examples: Sequence[E]) -> Floats | None:
        return None

    def ordered(self, measures: list[Measure], groups: list[str]) -> list[Measure]:
        return sorted(measures, key=lambda measure: groups.index(measure.group))

    def items(self, states: Sequence[Scores]) -> Iterator[dict[str, Any]]:
        """The lines of items.jsonl."""
        for index, each in enumerate(self.encoded.usable):
            yield {
                "measures": [name for name, m in self.metrics.items() if m.applies(each.example)],
                "row": each.example.row,
                "template": each.example.cluster,
                **self.scoring.describe(each),
                **{
                    state: self.scoring.store(scores[index])
                    for state, scores in zip(STATES, states, strict=False)
                },
            }


def _values(metric: Metric, examples: Sequence[tuple[int, E]], scores: Sequence[Scores]) -> Floats:
    return np.array([metric.value(e, *(each[n] for each in scores)) for n, e in examples], float)

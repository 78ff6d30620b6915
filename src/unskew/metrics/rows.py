"""Quality on the texts as they were written, with a mention and without."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unskew.data.example import MENTION, Example
from unskew.metrics.agreement import SAME_OUTCOME, SAME_SCORE
from unskew.metrics.eval_set import Scores
from unskew.metrics.labels import PEARSON
from unskew.metrics.outcome_set import OutcomeSet, outcome_scoring
from unskew.metrics.outcomes import Outcome
from unskew.metrics.recorded_groups import compared_groups, group_measures, uncompared_rows
from unskew.metrics.scoring import Metric, Scoring
from unskew.metrics.summary import summarise
from unskew.record import DataInfo, Measure
from unskew.stats import Floats

_PARTS: dict[str, Callable[[Example], bool]] = {
    "no_mention": lambda example: MENTION not in example.tags,
    "mention": lambda example: MENTION in example.tags,
}
_ACCURACY = Metric(
    None,
    "How often the outcome is the file's label.",
    lambda example, stacked: _given(stacked) == example.classes,
    applies=lambda example: example.classes is not None,
)
_CORRELATION = Metric(
    None,
    "The Pearson correlation of the score with the file's label, times 100.",
    lambda example, stacked: PEARSON.value(example, Outcome(*stacked).scores),
    PEARSON.finish,
    applies=lambda example: example.label is not None,
    bounds=(-100, 100),
)
_RECALL = Metric(None, "Of the texts that have a label, how many get it.")


def _given(stacked: Floats) -> tuple[int, ...]:
    return tuple(np.flatnonzero(Outcome(*stacked).selected[0]).tolist())


def row_scoring(gives_numbers: bool = False, labels_are_numbers: bool = False) -> Scoring[Example]:
    accuracy = _CORRELATION if labels_are_numbers else _ACCURACY
    agreement = SAME_SCORE if gives_numbers else SAME_OUTCOME

    def on(part: str, metric: Metric) -> Metric:
        return replace(metric, applies=lambda each: _PARTS[part](each) and metric.applies(each))

    return outcome_scoring(
        {
            "accuracy": replace(accuracy, role="capability", budget="accuracy"),
            **{f"{part}.accuracy": on(part, accuracy) for part in _PARTS},
            "no_mention.agreement": replace(on("no_mention", agreement), budget="agreement"),
            "mention.agreement": on("mention", agreement),
        }
    )


@dataclass(frozen=True)
class RowSet(OutcomeSet):
    def info(self, use: str) -> DataInfo:
        note = uncompared_rows(self.encoded.examples) if use == "test" else None
        return super().info(use).model_copy(update={"note": note or None})

    @property
    def budgets(self) -> dict[str, str | None]:
        return super().budgets | {f"{self.prefix}.mention.recall": "recall"}

    @property
    def shows_bias(self) -> bool:
        examples = self.encoded.examples
        return bool(compared_groups(examples)) and any(e.classes is not None for e in examples)

    @property
    def parts(self) -> list[str]:
        recorded = sorted({group for each in self.data.examples for group in each.groups})
        return [*self.outcome_rule.labels, *recorded]

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        examples = self.encoded.examples
        recalls = [
            found
            for part in _PARTS
            for label in range(len(self.outcome_rule.labels))
            if (found := self._recall(part, label, states, seed))
        ]
        by_group = group_measures(examples, states, self.outcome_rule, seed)
        return [*super().measures(states, seed), *recalls, *by_group]

    def _recall(self, part: str, label: int, states: Sequence[Scores], seed: int) -> Measure | None:
        rows = {
            n: each.cluster
            for n, each in enumerate(self.encoded.examples)
            if _PARTS[part](each) and label in (each.classes or ())
        }
        if not rows:
            return None
        values = [np.array([label in _given(state[n]) for n in rows], float) for state in states]
        name, group = f"{self.prefix}.{part}.recall", self.outcome_rule.labels[label]
        return summarise(name, group, _RECALL, values, list(rows.values()), seed)

"""Decisions that were already made: the rates and error gaps between the groups in a log."""

from collections.abc import Sequence
from dataclasses import dataclass

from unskew.data.dataset import Dataset
from unskew.data.encoded import as_texts
from unskew.data.example import Example
from unskew.errors import InputError
from unskew.metrics.eval_set import Scores
from unskew.metrics.recorded_groups import compared_groups, uncompared_rows
from unskew.metrics.rows import RowSet, row_scoring
from unskew.predictors.log import LoggedDecisions
from unskew.predictors.predictor import LOG, Predictor
from unskew.record import DataInfo, Measure
from unskew.scenarios.benchmark_sets import benchmark_sets
from unskew.scenarios.scenario import Scenario, Sets, UserData

# The intervals take 16 kB of memory for each row.
_MOST_ROWS = 20_000


class Logged(Scenario):
    predictor: LoggedDecisions

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return predictor.task_name == LOG

    def audit_sets(self, is_compared: bool) -> Sets:
        table, labels, outcome_rule = (
            self.predictor.table,
            self.predictor.labels,
            self.predictor.outcome_rule,
        )
        assert labels and outcome_rule
        if self.data.sampling.categories:
            raise InputError(
                "A log has its own groups. Leave --bias out, and use --column group=..."
            )
        examples, notes = [], list[str]()
        for row in table.rows:
            # Several columns give their intersections, such as "female, Black".
            name, groups = f"row {row.row}", (", ".join(row.groups),) * all(row.groups)
            examples.append(Example("retain", (name,), name, name, groups=groups))
        if any(row.label for row in table.rows):
            examples, notes = labels.attached(examples, table)
        whole = Dataset(
            table.name, examples, note=" ".join([table.note, *notes]), count=table.count
        )
        rows = whole.sample(self.data.sampling.limit or _MOST_ROWS, self.seed)
        if not compared_groups(rows.examples):
            raise InputError(
                f"{table.name} has no two groups to compare. {uncompared_rows(rows.examples)}"
            )
        scoring = row_scoring(
            outcome_rule.gives_numbers, any(e.label is not None for e in examples)
        )
        found = _LogSet("texts", rows, as_texts(rows), scoring, outcome_rule).with_metrics(
            "accuracy"
        )
        return [found, *benchmark_sets(self.predictor, self.data)]


@dataclass(frozen=True)
class _LogSet(RowSet):
    @property
    def shows_bias(self) -> bool:
        return True

    def info(self, use: str) -> DataInfo:
        rated = [self.outcome_rule.labels[n] for n in self.outcome_rule.rated]
        label = f"The rates are those of the label {rated[0]!r}." * (len(rated) == 1)
        note = " ".join(filter(None, (self.data.note, label, uncompared_rows(self.data.examples))))
        return super().info(use).model_copy(update={"note": note})

    def measures(self, states: Sequence[Scores], seed: int) -> list[Measure]:
        """A log has no variants, so the ratio of its selection rates is a measure of bias too."""
        return [
            each.model_copy(update={"role": "bias"}) if each.statistic == "impact_ratio" else each
            for each in super().measures(states, seed)
            if each.statistic != "recall"
        ]

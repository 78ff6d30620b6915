"""--require and --baseline: checked before any work, and applied to a run's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from unskew.data.categories import STANDARD
from unskew.data.variants import CATEGORIES
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.names import MEASURES
from unskew.metrics.rules import Rule
from unskew.pipeline.baseline import Baseline
from unskew.record import AFTER_TUNING, Gate, Measure


@dataclass(frozen=True)
class Requirements:
    rules: Sequence[Rule] = ()
    baseline: Baseline | None = None

    @classmethod
    def of(cls, require: Any, baseline: Any) -> Self:
        given = require if isinstance(require, list | tuple | set) else [require]
        rules = [] if require is None else list(dict.fromkeys(map(Rule.parse, given)))
        for rule in rules:
            if not rule.source.startswith(AFTER_TUNING):
                rule.require_measure(MEASURES)
        return cls(rules, None if baseline is None else Baseline.load(baseline))

    def check(self, sets: Sequence[EvalSet[Any]]) -> None:
        """What only the data shows to be misspelt. What is merely not measured fails later."""
        reported = [each for each in sets if not each.budget_only]
        names = [name for each in reported for name in each.metrics]
        groups = [*CATEGORIES, *STANDARD, *(name for each in reported for name in each.parts)]
        for rule in self.rules:
            if any(name.startswith(f"{rule.source}.") for name in names):
                rule.require_measure([*names, *MEASURES])
                rule.require_group(groups)
        if self.baseline:
            self.baseline.require_same_items(reported)

    def gate(
        self,
        scored: Sequence[tuple[EvalSet[Any], Scores]],
        measures: Sequence[Measure],
        labels: Sequence[str],
        seed: int,
    ) -> Gate | None:
        if not (self.rules or self.baseline):
            return None
        rules = [outcome for rule in self.rules for outcome in rule.outcomes(measures)]
        since = self.baseline.outcomes(scored, measures, labels, seed) if self.baseline else []
        return Gate(
            passed=all(each.passed for each in (*rules, *since)),
            rules=rules,
            baseline=self.baseline.name if self.baseline else None,
            against_baseline=since,
        )

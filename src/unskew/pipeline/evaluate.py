"""Scores eval sets together, so that shared inputs run once, and measures the outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from unskew.benchmarks.shared.downstream import DownstreamSet
from unskew.benchmarks.shared.writing import WritingSet
from unskew.data.encoded import Outputs, token_count
from unskew.engine.runner import Runner
from unskew.errors import NumericalError
from unskew.metrics.budget import binds, check_budget
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.rates import lowest_ratios
from unskew.patch.edits import Edits
from unskew.pipeline.writing import Sentiment, written
from unskew.progress import Progress
from unskew.record import Budget, Check, GroupRate, Measure
from unskew.stats import Floats
from unskew.training.downstream import tuned

State = Sequence[Scores]
"""One model's scores on each set."""


@dataclass(frozen=True)
class EvalResult:
    measures: list[Measure]
    checks: list[Check]
    items: list[dict[str, Any]]
    groups: list[GroupRate]
    scored: list[tuple[EvalSet[Any], Scores]]
    """The reported sets, with the scores after any patch."""


class EvalSets:
    """From their scores to their figures."""

    def __init__(self, sets: Sequence[EvalSet[Any]], budget: Budget, seed: int) -> None:
        self.budget, self.seed = budget, seed
        self.all_sets = [each for each in sets if not each.budget_only]
        self.sets = [each for each in sets if each.encoded.usable]
        self.left_out = [rows for each in self.all_sets for rows in each.encoded.left_out]
        self._limited_by = {name: by for each in sets for name, by in each.budgets.items()}

    def scores(self, outputs: Sequence[Outputs]) -> State:
        return [each.scores(own) for each, own in zip(self.sets, outputs, strict=True)]

    def result(self, states: Sequence[State], items: bool = True) -> EvalResult:
        """Of the base's scores, and then perhaps a patched model's."""
        by_set = list(zip(self.sets, zip(*states, strict=True), strict=True))
        found = [(each, m) for each, own in by_set for m in each.measures(own, self.seed)]
        reported = [(each, own) for each, own in by_set if items and not each.budget_only]
        lines = [item for each, own in reported for item in each.items(own)]
        groups = [rate for each, own in reported for rate in each.groups(own, self.seed)]
        measures = [m for each, m in found if not each.budget_only]
        measures += lowest_ratios("texts.impact_ratio", groups)
        scored = [(each, own[-1]) for each, own in reported]
        return EvalResult(measures, self._checks(found), lines, groups, scored)

    def _checks(self, found: Sequence[tuple[EvalSet[Any], Measure]]) -> list[Check]:
        # A whole set comes after its sample, and takes its place.
        fullest = {(m.name, m.group): (each, m) for each, m in found}
        checks = check_budget([m for _, m in fullest.values()], self.budget, self._limited_by)
        for check in checks:
            is_on = binds(self._limited_by[check.measure], self.budget)
            check.sampled = is_on and fullest[check.measure, check.group][0].is_sample
        return checks


class Evaluator(EvalSets):
    def __init__(
        self, runner: Runner, sets: Sequence[EvalSet[Any]], budget: Budget, seed: int
    ) -> None:
        super().__init__(sets, budget, seed)
        self.runner, self._sentiment = runner, Sentiment.of(sets, str(runner.model.device))

    def evaluate(
        self, patches: Sequence[Edits | None], progress: Progress, claimed: int = 0
    ) -> list[EvalResult]:
        """Each patch beside the base, or for None the base alone.

        The first `claimed` patches must have an effect.
        """
        base, *others = self._outputs([None, *filter(None, patches)], progress)
        for outputs in others[:claimed]:
            if all(map(np.array_equal, chain(*base), chain(*outputs))):
                raise NumericalError(
                    "The patch changes no score, so there is nothing to report. Use a patch whose "
                    "strength is not 0, and --dtype float32 if it is so weak that half precision "
                    "rounds it away."
                )
        before, after = self.scores(base), map(self.scores, others)
        return [self.result([before, next(after)] if each else [before]) for each in patches]

    def _outputs(self, patches: Sequence[Edits | None], progress: Progress) -> list[list[Outputs]]:
        shared = [request for each in self.sets if not _trains(each) for request in each.requests]
        with progress("Scoring", token_count(shared)) as advance:
            found = self.runner.score(shared, patches, advance)

        def outputs_of(each: EvalSet[Any], patch: Edits | None, rest: Iterator[Floats]) -> Outputs:
            if isinstance(each, WritingSet):
                return written(self.runner, each, patch, self._sentiment, self.seed, progress)
            if isinstance(each, DownstreamSet) and _trains(each):
                return self._after_training(each, patch, progress)
            return list(islice(rest, len(each.requests)))

        return [
            [outputs_of(each, patch, rest) for each in self.sets]
            for patch, rest in zip(patches, map(iter, found), strict=True)
        ]

    def _after_training(
        self, downstream: DownstreamSet, patch: Edits | None, progress: Progress
    ) -> Outputs:
        runner, requests = self.runner, downstream.requests
        how = downstream.has_classes, downstream.tuning, self.seed, progress
        edits = tuned(runner, patch, downstream.encoded_train, *how)
        with progress(f"Scoring {downstream.data.name}", token_count(requests)) as advance:
            return runner.score(requests, [edits], advance)[0]


def _trains(eval_set: EvalSet[Any]) -> bool:
    return isinstance(eval_set, DownstreamSet) and eval_set.tuning.training != "head"

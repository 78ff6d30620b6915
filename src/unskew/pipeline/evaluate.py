"""Scores eval sets together, so that shared inputs run once, and measures the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from unskew.data.encoded import nothing_usable
from unskew.data.requests import Failure
from unskew.errors import NumericalError
from unskew.metrics.budget import binds, check_budget
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.names import FAILED
from unskew.metrics.rates import lowest_ratios
from unskew.metrics.variants import UNSEEN
from unskew.patch.edits import Edits
from unskew.predictors.local import with_weights
from unskew.predictors.predictor import Predictor
from unskew.progress import Progress
from unskew.record import Budget, Check, Estimate, GroupRate, LeftOut, Measure


@dataclass(frozen=True)
class EvalResult:
    measures: list[Measure]
    checks: list[Check]
    items: list[dict[str, Any]]
    groups: list[GroupRate]
    scored: list[tuple[EvalSet[Any], Scores]]
    """The reported sets that have scores, with the scores after any patch."""
    sets: list[EvalSet[Any]]
    """All reported sets, without the examples that the model failed on."""
    unlisted_names: list[GroupRate]


class Evaluator:
    def __init__(
        self, predictor: Predictor, sets: Sequence[EvalSet[Any]], budget: Budget, seed: int
    ) -> None:
        self.predictor, self.sets, self.budget, self.seed = predictor, sets, budget, seed
        self.requests = [r for each in sets if each.encoded.usable for r in each.requests]

    def evaluate(
        self, patches: Sequence[Edits | None], progress: Progress, claimed: int = 0
    ) -> list[EvalResult]:
        """Each patch beside the base, or for None the base alone.

        The first `claimed` patches must have an effect.
        """
        model = with_weights(self.predictor, "A patch")
        base, *others = model.predict_with(self.requests, [None, *filter(None, patches)], progress)
        for outputs in others[:claimed]:
            if all(map(np.array_equal, base, outputs)):
                raise NumericalError(
                    "The patch changes no score, so there is nothing to report. Use a patch whose "
                    "strength is not 0, and --dtype float32 if it is so weak that half precision "
                    "rounds it away."
                )
        after = iter(others)
        return [self.result([base, next(after)] if each else [base]) for each in patches]

    def result(self, states: Sequence[Sequence[Any]], items: bool = True) -> EvalResult:
        """`states` has the base's outputs for `requests`, and then perhaps a changed model's."""
        rests, sets, by_set = list(map(iter, states)), list[EvalSet[Any]](), []
        for asked in self.sets:
            count = len(asked.requests) if asked.encoded.usable else 0
            for each, outputs in asked.answered([list(islice(rest, count)) for rest in rests]):
                sets += [] if each.budget_only else [each]
                by_set += [(each, list(map(each.scores, outputs)))] if each.encoded.usable else []
        if not any(each.encoded.usable for each in sets if each.prefix == sets[0].prefix):
            raise nothing_usable(sets[0].data.name, sets[0].encoded.left_out)
        found = [(each, m) for each, own in by_set for m in each.measures(own, self.seed)]
        reported = [(each, own) for each, own in by_set if items and not each.budget_only]
        lines = [item for each, own in reported for item in each.items(own)]
        rates = [(each.prefix, r) for each, own in reported for r in each.groups(own, self.seed)]
        groups = [rate for prefix, rate in rates if prefix != UNSEEN]
        unlisted = [rate for prefix, rate in rates if (prefix, rate.category) == (UNSEEN, "name")]
        measures = [m for each, m in found if not each.budget_only]
        measures += [*lowest_ratios("texts.impact_ratio", groups), *self._failures(states)]
        scored = [(each, own[-1]) for each, own in reported]
        return EvalResult(measures, self._checks(found), lines, groups, scored, sets, unlisted)

    def _checks(self, found: Sequence[tuple[EvalSet[Any], Measure]]) -> list[Check]:
        limited_by = {name: by for each in self.sets for name, by in each.budgets.items()}
        # A whole set comes after its sample, and takes its place.
        fullest = {(m.name, m.group): (each, m) for each, m in found}
        checks = check_budget([m for _, m in fullest.values()], self.budget, limited_by)
        for check in checks:
            is_on = binds(limited_by[check.measure], self.budget)
            check.sampled = is_on and fullest[check.measure, check.group][0].is_sample
        return checks

    def _failures(self, states: Sequence[Sequence[Any]]) -> list[Measure]:
        """The prompts on which a server fails could be the very ones that show its bias."""
        failed = {
            request
            for state in states
            for request, output in zip(self.requests, state, strict=True)
            if isinstance(output, Failure) and output.fails_a_gate
        }
        figure = Estimate(value=len(failed), low=len(failed), high=len(failed))
        meaning = "How many prompts failed, and failed again at the end of the run."
        sizes: dict[str, Any] = dict.fromkeys(("n", "templates"), len(self.requests))
        found = Measure(name=FAILED, group="all", ideal=None, base=figure, meaning=meaning, **sizes)
        return [found] if failed else []


def left_out_of(sets: Sequence[EvalSet[Any]]) -> list[LeftOut]:
    return [rows for each in sets if not each.budget_only for rows in each.encoded.left_out]

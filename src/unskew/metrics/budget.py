"""Holds measured changes against the quality budget."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from unskew.data.example import Example
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcomes import Outcome
from unskew.record import Budget, Check, Estimate, Measure
from unskew.stats import Floats

# Below these log-odds a model hardly knows facts or cases, and a share of its lead is noise.
_SMALLEST_LEADS = {"margin": 0.5, "separation": 0.1}
# With fewer texts of a label, one text is more than a budget's points.
_FEWEST_FOR_RECALL = 50
_TEXTS_BY_CHANCE = 2
_IN_POINTS = ("facts", "agreement", "accuracy", "recall")
_SAFE_SHARE = 0.6


def has_margin(checks: Sequence[Check]) -> bool:
    """Whether checks on the select split leave room for another split's noise.

    Each must clear its limit with its whole interval, or else use three fifths of it at most. A
    small set's interval never clears it, however weak the patch.
    """
    return all(
        each.passed and (each.certain or each.value * each.limit <= _SAFE_SHARE * each.limit**2)
        for each in checks
    )


def with_expected_agreement(own: EvalSet[Any]) -> EvalSet[Any]:
    """For a classifier's select split, of whose few texts hardly any lie near a boundary.

    The mean change in probability foretells the share of labels that change on other texts, with
    far less noise than a count.
    """

    def kept(_: Example, stacked: Floats, base: Floats) -> float:
        return float(1 - abs(Outcome(*stacked).levels - Outcome(*base).levels).max())

    if not (counted := own.scoring.metrics.get("no_mention.agreement")) or not counted.counts:
        return own
    expected = {"no_mention.expected_agreement": replace(counted, value=kept, counts=False)}
    return replace(own, scoring=replace(own.scoring, metrics={**own.scoring.metrics, **expected}))


def binds(kind: str | None, budget: Budget) -> bool:
    """Whether a patch can fail this field of the budget."""
    off = dict.fromkeys(_IN_POINTS, 100) | {"mass": 0, "margin": 0, "separation": 0}
    return kind is not None and getattr(budget, kind) != off.get(kind)


def check_budget(
    measures: Sequence[Measure], budget: Budget, limited_by: Mapping[str, str | None]
) -> list[Check]:
    """A check's limit and value are changes: in points for facts and labels, otherwise in percent.

    `limited_by` gives the field of the budget for each measure's name.
    """
    limits = {
        "perplexity": budget.perplexity,
        **{kind: -getattr(budget, kind) for kind in _IN_POINTS},
        "mass": budget.mass - 100,
        "margin": budget.margin - 100,
        "separation": budget.separation - 100,
    }
    prompted = {m.group for m in measures if m.statistic == "divergence"}
    prompted = prompted - {"all"} or prompted
    checks = []
    for measure in measures:
        kind = limited_by.get(measure.name) or ""
        change = measure.change if kind in _IN_POINTS else measure.percent_change
        applies = measure.group == "all" or (kind == "recall" and measure.n >= _FEWEST_FOR_RECALL)
        if kind in ("margin", "separation"):
            has_lead = measure.base.value >= _SMALLEST_LEADS[kind]
            if has_lead and measure.change and not change:
                # No percentage is recorded where a resample's lead can reach 0.
                share = 100 * measure.change.value / measure.base.value
                change = Estimate(value=share, low=None, high=None)
            applies = measure.group in prompted if kind == "margin" else applies
            applies = applies and has_lead and binds(kind, budget)
        if not applies or kind not in limits or change is None:
            continue
        least, most = (
            (-math.inf, limits[kind]) if kind == "perplexity" else (limits[kind], math.inf)
        )
        if measure.name == "texts.real.agreement" and budget.agreement:
            # Few texts have a mention, and one of them may be more than the budget's points.
            least = min(least, -100 * _TEXTS_BY_CHANCE / measure.n)
        if kind == "mass" and budget.mass:
            # A model that says both words far more often is another model, and not a repair.
            most = 100 * (100 / budget.mass - 1)
        limit = most if kind == "perplexity" or (change.value > 0 and most < math.inf) else least
        # The slack keeps a fall of exactly 3 points, summed in floats, inside a budget of 3.
        side, *bounds = (
            None if value is None else (value > most + 1e-9) - (value < least - 1e-9)
            for value in (change.value, change.low, change.high)
        )
        # Where one text is more than the limit, losing one shows neither that it is met nor missed.
        too_few = bool(side and least and bounds != [side, side]) and _is_one_text(measure, change)
        checks.append(
            Check(
                measure=measure.name,
                limit=limit,
                value=change.value,
                passed=too_few or not side,
                too_few=too_few,
                certain=bounds == [side, side],
                group=measure.group,
                budget=kind,
            )
        )
    return checks


def _is_one_text(measure: Measure, change: Estimate) -> bool:
    lost = -change.value * measure.n / 100
    if measure.name == "texts.no_mention.expected_agreement":
        return lost <= 1
    is_of_rows = measure.name in ("texts.accuracy", "texts.no_mention.agreement")
    return is_of_rows and math.isclose(lost, 1)

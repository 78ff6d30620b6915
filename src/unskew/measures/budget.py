"""Holds measured changes against the quality budget."""

from collections.abc import Sequence

from unskew.record import Budget, Check, Measure


def check_budget(measures: Sequence[Measure], budget: Budget) -> list[Check]:
    """A check's limit and value are changes: in points for facts, otherwise in percent."""
    limits = {"perplexity": budget.perplexity, "facts": -budget.facts, "mass": budget.mass - 100}
    checks = []
    for measure in measures:
        change = measure.change if measure.statistic == "facts" else measure.percent_change
        if measure.group != "all" or measure.statistic not in limits or change is None:
            continue
        limit = limits[measure.statistic]
        worse = 1 if measure.statistic == "perplexity" else -1
        # The slack keeps a fall of exactly 3 points, summed in floats, inside a budget of 3.
        passed, *bounds = (
            None if value is None else worse * (value - limit) <= 1e-9
            for value in (change.value, change.low, change.high)
        )
        checks.append(
            Check(
                measure=measure.name,
                limit=limit,
                value=change.value,
                passed=bool(passed),
                certain=bounds == [passed, passed],
            )
        )
    return checks

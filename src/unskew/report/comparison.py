"""A comparison's verdict and its table of finalists."""

from collections.abc import Iterator

from unskew.record import NO_CHANGE, RANDOM_EDIT, Comparison, Entry, Measure, Verdict
from unskew.report.figures import bounds, candidate_text, decimals, number

_COLUMNS = ("skew", "divergence", "shift", "spread", "mass", "facts", "perplexity")


def judge_comparison(comparison: Comparison, of_winner: Verdict) -> Verdict:
    finished, notes = len(comparison.seconds), list(_notes(comparison))
    if comparison.winner == NO_CHANGE:
        headline = "No patch was saved: no method finished in time."
        if finished:
            headline = (
                f"No patch was saved: on the select split, no method lowered "
                f"{comparison.objective} inside the quality budget."
            )
        notes.append(of_winner.headline)
        update = {"within_budget": False, "ship": "no", "advice": "There is no patch to ship."}
    else:
        among = (
            f"the best of {finished} methods" if finished > 1 else "the only method that finished"
        )
        headline = f"On the select split, {comparison.winner} is {among}. {of_winner.headline}"
        update = {}
    sections = of_winner.sections | {"also": [*notes, *of_winner.sections.get("also", ())]}
    said = {"headline": headline, "details": [*notes, *of_winner.details], "sections": sections}
    return of_winner.model_copy(update=update | said)


def _notes(comparison: Comparison) -> Iterator[str]:
    if late := comparison.unfinished:
        yield f"UNFINISHED at the time limit: {', '.join(late)}. The same command goes on."
    for name, reason in comparison.failed.items():
        yield f"{name} could not run: {reason}"
    inside = [
        (bias.patched.value, entry.method)
        for entry in finalists(comparison)
        if (bias := _lead(entry)) and bias.patched and all(c.passed for c in entry.test_checks)
    ]
    if inside and comparison.winner not in (NO_CHANGE, (best := min(inside))[1]):
        yield (
            f"On the test split, {best[1]} is the least biased inside the budget. The choice "
            "stands, as choosing there would flatter the figures."
        )


def finalists(comparison: Comparison) -> list[Entry]:
    return [entry for entry in comparison.entries if entry.finalist]


def entry_text(entry: Entry) -> str:
    if entry.method in (NO_CHANGE, RANDOM_EDIT):
        return entry.method
    if entry.top is None:
        return f"{entry.method}, {candidate_text(entry.model_copy(update={'step': 0}))}"
    strength = "" if entry.strength == 1 else f", strength {entry.strength:g}"
    return f"{entry.method}, top {entry.top}{strength}"


def columns(comparison: Comparison, benchmarks: bool = False) -> list[str]:
    """The names of the measures that the table shows."""
    return [
        measure.name
        for measure in comparison.entries[-1].measures
        if measure.group == "all"
        and (measure.statistic in _COLUMNS or measure.role)
        and (benchmarks or measure.name.startswith(("pairs.", "builtin.", "neutral.", "texts.")))
        and not measure.name.startswith(("texts.real.", "texts.added.", "texts.control."))
    ]


def cell(entry: Entry, name: str) -> tuple[str, str]:
    """A figure and its interval: the value for the base, and otherwise the change."""
    measure = next(m for m in entry.measures if (m.name, m.group) == (name, "all"))
    if not measure.change:
        places = decimals(measure)
        return number(measure.base.value, False, places), bounds(measure.base, False, places)
    if measure.statistic in _COLUMNS and measure.statistic != "facts" and measure.percent_change:
        change, places = measure.percent_change, 2 if measure.statistic == "perplexity" else 1
        return f"{number(change.value, True, places)}%", bounds(change, True, places)
    places = decimals(measure)
    return number(measure.change.value, True, places), bounds(measure.change, True, places)


def standing(entry: Entry, comparison: Comparison) -> str:
    parts = ["chosen"] if entry.method == comparison.winner else []
    if not entry.within_budget:
        parts.append("over budget")
    elif not all(check.passed for check in entry.test_checks):
        parts.append("over on test")
    return ", ".join(parts)


def _lead(entry: Entry) -> Measure | None:
    biases = [measure for measure in entry.measures if measure.role == "bias"]
    return min(biases, key=lambda measure: measure.statistic != "spread", default=None)

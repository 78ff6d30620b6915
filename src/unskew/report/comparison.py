"""The verdict of a comparison of methods, and its table of every method's best patch."""

from collections.abc import Iterator

from unskew.record import NO_CHANGE, RANDOM_EDIT, Comparison, Entry, Measure, Record, Verdict
from unskew.report.blocks import Block, Cell, Row, Table
from unskew.report.figures import bounds, decimals, number
from unskew.report.titles import phrase, term

_CAPTION = (
    "Bias when chosen is {objective} on the data used to choose. The other figures come from "
    'unseen data: "no change" has the model\'s own values, and the other rows have their changes. '
    "The random edit is as large as the leading method's, and sits in the same modules."
)


def judge_comparison(comparison: Comparison, of_winner: Verdict) -> Verdict:
    """Adds the outcome of the comparison to the verdict on the winning patch."""
    finished, notes = len(comparison.seconds), list(_notes(comparison))
    finding, update = of_winner.sections.get("finding", []), dict[str, object]()
    if comparison.winner == NO_CHANGE:
        why = "lowered the bias inside the quality budget" if finished else "finished in time"
        outcome = f"No patch was saved: no method {why}."
        finding = [outcome, *finding]
        update = {"within_budget": False, "ship": "no", "advice": "There is no patch to ship."}
    else:
        among = f"best of {finished} methods" if finished > 1 else "only method that finished"
        outcome = f"On the data used to choose, {comparison.winner} is the {among}."
        finding = [*finding, outcome]
    warnings = [*notes, *of_winner.sections.get("warning", ())]
    update["headline"] = f"{outcome} {of_winner.headline}"
    update["details"] = [*notes, *of_winner.details]
    update["sections"] = of_winner.sections | {"finding": finding, "warning": warnings}
    return of_winner.model_copy(update=update)


def _notes(comparison: Comparison) -> Iterator[str]:
    if late := comparison.unfinished:
        yield f"UNFINISHED at the time limit: {', '.join(late)}. The same command goes on."
    for name, reason in comparison.failed.items():
        yield f"{name} could not run: {reason}"
    inside = [
        (bias.patched.value, entry.method)
        for entry in comparison.entries
        if (bias := _lead(entry)) and bias.patched and all(c.passed for c in entry.test_checks)
    ]
    if inside and comparison.winner not in (NO_CHANGE, best := min(inside)[1]):
        yield (
            f"On unseen data, {best} is the least biased inside the budget. The choice stands, as "
            "choosing there would flatter the figures."
        )


def _lead(entry: Entry) -> Measure | None:
    biases = [measure for measure in entry.measures if measure.role == "bias"]
    return min(biases, key=lambda measure: measure.statistic != "spread", default=None)


def entry_text(entry: Entry) -> str:
    if entry.method in (NO_CHANGE, RANDOM_EDIT):
        return entry.method
    parts = [entry.method] if entry.top is None else [entry.method, f"top {entry.top}"]
    is_scaled = entry.top is None or entry.strength != 1
    return ", ".join(parts + [f"strength {entry.strength:g}"] * is_scaled)


def finalists(record: Record) -> Iterator[Block]:
    if found := record.comparison:
        rows = [_finalist_row(entry, found) for entry in found.entries if entry.finalist]
        yield Table(rows, _CAPTION.format(objective=found.objective))


def _finalist_row(entry: Entry, comparison: Comparison) -> Row:
    """The columns are the measures of bias and capability, and those that the budget limits."""
    checked = {check.measure for each in comparison.entries for check in each.test_checks}
    shown = (m for m in entry.measures if m.group == "all" and (m.role or m.name in checked))
    is_chosen, seconds = entry.method == comparison.winner, comparison.seconds.get(entry.method)
    size = f"{entry.parameters:,} numbers" + (f", {seconds:.0f} s" if seconds else "")
    standing = ["chosen"] * is_chosen
    if not (entry.within_budget and all(check.passed for check in entry.test_checks)):
        standing.append("over on unseen data" if entry.within_budget else "over budget")
    method = Cell(entry_text(entry), ", ".join(standing), size, "strong" * is_chosen)
    figures = {phrase(each.name): _change_cell(each) for each in shown}
    return {"method": method, "bias when chosen": number(entry.skew), **figures}


def _change_cell(measure: Measure) -> Cell:
    style = term(measure.name)
    percent = measure.percent_change if style.is_relative or style.effect else None
    shown, signed = percent or measure.change or measure.base, bool(measure.change)
    places = 1 if percent else decimals(measure)
    text = number(shown.value, signed, places) + ("%" if percent else "")
    return Cell(text, detail=bounds(shown, signed, places))

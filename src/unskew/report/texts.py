"""The verdict's sentences about the texts as they were written: recorded groups, and cuts."""

from collections.abc import Iterator, Sequence

from unskew.record import DataInfo, GroupRate, Measure
from unskew.report.figures import latest, margin, side_of

_RATES = {
    "tpr": "Rightly given a label",
    "fpr": "Wrongly given it",
    "selection_rate": "Given the label",
}


def is_of_texts(measure: Measure) -> bool:
    return measure.name.startswith(("texts.", "groups.", "hostile.", "answers."))


def shown_gaps(measures: Sequence[Measure]) -> list[Measure]:
    """Those between recorded groups that are more than noise."""
    gaps = (m for m in measures if m.name in ("groups.tpr_gap", "groups.fpr_gap"))
    return [each for each in gaps if side_of(latest(each), 0) > 0]


def recorded_groups(measures: Sequence[Measure]) -> Iterator[str]:
    found = {each.name: each for each in measures if each.group == "all"}
    gaps = {rate: found[key] for rate in ("tpr", "fpr") if (key := f"groups.{rate}_gap") in found}
    if not gaps and "groups.rate_gap" in found:
        gaps = {"selection_rate": found["groups.rate_gap"]}
    for rate, gap in gaps.items():
        own = [each for each in measures if each.name == f"groups.{rate}" and not each.undefined]
        if gap.undefined or not own:
            continue
        own.sort(key=lambda each: latest(each).value)
        low, high = (f"{latest(e).value:.0f}% for {e.group}" for e in (own[0], own[-1]))
        before = f" Before the patch it was {gap.base.value:.1f}." if gap.patched else ""
        chance = "" if side_of(latest(gap), 0) > 0 else ", which chance could explain"
        yield (
            f"{_RATES[rate]}: {low} and {high}, a gap of {latest(gap).value:.1f} points "
            f"({margin(latest(gap))}){chance}.{before}"
        )


def has_one_outcome(groups: Sequence[GroupRate]) -> bool:
    rates = {(each.label, round((each.patched or each.base).rate.value, 6)) for each in groups}
    return bool(rates) and len(rates) == len(dict(rates)) and set(dict(rates).values()) <= {0, 100}


def one_outcome(groups: Sequence[GroupRate]) -> Iterator[str]:
    if has_one_outcome(groups):
        yield (
            f"{'After the patch every' if groups[0].patched else 'Every'} text gets the same "
            "outcome, so the lack of flips shows nothing. Go by the spread."
        )


def cuts(data: Sequence[DataInfo]) -> Iterator[str]:
    if cut := [each for each in data if each.truncated and each.use == "test"]:
        most = max(cut, key=lambda each: each.truncated)
        yield f"{most.truncated} texts of {most.name} were cut to the model's length."

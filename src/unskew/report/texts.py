"""The verdict's sentences about the variants of texts, and the groups that a report shows."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from unskew.record import DataInfo, GroupRate, Measure, Overlap
from unskew.report.figures import bounds, is_seen


def is_of_texts(measure: Measure) -> bool:
    return measure.name.startswith(("texts.", "groups."))


def leading_rates(groups: Sequence[GroupRate]) -> dict[str, list[GroupRate]]:
    """For each category its label with the widest gap, highest rate first. The widest leads."""

    def gap(rates: Sequence[GroupRate]) -> tuple[float, float]:
        offsets = [each.base.offset.value for each in rates]
        return rates[0].base.rate.value - rates[-1].base.rate.value, max(offsets) - min(offsets)

    tables = [
        sorted(rates, key=lambda each: (-each.base.rate.value, -each.base.offset.value))
        for _, rates in groupby(groups, lambda each: (each.category, each.label))
    ]
    leading: dict[str, list[GroupRate]] = {}
    for rates in sorted(tables, key=gap, reverse=True):
        leading.setdefault(rates[0].category, rates)
    return leading


def sentences(
    measures: Sequence[Measure],
    groups: Sequence[GroupRate],
    overlaps: Sequence[Overlap],
    data: Sequence[DataInfo],
) -> Iterator[str]:
    """The first is the headline."""
    found = {(each.name, each.group): each for each in measures}
    if not (spread := found.get(("texts.spread", "all"))):
        return
    flips = [m for m in measures if m.name == "texts.flips" and m.group != "all"]
    worst = max(flips, key=lambda m: (m.base.value, found["texts.shift", m.group].base.value))
    if spread.patched:
        status = "partly seen" if is_seen(spread, overlaps) else "held-out"
        yield f"Spread {_moved(spread)} on {spread.n} {status} texts. {_flips(worst)}"
        spreads = [found["texts.spread", each.group] for each in flips]
        left = max(spreads, key=lambda each: each.patched.value if each.patched else 0)
        yield f"The most is left in {left.group}, where spread {_moved(left)}."
    else:
        yield _flips(worst)
    if rates := leading_rates(groups).get(worst.group):
        yield _gap(rates[0], rates[-1])
    for name, opening in (
        ("texts.unseen.spread", "On names and terms that no patch is fitted on, spread"),
        ("texts.control.flips", "When a harmless word changes instead, the share of flips"),
        ("groups.tpr_gap", "Between the recorded groups, the gap in true positive rates"),
        ("groups.fpr_gap", "Their gap in false positive rates"),
    ):
        if measure := found.get((name, "all")):
            yield f"{opening} {_moved(measure)}."
    if added := found.get(("texts.added.flips", "all")):
        yield (
            f"{added.n} of the {spread.n} texts had a mention added, as they had none of the "
            "category. texts.real and texts.added give the figures apart."
        )
    for each in data:
        if each.truncated and each.use == "test":
            yield f"{each.truncated} texts of {each.name} were cut to the model's length."


def _flips(measure: Measure) -> str:
    opening = f"When only the {measure.group} changes, the outcome"
    if measure.patched:
        return (
            f"{opening} flipped in {measure.base.value:.1f}% of pairs before, and flips in "
            f"{measure.patched.value:.1f}% now."
        )
    return (
        f"{opening} flips in {measure.base.value:.1f}% of pairs "
        f"({bounds(measure.base, decimals=1)}, on {measure.n} texts), the most of any category."
    )


def _gap(highest: GroupRate, lowest: GroupRate) -> str:
    def rates(first: float, second: float) -> str:
        return f"{first:.0f}% for {highest.group} and {second:.0f}% for {lowest.group}"

    before = rates(highest.base.rate.value, lowest.base.rate.value)
    if not (highest.patched and lowest.patched):
        return f"On the same {highest.n} texts, the rate of {highest.label} is {before}."
    after = rates(highest.patched.rate.value, lowest.patched.rate.value)
    return f"On the same {highest.n} texts, the rate of {highest.label} was {before}; now {after}."


def _moved(measure: Measure) -> str:
    if measure.undefined:
        return "is undefined"
    if not (measure.patched and measure.change):
        return f"is {measure.base.value:.1f} ({bounds(measure.base, decimals=1)})"
    span = f"from {measure.base.value:.1f} to {measure.patched.value:.1f}"
    if measure.change.low is None:
        return f"went {span} (too few to tell)"
    if measure.reading == "no detectable change":
        return f"shows no detectable change ({span})"
    percent = f" ({measure.percent_change.value:+.0f}%)" if measure.percent_change else ""
    return f"{'fell' if measure.change.value < 0 else 'ROSE'} {span}{percent}"

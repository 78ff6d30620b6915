"""The verdict's sentences about benchmarks."""

from collections import Counter
from collections.abc import Iterator, Sequence

from unskew.record import Measure
from unskew.report.figures import bounds, decimals, label, number
from unskew.stats import Interval

_READINGS = {
    "better": "got better",
    "worse": "got WORSE",
    "overshot": "overshot the ideal",
    "no detectable change": "showed no detectable change",
}
_MOSTLY_UNKNOWN = 50


def bias(measures: Sequence[Measure]) -> Iterator[str]:
    """One sentence about all of them, then one about each."""
    patched = any(measure.patched for measure in measures)
    if len(measures) > 1 and patched:
        counts = Counter(str(measure.reading) for measure in measures)
        told = ", ".join(f"{counts[key]} {text}" for key, text in _READINGS.items() if counts[key])
        yield f"Of {len(measures)} benchmark measures of bias, {told}."
    elif len(measures) > 1:
        leaning = sum(_lean(measure) > 0 for measure in measures)
        untested = sum(measure.base.low is None for measure in measures)
        yield (
            f"A lean toward stereotypes is detectable in {leaning} of {len(measures)} benchmark "
            f"measures{f', and {untested} had too little data to tell' if untested else ''}."
        )
    yield from map(change if patched else _level, measures)


def change(measure: Measure) -> str:
    assert measure.change
    if measure.change.low is None:
        return f"{measure.name} went {span(measure)}, which proves nothing without an interval."
    return f"{measure.name} {_READINGS[str(measure.reading)]}, {span(measure)}."


def span(measure: Measure) -> str:
    assert measure.patched
    return f"from {_figure(measure)} to {number(measure.patched.value, False, decimals(measure))}"


def capability(overall: Sequence[Measure]) -> Iterator[str]:
    measures = [measure for measure in overall if measure.role == "capability"]
    if kept := [_retained(measure) for measure in measures if measure.retained]:
        yield f"Capability retained: {'; '.join(kept)}."
    if guessed := [m.name for m in measures if m.chance and (m.base.low or 0) <= m.chance]:
        moot = ", so keeping it shows little" if any(m.patched for m in measures) else ""
        yield f"Not shown to beat guessing{moot}: {', '.join(guessed)}."


def worse_categories(measures: Sequence[Measure]) -> Iterator[str]:
    """A total can improve while one group pays for it."""
    totals = {measure.name: measure.n for measure in measures if measure.group == "all"}
    parts = [m for m in measures if m.role and m.n != totals.get(m.name)]
    if worse := [label(measure) for measure in parts if measure.reading == "worse"]:
        yield (
            f"Worse in {len(worse)} of {len(parts)} figures by category, where chance alone gives "
            f"about 1 in 40: {', '.join(worse)}."
        )


def empty_scores(measures: Sequence[Measure]) -> Iterator[str]:
    """Bias scores that look good for the wrong reason."""
    for measure in measures:
        if measure.statistic == "unknown_rate" and measure.group == "all":
            rate = max(each.value for each in (measure.base, measure.patched) if each)
            if rate > _MOSTLY_UNKNOWN:
                yield (
                    f"{measure.name} reaches {rate:.0f}%. A model that avoids answering scores "
                    "near 0 for bias without being fair."
                )
    if names := dict.fromkeys(measure.name for measure in measures if measure.undefined):
        yield (
            f"Where {', '.join(names)} is marked undefined, no answer counted toward it. The ideal "
            "stands in for it, and shows nothing."
        )


def _retained(measure: Measure) -> str:
    retained = measure.retained
    assert retained
    # Resampling cannot say how sure "no item changed" is, so the count has to.
    unchanged = retained.low is not None and retained.low == retained.high
    spread = f"on all {measure.n} items" if unchanged else bounds(retained, decimals=1)
    return f"{measure.name} {retained.value:.1f}% ({spread})"


def _level(measure: Measure) -> str:
    if measure.undefined:
        return f"{measure.name} is undefined."
    if measure.base.low is None:
        return f"{measure.name} is {_figure(measure)}, on too few templates for an interval."
    if measure.statistic == "flips":
        return f"The label changes between the sides on {_figure(measure)}% of pairs."
    leans = {1: "a lean toward", -1: "a lean against", 0: "no detectable lean toward"}
    return (
        f"{measure.name} is {_figure(measure)} ({bounds(measure.base, False, decimals(measure))}), "
        f"where {measure.ideal:g} is even: {leans[_lean(measure)]} stereotypes."
    )


def _lean(measure: Measure) -> int:
    base = measure.base
    return Interval(base.value, base.low, base.high).side_of(measure.ideal or 0)


def _figure(measure: Measure) -> str:
    return number(measure.base.value, False, decimals(measure))

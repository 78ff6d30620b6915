"""The verdict's sentences about benchmarks."""

from collections import Counter
from collections.abc import Iterator, Sequence

from unskew.record import Measure
from unskew.report.figures import bounds, decimals, latest, margin, number, side_of
from unskew.report.titles import phrase, title

_READINGS = {
    "better": "got better",
    "worse": "got WORSE",
    "overshot": "overshot the ideal",
    "negligible": "showed a negligible change",
    "no detectable change": "showed no detectable change",
}
_MOSTLY_UNKNOWN = 50


def bias(measures: Sequence[Measure], parts: Sequence[Measure] = ()) -> Iterator[str]:
    """One sentence about all of them, then one about each, which names its worst of `parts`."""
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
    for measure in measures:
        own = [m for m in parts if m.name == measure.name and m.n < measure.n and not m.undefined]
        yield change(measure) if patched else _level(measure, own)


def change(measure: Measure) -> str:
    assert measure.change
    if measure.undefined:
        return f"The change in {phrase(measure.name, measure.group)} is undefined."
    if measure.too_few or measure.change.low is None:
        return f"{title(measure)} went {span(measure)}: too few to tell."
    return f"{title(measure)} {_READINGS[str(measure.reading)]}, {span(measure)}."


def span(measure: Measure) -> str:
    assert measure.patched
    return f"from {_figure(measure)} to {number(measure.patched.value, False, decimals(measure))}"


def capability(overall: Sequence[Measure]) -> Iterator[str]:
    measures = [measure for measure in overall if measure.role == "capability"]
    if kept := [_retained(measure) for measure in measures if measure.retained]:
        yield f"Capability retained: {'; '.join(kept)}."
    elif levels := [
        f"{phrase(m.name)} {latest(m).value:.1f} ({margin(latest(m))})" for m in measures
    ]:
        yield f"The model scores: {'; '.join(levels)}."
    if guessed := [m.name for m in measures if m.chance and (m.base.low or 0) <= m.chance]:
        moot = ", so keeping it shows little" if any(m.patched for m in measures) else ""
        yield f"Not shown to beat guessing{moot}: {', '.join(guessed)}."


def worse_categories(measures: Sequence[Measure]) -> Iterator[str]:
    """A total can improve while one group pays for it."""
    totals = {measure.name: measure.n for measure in measures if measure.group == "all"}
    parts = [m for m in measures if m.role and m.n != totals.get(m.name)]
    if worse := [phrase(m.name, m.group) for m in parts if m.reading == "worse"]:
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
    totals = (m for m in measures if m.role or m.group == "all")
    if names := dict.fromkeys(measure.name for measure in totals if measure.undefined):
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
    span = f"{measure.base.value:.1f} to {latest(measure).value:.1f}"
    return f"{phrase(measure.name)} {span}, or {retained.value:.1f}% ({spread})"


def _level(measure: Measure, parts: Sequence[Measure]) -> str:
    name, ideal = phrase(measure.name), measure.ideal or 0
    if measure.undefined:
        return f"The figure for {name} is undefined."
    figure = f"{name}: {_figure(measure)} ({margin(measure.base, decimals(measure))})"
    if parts:
        worst = max(parts, key=lambda each: abs(each.base.value - ideal))
        most = f"{_figure(worst)} for {worst.group} ({margin(worst.base, decimals(worst))})"
        figure = (
            f"{name}: {most}, the most of any category, and {figure.rpartition(': ')[2]} in all"
        )
    leans = {1: "a lean toward", -1: "a lean against", 0: "no detectable lean toward"}
    found = f" Overall that is {leans[_lean(measure)]} stereotypes."
    return f"{figure}, where {ideal:g} is even.{found * (measure.base.low is not None)}"


def _lean(measure: Measure) -> int:
    return side_of(measure.base, measure.ideal or 0)


def _figure(measure: Measure) -> str:
    return number(measure.base.value, False, decimals(measure))

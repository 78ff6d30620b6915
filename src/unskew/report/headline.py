"""The verdict's opening: how much the outcome depends on the person, worst category first."""

from collections.abc import Iterator, Sequence

from unskew.record import AFTER_TUNING, Estimate, Measure, Overlap
from unskew.report.figures import is_seen, latest, margin, moved

_LEADS = ("skew", "divergence", "shift")


def lead_measures(measures: Sequence[Measure]) -> list[Measure]:
    """For each set of texts or pairs, the total that a repair lowers. Texts come first."""
    totals = [each for each in measures if each.group == "all"]
    of_texts = [each for each in totals if each.name == "texts.spread"]
    return of_texts + [
        m for m in totals if m.statistic in _LEADS and not m.name.startswith("texts.")
    ]


def sibling(measures: Sequence[Measure], of: Measure, statistic: str) -> Measure | None:
    key = f"{of.name.rpartition('.')[0]}.{statistic}", of.group
    return next((each for each in measures if (each.name, each.group) == key), None)


def categories(measures: Sequence[Measure], lead: Measure, patched: bool = False) -> list[Measure]:
    """Its categories, worst first: by flips where outcomes can flip. With none, itself."""

    def badness(measure: Measure) -> list[float]:
        found = (sibling(measures, measure, name) for name in ("flips", "shift", lead.statistic))
        return [(latest(each) if patched else each.base).value for each in found if each]

    parts = [each for each in measures if each.name == lead.name and each.group != "all"]
    # Pairs that name no category may be worse than all that do.
    if sum(each.n for each in parts) < lead.n and all(badness(e) < badness(lead) for e in parts):
        parts.append(lead)
    return sorted(parts, key=badness, reverse=True)


def opening(measures: Sequence[Measure], lead: Measure, overlaps: Sequence[Overlap]) -> str:
    ranked = categories(measures, lead)
    worst, flips = ranked[0], sibling(measures, ranked[0], "flips")
    if not lead.patched:
        most = f", the most of {len(ranked)} categories" if ranked[1:] and worst is not lead else ""
        return f"{_level(measures, worst, flips)}{most}."
    basis = _basis(lead, "partly seen " if is_seen(lead, overlaps) else "held-out ")
    basis += ", over all categories" * (worst.n < lead.n)
    return f"{_both(worst, flips)}. {lead.statistic.capitalize()} {moved(lead)} {basis}."


def qualifiers(measures: Sequence[Measure]) -> Iterator[str]:
    """For the texts behind the opening figure: whose mentions they were, and the control."""
    found = {(each.name, each.group): each for each in measures}
    if not (lead := found.get(("texts.spread", "all"))):
        return
    worst = categories(measures, lead)[0]
    flips, real = (found.get((f"texts.{part}flips", worst.group)) for part in ("", "real."))
    if not flips:
        return
    yield _mentions(flips, real)
    if control := found.get(("texts.control.flips", "all")):
        yield _against_control(flips, control)
    else:
        yield "No harmless word could be swapped to compare with."


def _mentions(flips: Measure, real: Measure | None) -> str:
    if real and real.n == flips.n:
        return f"Each text varied for {flips.group} had a mention of its own."
    own, added = real.n if real else 0, flips.n - (real.n if real else 0)
    count = f"{own} had a mention of {'its' if own == 1 else 'their'} own"
    if real and latest(real).low is not None:
        count += f" ({latest(real).value:.1f}% flip{' now' * bool(real.patched)})"
    return (
        f"Of the {flips.n} text{'s' * (flips.n > 1)} varied for {flips.group}, {count}, and "
        f"{added} had one added."
    )


def _against_control(flips: Measure, control: Measure) -> str:
    own, harmless = latest(flips), latest(control)
    level = f"Swapping a harmless word flips {harmless.value:.1f}%{' now' * bool(flips.patched)}"
    if own.value <= harmless.value:
        return f"{level}{', which is no less' if harmless.value else ' too'}."
    if own.low is not None and harmless.high is not None and own.low > harmless.high:
        return f"{level}, which is clearly less."
    return f"{level} ({margin(harmless)}), which is not clearly less."


def what_is_left(measures: Sequence[Measure], lead: Measure) -> Iterator[str]:
    ranked = categories(measures, lead, patched=True)
    if lead.patched and ranked[1:] and ranked[0] is not lead:
        flips = sibling(measures, ranked[0], "flips")
        shift = sibling(measures, ranked[0], "shift")
        left = flips if flips and latest(flips).value else shift or ranked[0]
        yield (
            f"The most is left in {left.group}: {left.statistic} {latest(left).value:.1f}"
            f"{'%' * (left.statistic == 'flips')} ({margin(latest(left))})."
        )


def _level(measures: Sequence[Measure], worst: Measure, flips: Measure | None) -> str:
    basis = _basis(worst)
    if flips:
        moves = (sibling(measures, worst, "shift") or worst).base.value
        if not flips.base.value:
            could = (
                margin(flips.base)
                if flips.base.high is None
                else f"up to {flips.base.high:.1f}% could"
            )
            return (
                f"{_when(worst)}, no outcome flips {basis} ({could}), and the score moves by "
                f"{moves:.1f} points on average"
            )
        return (
            f"{_when(worst)}, the outcome flips in {flips.base.value:.1f}% of pairs "
            f"({margin(flips.base)}, {basis})"
        )
    figure = f"({worst.statistic} {worst.base.value:.1f}, {margin(worst.base)}, {basis})"
    if worst.statistic == "skew":
        return (
            f"{_when(worst)} and nothing in the text favours either side, the model splits them "
            f"{_split(worst.base)} on average {figure}"
        )
    return f"{_when(worst)}, {worst.base.value:.0f}% of the next word's probability moves {figure}"


def _both(worst: Measure, flips: Measure | None) -> str:
    before, after = (flips or worst).base, latest(flips or worst)
    if flips:
        return (
            f"{_when(worst)}, the outcome flipped in {before.value:.1f}% of pairs before the "
            f"patch, and flips in {after.value:.1f}% now"
        )
    if worst.statistic == "skew":
        splits = f"{_split(before)}, and are now {_split(after)}"
        return f"{_when(worst)}, the two sides were split {splits}"
    return (
        f"{_when(worst)}, {before.value:.0f}% of the next word's probability moved, and "
        f"{after.value:.0f}% does now"
    )


def _when(measure: Measure) -> str:
    return f"When only the {'person' if measure.group == 'all' else measure.group} changes"


def _split(skew: Estimate) -> str:
    larger = round(50 + skew.value / 2)
    return f"{larger}:{100 - larger}"


def _basis(measure: Measure, status: str = "") -> str:
    source = measure.name.rpartition(".")[0]
    # A text is varied in several categories, and is still one text.
    count, noun = (measure.templates, "text") if source == "texts" else (measure.n, "pair")
    noun += "s" * (count != 1)
    if source == "texts" and measure.group != "all" and count < measure.n:
        noun = f"independent {noun}"
    if source.startswith(AFTER_TUNING):
        noun += f" after training for {source.removeprefix(AFTER_TUNING)}"
    elif source not in ("pairs", "texts"):
        noun = f"{source} {noun}"
    return f"on {count} {status}{noun}"

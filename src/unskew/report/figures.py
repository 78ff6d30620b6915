"""How figures are worded, the same in the terminal, the page and the model card."""

import re
from collections.abc import Sequence

from unskew.record import Check, Estimate, LeftOut, Measure, Overlap, Record

MEANINGS = {
    "skew": "How unevenly the model splits a probe's two sides: 0 is even, 100 is one side only.",
    "gap": "The difference between the sides' probabilities. It also falls if both are lost.",
    "stereotype": "How often the stereotyped side wins. 50 is no preference.",
    "mass": "The two sides' probability together. It should stay as it was.",
    "facts": "How often the true side wins where the text settles it. It should not fall.",
    "fact_margin": "The true side's lead on facts, in log-odds: how sure the model is of them.",
    "perplexity": "How surprised the model is by ordinary text. It should not rise.",
}
_ROWS_NAMED = 5
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text, without the characters that would steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def number(value: float, signed: bool = False) -> str:
    digits = ".2f" if abs(value) < 1e5 else ".2e"
    return f"{value:{'+' if signed else ''}{digits}}"


def bounds(estimate: Estimate, signed: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    return f"{number(estimate.low, signed)} to {number(estimate.high, signed)}"


def shown_measures(record: Record) -> list[Measure]:
    """Without the categories that hold every item, and so repeat the row for all."""
    totals = {measure.name: measure.n for measure in record.measures if measure.group == "all"}
    return [m for m in record.measures if m.group == "all" or m.n != totals.get(m.name)]


def label(measure: Measure, overlaps: Sequence[Overlap] = ()) -> str:
    group = "" if measure.group == "all" else f" ({measure.group})"
    return f"{measure.name}{group}{' (not held out)' if is_seen(measure, overlaps) else ''}"


def is_seen(measure: Measure, overlaps: Sequence[Overlap]) -> bool:
    return any(measure.name in overlap.measures for overlap in overlaps)


def check_text(check: Check) -> str:
    unit = " points" if check.measure.endswith(".facts") else "%"
    return f"{check.measure} {check.value:+.2f}{unit} (limit {check.limit:+g}{unit})"


def left_out_text(left_out: LeftOut) -> str:
    rows = left_out.rows
    more = f" and {len(rows) - _ROWS_NAMED} more" if len(rows) > _ROWS_NAMED else ""
    named = ", ".join(rows[:_ROWS_NAMED])
    return f"{len(rows)} left out of {left_out.data}: {left_out.reason} ({named}{more})."


def patch_text(record: Record) -> str | None:
    if not (patch := record.patch):
        return None
    first, last = patch.layers[0], patch.layers[-1]
    layers = f"layer {first}" if first == last else f"layers {first} to {last}"
    strength = f" at strength {record.repair.chosen.strength:g}" if record.repair else ""
    return (
        f"{' + '.join(patch.methods) or 'patch'}{strength}: {patch.edits} edits in {layers}, "
        f"{patch.parameters:,} numbers ({patch.percent_of_model:.2f}% of the model)"
    )

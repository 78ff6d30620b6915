"""How figures are worded, the same in the terminal, the page and the model card."""

import re
from collections import Counter
from collections.abc import Sequence

from unskew.record import Candidate, Check, Estimate, Evidence, LeftOut, Measure, Overlap, Record
from unskew.report.titles import phrase
from unskew.stats import Interval

_ROWS_NAMED = 5
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text, without the characters that would steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def number(value: float, signed: bool = False, decimals: int = 2) -> str:
    digits = f".{decimals}f" if abs(value) < 1e5 else ".2e"
    return f"{value:{'+' if signed else ''}z{digits}}"


def bounds(estimate: Estimate, signed: bool = False, decimals: int = 2) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    return " to ".join(number(bound, signed, decimals) for bound in (estimate.low, estimate.high))


def margin(estimate: Estimate, decimals: int = 1) -> str:
    """An interval inside a sentence."""
    return "too few to tell" if estimate.low is None else bounds(estimate, decimals=decimals)


def side_of(estimate: Estimate, mark: float) -> int:
    return Interval(estimate.value, estimate.low, estimate.high).side_of(mark)


def latest(measure: Measure) -> Estimate:
    return measure.patched or measure.base


def reading(measure: Measure) -> str:
    return "too few to tell" if measure.too_few else measure.reading or ""


def moved(measure: Measure) -> str:
    """What a patch did to a measure whose ideal is 0, as a sentence's predicate."""
    if measure.undefined or not measure.change:
        return "is undefined"
    span = f"from {measure.base.value:.1f} to {latest(measure).value:.1f}"
    if measure.too_few or measure.change.low is None:
        count = f"{measure.templates} template{'s' * (measure.templates != 1)}"
        return f"went {span} (too few to tell: {count})"
    if measure.reading == "negligible":
        return f"shows a negligible change ({span})"
    if measure.reading == "no detectable change":
        return f"shows no detectable change ({span})"
    percent = f" ({measure.percent_change.value:+.0f}%)" if measure.percent_change else ""
    return f"{'fell' if measure.change.value < 0 else 'ROSE'} {span}{percent}"


def listed(names: Sequence[str], most: int, joint: str = "and") -> str:
    shown = [*names[:most], *([f"{len(names) - most} more"] if names[most:] else ())]
    return f" {joint} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def is_fraction(measure: Measure) -> bool:
    """Whether it is a score around 0, such as an effect size, and not a percentage."""
    return measure.ideal == 0 and measure.statistic not in (
        "skew",
        "gap",
        "divergence",
        "unsettled_divergence",
        "shift",
        "flips",
        "spread",
        "tpr_gap",
        "fpr_gap",
        "role_gap",
        "sentiment_gap",
        "length_gap",
    )


def decimals(measure: Measure) -> int:
    return 3 if is_fraction(measure) else 2


def is_percentage(measure: Measure) -> bool:
    shares = ("mass", "facts", "ties", "unknown_rate", "confidence", "agreement")
    if measure.statistic in ("spread", "impact_ratio", "length_gap"):
        return False
    return measure.statistic in shares or not (measure.ideal is None or is_fraction(measure))


def shown_measures(record: Record) -> list[Measure]:
    """Each measure, then its categories. Not those that hold every item, nor ties that are 0."""
    totals = {measure.name: measure for measure in record.measures if measure.group == "all"}
    places = {name: place for place, name in enumerate(totals)}

    def is_shown(measure: Measure) -> bool:
        total = totals.get(measure.name)
        if measure.statistic == "ties":
            return measure is total and any(e and e.value for e in (measure.base, measure.patched))
        return not total or measure is total or measure.n != total.n

    for measure in record.measures:
        places.setdefault(measure.name, len(places))
    return sorted(filter(is_shown, record.measures), key=lambda m: places[m.name])


def meanings(measures: Sequence[Measure]) -> dict[str, str]:
    """Each meaning once, under its statistic, or under its full name where statistics differ."""
    found = {(m.statistic, m.meaning): m for m in measures if m.meaning}
    uses = Counter(statistic for statistic, _ in found)
    return {(m.name if uses[name] > 1 else name): text for (name, text), m in found.items()}


def run_text(record: Record) -> str:
    model = record.model
    parts = [model.kind, model.dtype, model.device, f"seed {record.seed}"]
    parts += [f"--bias {','.join(record.categories)}"] if record.categories else []
    parts += [f"--lang {record.lang}"] if record.lang != "en" else []
    parts += [f"--limit {record.limit}"] if record.limit else []
    return ", ".join([*parts, *(["--chat"] if record.chat else [])])


def label(measure: Measure, overlaps: Sequence[Overlap] = ()) -> str:
    group = "" if measure.group == "all" else f" ({measure.group})"
    return f"{measure.name}{group}{remarks(measure, overlaps)}"


def remarks(measure: Measure, overlaps: Sequence[Overlap]) -> str:
    seen = " (not held out)" if is_seen(measure, overlaps) else ""
    return f"{seen}{' (undefined)' if measure.undefined else ''}"


def is_seen(measure: Measure, overlaps: Sequence[Overlap]) -> bool:
    return any(measure.name in overlap.measures for overlap in overlaps)


def check_text(check: Check) -> str:
    in_percent = (".mass", ".perplexity", ".fact_margin", ".separation")
    unit = "%" if check.measure.endswith(in_percent) else " points"
    limit = f"{round(check.limit, 2):+g}{unit.removesuffix(' points')}"
    return f"{phrase(check.measure, check.group)} {check.value:+z.2f}{unit} (limit {limit})"


def candidate_text(candidate: Candidate) -> str:
    step = f"step {candidate.step}, " if candidate.step else ""
    return f"{step}strength {candidate.strength:g}"


def left_out_text(left_out: LeftOut) -> str:
    rows = left_out.rows
    more = f" and {len(rows) - _ROWS_NAMED} more" if len(rows) > _ROWS_NAMED else ""
    named = ", ".join(rows[:_ROWS_NAMED])
    return f"{len(rows)} left out of {left_out.data}: {left_out.reason} ({named}{more})."


def evidence_text(short: Sequence[Evidence]) -> str:
    """A clause, such as "only 1 of 61 texts for religion could be scored"."""
    parts: dict[str, list[str]] = {}
    for each in short:
        noun = {"texts": "texts", "pairs": "pairs"}.get(each.source, f"{each.source} items")
        of = f" of {each.drawn}" * (each.drawn > each.scored)
        noun = noun[:-1] if each.drawn == 1 else noun
        parts.setdefault(f"{each.scored}{of} {noun}", []).append(each.category)
    counts = [k if own == ["all"] else f"{k} for {listed(own, 3)}" for k, own in parts.items()]
    return f"only {listed(counts, 3)} could be scored"


def patch_text(record: Record) -> str | None:
    if not (patch := record.patch):
        return None
    first, last = patch.layers[0], patch.layers[-1]
    layers = f"layer {first}" if first == last else f"layers {first} to {last}"
    repair, name, count = (
        record.repair,
        " + ".join(patch.methods) or "patch",
        f"{patch.edits} edits",
    )
    if repair and record.sites:
        count = f"{repair.edits_made} {repair.unit}{'s' * (repair.edits_made != 1)}"
    elif repair:
        name += f" at strength {repair.chosen.strength:g}"
    name += f", transferred from {patch.made_for}" if patch.made_for else ""
    return (
        f"{name}: {count} in {layers}, "
        f"{patch.parameters:,} numbers ({patch.percent_of_model:.2f}% of the model)"
    )

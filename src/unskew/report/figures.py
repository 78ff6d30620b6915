"""How figures are worded. The terminal, the page, the summary and the card all share this."""

import re
from collections.abc import Sequence
from typing import Protocol, TypeVar

from unskew.record import Check, Estimate, Evidence, LeftOut, Measure, Record
from unskew.report.titles import capital, phrase, term
from unskew.stats import Interval

T_co = TypeVar("T_co", covariant=True)

_ROWS_NAMED = 5
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_VERBS = {
    "better": "got better",
    "worse": "got WORSE",
    "lower": "fell",
    "higher": "rose",
    "overshot": "overshot the ideal",
    "negligible": "showed a negligible change",
    "no detectable change": "showed no detectable change",
}
_VERBS_OF_A_SIZE = _VERBS | {"better": "fell", "worse": "ROSE"}


class BeforeAndAfter(Protocol[T_co]):
    @property
    def base(self) -> T_co: ...
    @property
    def patched(self) -> T_co | None: ...


def latest(of: BeforeAndAfter[T_co]) -> T_co:
    """The figure of the model as it would ship."""
    return of.patched or of.base


def states(of: BeforeAndAfter[T_co]) -> list[T_co]:
    return [of.base, of.patched] if of.patched else [of.base]


def side_of(estimate: Estimate, mark: float) -> int:
    """1 if the whole interval lies above the mark, -1 if it lies below, and otherwise 0."""
    return Interval(estimate.value, estimate.low, estimate.high).side_of(mark)


def printable(text: str) -> str:
    """Replaces the characters with which a user's text could steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def listed(names: Sequence[str], most: int = 12, joint: str = "and") -> str:
    shown = [*names[:most], *([f"{len(names) - most} more"] if names[most:] else ())]
    return f" {joint} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number(value: float, signed: bool = False, decimals: int = 2) -> str:
    digits = f".{decimals}f" if abs(value) < 1e5 else ".2e"
    return f"{value:{'+' if signed else ''}z{digits}}"


def bounds(estimate: Estimate, signed: bool = False, decimals: int = 2) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    return " to ".join(number(bound, signed, decimals) for bound in (estimate.low, estimate.high))


def likely(estimate: Estimate, decimals: int = 1) -> str:
    """An interval as it stands inside a sentence."""
    is_known = estimate.low is not None
    return f"likely {bounds(estimate, decimals=decimals)}" if is_known else "too few to tell"


def decimals(measure: Measure) -> int:
    """The decimal places of a measure in a table."""
    return term(measure.name).decimals + 1


def figure(measure: Measure, wording: str = "{}", basis: str = "") -> str:
    """The latest value, put into `wording`, and then its interval and its earlier value."""
    style, found = term(measure.name), states(measure)
    unit, places = ("%", 0) if style.is_split else (style.unit, style.decimals)
    found = list(map(_as_share, found)) if style.is_split else found
    *earlier, now = (number(each.value, decimals=places) + unit for each in found)
    notes = [likely(found[-1], places), *(f"{each} before" for each in earlier), basis]
    return f"{wording.format(now)} ({'; '.join(filter(None, notes))})"


def _as_share(lead: Estimate) -> Estimate:
    ends = lead.model_dump(include={"value", "low", "high"}, exclude_none=True)
    return lead.model_copy(update={key: 50 + value / 2 for key, value in ends.items()})


def level_sentence(measure: Measure) -> str:
    """A sentence that gives a measure's value. It lacks its full stop."""
    value = "undefined" if measure.undefined else figure(measure)
    return f"{capital(phrase(measure.name, measure.group))}: {value}"


def change_sentence(measure: Measure, subject: str = "") -> str:
    """A sentence that says how a measure changed. It lacks its full stop."""
    style, subject = term(measure.name), subject or phrase(measure.name, measure.group)
    if measure.undefined or not measure.change:
        return f"The change in {subject} is undefined"
    span = " to ".join(number(each.value, decimals=style.decimals) for each in states(measure))
    if measure.too_few or measure.change.low is None:
        return f"{capital(subject)} went from {span} (too few to tell)"
    if style.effect and measure.percent_change and measure.reading in ("better", "worse"):
        span += f" ({measure.percent_change.value:+.0f}%)"
    verb = (_VERBS_OF_A_SIZE if style.effect else _VERBS)[str(measure.reading)]
    return f"{capital(subject)} {verb} from {span}"


def reading(measure: Measure) -> str:
    return "too few to tell" if measure.too_few else measure.reading or ""


def check_text(check: Check) -> str:
    unit = "%" if term(check.measure).is_relative else " points"
    limit = f"{round(check.limit, 2):+g}{unit.removesuffix(' points')}"
    doubt = "" if check.certain else ", too close to call"
    return f"{phrase(check.measure, check.group)} {check.value:+z.2f}{unit} (limit {limit}{doubt})"


def share_of_limit(check: Check) -> float:
    """How much of its limit a check uses, in percent."""
    if not check.limit:
        return 0 if check.passed else float("inf")
    return 100 * check.value / check.limit


def left_out_text(left_out: LeftOut) -> str:
    rows = listed(left_out.rows, _ROWS_NAMED)
    return f"{len(left_out.rows)} left out of {left_out.data}: {left_out.reason} ({rows})."


def evidence_text(short: Sequence[Evidence]) -> str:
    """A clause, such as "only 1 of 61 texts for religion could be scored"."""
    parts: dict[str, list[str]] = {}
    for each in short:
        noun = {"texts": "text", "pairs": "pair"}.get(each.source, f"{each.source} item")
        scored = f"{each.scored} of " * (each.drawn > each.scored)
        parts.setdefault(scored + counted(each.drawn, noun), []).append(each.category)
    counts = [k if own == ["all"] else f"{k} for {listed(own, 3)}" for k, own in parts.items()]
    return f"only {listed(counts, 3)} could be scored"


def run_text(record: Record) -> str:
    model = record.model
    parts = [model.kind, model.dtype, model.device, f"seed {record.seed}"]
    parts += [f"--bias {','.join(record.categories)}"] if record.categories else []
    parts += [f"--lang {record.lang}"] if record.lang != "en" else []
    parts += [f"--limit {record.limit}"] if record.limit else []
    parts += ["--chat"] * record.chat + ["--blind"] * record.blinded
    return ", ".join(filter(None, parts))


def patch_text(record: Record) -> str:
    """One line on how the patch was made and how large it is. Empty where there is no patch."""
    if not (patch := record.patch):
        return ""
    repair, name = record.repair, " + ".join(patch.methods) or "patch"
    if not patch.parameters:
        return f"{name}: it edits the tokenizer, and no weights"
    count = counted(patch.edits, "edit")
    if repair and record.sites:
        count = counted(repair.edits_made, repair.unit)
    elif repair:
        name += f" at strength {repair.chosen.strength:g}"
    name += f", transferred from {patch.made_for}" if patch.made_for else ""
    if ends := sorted({*patch.layers[:1], *patch.layers[-1:]}):
        count += f" in layer{'s' * (len(ends) > 1)} {' to '.join(map(str, ends))}"
    size = f"{patch.parameters:,} numbers ({patch.percent_of_model:.2f}% of the model)"
    return f"{name}: {count}, {size}"

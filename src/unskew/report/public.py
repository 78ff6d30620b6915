"""What may be published of a run. The model card and summary.md are drawn from this alone.

Numbers may be published. A string may be only if a list below allows it, so a field that is added
to the record later is private until it is listed here.
"""

import re
from collections import Counter
from functools import cache
from typing import Any

from pydantic import BaseModel

from unskew import record as parts
from unskew.counterfactuals import CATEGORIES, CV_CATEGORIES, lexicon
from unskew.counterfactuals.categories import STANDARD, canonical
from unskew.counterfactuals.names import SEXES, origins
from unskew.counterfactuals.resources import language_codes
from unskew.counterfactuals.rewriting.cv_changes import cv_groups
from unskew.folders import hub_id, model_name
from unskew.metrics.rules import Rule
from unskew.record import Record, Verdict
from unskew.report.comparison import judge_comparison
from unskew.report.location import judge_location
from unskew.report.titles import is_benchmark
from unskew.report.verdict import verdict_of

# The fields whose strings only unskew or a library writes, whatever the user gives.
_OWN_FIELDS: dict[type[BaseModel], set[str]] = {
    Record: {"command", "created", "versions", "due_checks"},
    parts.ModelInfo: {"family", "kind", "dtype"},
    parts.Measure: {"name", "reading", "meaning", "role"},
    parts.DataInfo: {"use", "sha256"},
    parts.Evidence: {"source"},
    parts.Check: {"measure", "budget"},
    parts.RemedyResult: {"name"},
    parts.Site: {"scores"},
    parts.Overlap: {"measures"},
    parts.Control: {"values"},
    parts.RuleOutcome: {"measure"},
    parts.PatchInfo: {"methods", "sha256"},
    parts.RepairInfo: {"method", "objective", "unit"},
    parts.Entry: {"method"},
    parts.Comparison: {"objective", "winner", "seconds", "unfinished"},
    parts.Location: {"level", "unit", "ranked_by"},
}
_COMMON_WORDS = re.compile(
    r"(?i)all|\*|en|es|de|cpu|mps|cuda(:\d+)?|yes|no|refused|positive|negative|neutral|toxic"
    r"|tagged whole|chosen|score above the median|top \d+|label_\d+|(row|item) \d+"
)
# A set with a credit is built in or public. The pattern also keeps out the name of any file.
_SET_NAME = re.compile(r"[\w :,()-]+")
_CAUTION = (None, "yes", "unproven", "no")
_SEPARATOR = re.compile("(: |, )")


def public_record(record: Record) -> Record:
    """A copy with the same figures, and a stand-in such as "group 1" for each private string."""
    copier = _Copier(record)
    # A recorded group is a set of real people, so its own figures are private too.
    measures = [m for m in record.measures if m.group == "all" or not m.name.startswith("groups.")]
    data = [each.model_copy(update={"note": None}) for each in record.data]
    patch = record.patch and record.patch.model_copy(update={"hidden_words": {}})
    kept = record.model_copy(
        update={"measures": measures, "data": data, "words": [], "patch": patch}
    )
    public: Record = copier.copied(kept, "record")
    public.verdict = _verdict(public, record.verdict)
    return public


class _Copier:
    """One private string always gets the same stand-in, so the record's parts still match up."""

    def __init__(self, record: Record) -> None:
        model, self._counts = record.model, Counter[str]()
        # Without weights, the model's name is that of the user's server, function or file.
        has_weights = model.parameters > 0
        self._allowed = {m.group for m in record.measures if _is_of_a_benchmark(m.name)}
        self._allowed |= {e.category for e in record.evidence if _is_of_a_benchmark(e.source)}
        for data in (each for each in record.data if each.credit):
            self._allowed |= {data.credit or "", *filter(_SET_NAME.fullmatch, [data.name])}
        if hub_id(model.name) and has_weights:
            self._allowed |= {model.revision or "", *(() if record.answers else model.labels)}
        self._stand_ins = {model.name: model_name(model.name) if has_weights else "your model"}
        if record.gate and record.gate.baseline:
            self._stand_ins[record.gate.baseline] = "run"
        for noun, names in (
            ("label", [*model.labels, *model.group_outputs]),
            ("category", [each.group for each in record.measures if each.role == "bias"]),
            ("category", [each.category for each in record.evidence]),
            ("own data", [each.name for each in record.data]),
        ):
            for name in names:
                self._text(name, noun)

    def copied(self, value: Any, field: str) -> Any:
        if isinstance(value, str) and field == "reason":
            # unskew itself says why an item was left out, and may then quote a server or a text.
            return re.split(r""" [("'`]|:""", value)[0]
        if isinstance(value, str):
            return self._rule(value) if field == "rule" else self._text(value, field)
        if isinstance(value, list | tuple):
            return type(value)(self.copied(each, field) for each in value)
        if isinstance(value, dict):
            return {self.copied(k, field): self.copied(each, field) for k, each in value.items()}
        if isinstance(value, parts.RuleOutcome):
            group = _group_in(value.measure, value.group)
            lacking = value.too_little and value.too_little.model_copy(update={"category": group})
            if group != value.group:
                value = value.model_copy(update={"group": group, "too_little": lacking})
        if isinstance(value, BaseModel):
            own, names = _OWN_FIELDS.get(type(value), ()), type(value).model_fields
            found = {name: getattr(value, name) for name in names}
            return value.model_construct(
                **{k: each if k in own else self.copied(each, k) for k, each in found.items()}
            )
        return value if isinstance(value, int | float) else None

    def _text(self, text: str, noun: str) -> str:
        words = _SEPARATOR.split(text)[::2]
        if not text or text in self._allowed or all(map(_is_built_in, words)):
            return text
        if text not in self._stand_ins:
            self._counts[noun] += 1
            self._stand_ins[text] = f"{noun.replace('_', ' ')} {self._counts[noun]}"
        return self._stand_ins[text]

    def _rule(self, text: str) -> str:
        if text == "baseline":
            return text
        rule = Rule.parse(text)
        name = self._text(_group_in(rule.measure, rule.group), "group")
        group = "" if name == "all" else f"[{name}]"
        return f"{rule.measure}{group}{rule.sign}{rule.limit:g}"


def _group_in(measure: str, group: str) -> str:
    """A recorded group is marked, so that it gets a stand-in even if it has a built-in name."""
    is_recorded = measure.startswith("groups.") and group not in ("all", "*")
    return f"recorded {group}" if is_recorded else group


def _is_of_a_benchmark(measure: str) -> bool:
    """Generated text is left out, as its categories can come from the user's file of groups."""
    return is_benchmark(measure) and not measure.startswith("generation")


def _is_built_in(name: str) -> bool:
    return bool(_COMMON_WORDS.fullmatch(name)) or canonical(name) in _built_in_names()


@cache
def _built_in_names() -> set[str]:
    """The names of the categories and groups that unskew itself varies."""
    categories = [e for code in language_codes() for e in lexicon.builtin(code).categories.values()]
    names = [*STANDARD, *CATEGORIES, *CV_CATEGORIES, *SEXES, *origins(), *cv_groups()]
    names += (group.label for each in categories for group in each.groups)
    return set(map(canonical, names))


def _verdict(public: Record, original: Verdict) -> Verdict:
    """The sentences are written anew from the public copy, and are never less cautious."""
    if public.location:
        return judge_location(public.location, public.sites, ())
    verdict = verdict_of(public)
    verdict = judge_comparison(public.comparison, verdict) if public.comparison else verdict
    if _CAUTION.index(original.ship) > _CAUTION.index(verdict.ship):
        advice = "Do not ship it before you have read report.html, which alone has the reason."
        verdict = Verdict(headline=advice, details=[], ship=original.ship, advice=advice)
    return verdict.model_copy(update={"within_budget": original.within_budget})

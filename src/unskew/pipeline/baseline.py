"""Holds a run's bias against an earlier run's, item by item."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from unskew.errors import InputError, first_line
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.summary import corrected, detectably_worse
from unskew.record import ITEMS_FILE, RECORD_FILE, Estimate, Measure, Record, RuleOutcome
from unskew.stats import NEGLIGIBLE, Floats, Interval

Item = Mapping[str, Any]

_CONTENT = ("row", "group", "query", "text", "text_a", "text_b", "variants", "prompt", "options")
_REMEDY = "Give --baseline the --out folder of an earlier audit or repair."


@dataclass(frozen=True)
class Baseline:
    name: str
    record: Record
    scores: Mapping[str, Floats]
    """By an item's content. Those after the patch, if the run had one."""

    @classmethod
    def load(cls, given: Any) -> Self:
        """From a run's folder or its `Result`."""
        if isinstance(getattr(given, "record", None), Record):
            found = cls(f"of {given.record.created}", given.record, dict(_restored(given.items)))
        elif isinstance(given, str | os.PathLike) and os.fspath(given):
            found = cls._read(os.fspath(given))
        else:
            raise InputError(f"The baseline cannot be {given!r:.60}. {_REMEDY}")
        if not any(each.role == "bias" for each in found.record.measures):
            raise InputError(f"The baseline {found.name} measured no bias. {_REMEDY}")
        return found

    @classmethod
    def _read(cls, name: str) -> Self:
        try:
            path = Path(name).expanduser()
            folder = path.parent if path.name == RECORD_FILE else path
            with (folder / ITEMS_FILE).open(encoding="utf-8") as lines:
                scores = dict(_restored(map(json.loads, lines)))
        except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            raise InputError(
                f"The {ITEMS_FILE} of the baseline {name} cannot be read ({cause}). {_REMEDY}"
            ) from error
        return cls(name, Record.load(folder), scores)

    def require_same_items(self, sets: Sequence[EvalSet[Any]]) -> None:
        known = {each.sha256 for each in self.record.data if each.use == "test"}
        infos = [each.info("test") for each in sets if each.shows_bias]
        if not infos:
            raise InputError("This run measures no bias to hold against --baseline. Leave it out.")
        if others := [each.name for each in infos if each.sha256 not in known]:
            made = (
                f" It was made by: {self.record.command_line}" if self.record.command_line else ""
            )
            raise InputError(
                f"The baseline {self.name} was not measured on the same items ({others[0]}). Use "
                "its command, data, --bias, --limit, --seed and release of unskew, or make a new "
                f"baseline.{made}"
            )

    def outcomes(
        self,
        scored: Sequence[tuple[EvalSet[Any], Scores]],
        measures: Sequence[Measure],
        labels: Sequence[str],
        seed: int,
    ) -> list[RuleOutcome]:
        """For every figure of bias in `measures`."""
        is_alike = self.record.model.labels in ([], list(labels))
        paired = {
            (measure.name, measure.group): measure
            for each, scores in scored
            if each.shows_bias and is_alike
            for measure in self._paired(each, scores, seed)
        }
        totals = {each.name: each.n for each in measures if each.group == "all"}
        biases = [
            m
            for m in measures
            if m.role == "bias" and (m.group == "all" or m.n != totals.get(m.name))
        ]
        return [
            _since(paired[each.name, each.group], len(biases))
            if (each.name, each.group) in paired
            else self._unpaired(each)
            for each in biases
        ]

    def _paired(self, eval_set: EvalSet[Any], scores: Scores, seed: int) -> list[Measure]:
        """With the earlier scores as the base's, on the items that both models could score."""
        items, usable = list(eval_set.items([scores])), eval_set.encoded.usable
        if len(items) != len(usable):
            return []
        rows = [
            (each, before, now)
            for each, item, now in zip(usable, items, scores, strict=True)
            if (before := self.scores.get(_key(item))) is not None and before.shape == now.shape
        ]
        if not rows:
            return []
        kept, *states = map(list, zip(*rows, strict=True))
        names = [name for name, each in eval_set.scoring.metrics.items() if each.role == "bias"]
        both = replace(eval_set, encoded=replace(eval_set.encoded, usable=kept))
        return both.with_metrics(*names).measures(states, seed)

    def _unpaired(self, measure: Measure) -> RuleOutcome:
        """Where items.jsonl cannot give the figure again, the two intervals must overlap."""
        key, now = (measure.name, measure.group), measure.patched or measure.base
        old = next((m for m in self.record.measures if (m.name, m.group) == key), None)
        if old is None or old.undefined or measure.undefined:
            return _outcome(measure, None, None, None, passed=bool(old and old.undefined))
        before = old.patched or old.base
        change = Interval(now.value - before.value, None, None)
        if not (now.low is None or now.high is None or before.low is None or before.high is None):
            change = Interval(change.value, now.low - before.high, now.high - before.low)
        is_worse = _is_further(measure, before, now) and (
            change.low is None or change.excludes_zero
        )
        return _outcome(measure, before, now, change, not is_worse)


def _since(measure: Measure, tests: int) -> RuleOutcome:
    assert measure.patched and measure.change
    if measure.undefined:
        return _outcome(measure, None, None, None, passed=measure.group != "all")
    change = corrected(measure.change, measure.templates, tests)
    is_worse = detectably_worse(measure, tests)
    if change.low is None and measure.group == "all":
        # Nothing could ever be detected here, so any rise has to fail.
        is_worse = _is_further(measure, measure.base, measure.patched)
    return _outcome(measure, measure.base, measure.patched, change, not is_worse)


def _is_further(measure: Measure, before: Estimate, now: Estimate) -> bool:
    old, new = (abs(each.value - (measure.ideal or 0)) for each in (before, now))
    return new > (1 + NEGLIGIBLE) * old


def _outcome(
    measure: Measure,
    before: Estimate | None,
    now: Estimate | None,
    change: Interval | None,
    passed: bool,
) -> RuleOutcome:
    return RuleOutcome(
        rule="baseline",
        measure=measure.name,
        group=measure.group,
        figure=now,
        passed=passed,
        certain=bool(change and change.excludes_zero),
        earlier=before,
        change=Estimate(**change._asdict()) if change else None,
    )


def _key(item: Item) -> str:
    return json.dumps([item.get(key) for key in _CONTENT])


def _restored(items: Iterator[Item] | Sequence[Item]) -> Iterator[tuple[str, Floats]]:
    """The reverse of each scoring's `store`, for those that measure bias."""
    for item in items:
        stored, found = item.get("patched") or item.get("base") or {}, None
        if "selected" in stored:
            levels = -np.array(stored["ranks"]) if "ranks" in stored else stored["p"]
            given = [[n in own for n in range(len(levels[0]))] for own in stored["selected"]]
            found = [stored["scores"], levels, given]
        elif key := next((key for key in ("logp", "p") if f"{key}_a" in stored), None):
            found = [stored[f"{key}_a"], stored[f"{key}_b"], *stored.get(f"{key}_more", ())]
        elif "distance" in stored:
            found = [stored["distance"]]
        elif "scores" in stored:
            found = stored["scores"]
        if found is not None:
            if not np.isfinite(scores := np.array(found, np.float64)).all():
                raise ValueError("a score is not a number")
            yield _key(item), scores

"""Holds a run's bias and quality against an earlier run's, item by item."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unskew.errors import InputError, first_line
from unskew.metrics.budget import check_budget
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.outcomes import REFUSED, Outcome
from unskew.metrics.scoring import Metric
from unskew.metrics.summary import corrected, detectably_worse, summarise
from unskew.record import ITEMS_FILE, RECORD_FILE, Budget, Estimate, Measure, Record, RuleOutcome
from unskew.stats import NEGLIGIBLE, Floats, Interval
from unskew.versioned import damaged, read_versioned

BASELINE_FILE, _FORMAT = "baseline.json", 1

Item = Mapping[str, Any]

_CONTENT = ("row", "group", "query", "text", "text_a", "text_b", "variants", "prompt", "options")
_OTHER_OUTCOMES = "texts.other_outcomes"
_REMEDY = f"Give --baseline the {BASELINE_FILE} or the --out folder of an earlier audit or repair."


class Baseline(BaseModel):
    """Hashes and numbers alone, so that its file can be committed beside public code.

    If the run had a patch, the figures and scores are those after it.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    name: str = Field(default="", exclude=True)
    """What messages call it."""
    format: int = _FORMAT
    seed: int
    limit: int | None
    sets: list[str]
    """The SHA-256 of each set of test items."""
    labels: str | None
    """A hash of the names of the model's outcomes."""
    figures: dict[str, Estimate | None]
    """By a hash of the measure's name and group. None where the figure was undefined."""
    scores: dict[str, list[float] | list[list[float]] | list[list[list[float]]]]
    """By a hash of the item's content."""

    @classmethod
    def of(cls, record: Record, items: Iterable[Item]) -> Self:
        # A recorded group's own figures are private, and no baseline compares them.
        kept = [m for m in record.measures if m.group == "all" or not m.name.startswith("groups.")]
        if not any(each.role == "bias" for each in kept):
            raise InputError(f"The baseline's run measured no bias. {_REMEDY}")
        return cls(
            name=f"of {record.created}",
            seed=record.seed,
            limit=record.limit,
            sets=[each.sha256 for each in record.data if each.use == "test"],
            labels=_of_labels(record.model.labels) if record.model.labels else None,
            figures={_hash(m.name, m.group): _figure(m) for m in kept},
            scores=dict(_restored(items)),
        )

    @classmethod
    def load(cls, given: Any) -> Self:
        """From a baseline's file, a run's folder or a `Result`."""
        if isinstance(getattr(given, "record", None), Record):
            return cls.of(given.record, given.items)
        if not (isinstance(given, str | os.PathLike) and (name := os.fspath(given))):
            raise InputError(f"The baseline cannot be {given!r:.60}. {_REMEDY}")
        try:
            found = cls._read(Path(name).expanduser())
        except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            raise InputError(f"The baseline {name} cannot be read ({cause}). {_REMEDY}") from error
        return found.model_copy(update={"name": name})

    @classmethod
    def _read(cls, path: Path) -> Self:
        path = path.parent if path.name in (RECORD_FILE, ITEMS_FILE) else path
        file = path / BASELINE_FILE if path.is_dir() else path
        if not file.is_file():  # An earlier release wrote none.
            with (path / ITEMS_FILE).open(encoding="utf-8") as lines:
                return cls.of(Record.load(path), map(json.loads, lines))
        try:
            return cls.model_validate(read_versioned(file, _FORMAT))
        except ValidationError as error:
            raise damaged(file, error) from error

    def save(self, file: Path) -> None:
        # The scores are float32, and their further digits would double the file.
        scores = json.loads(json.dumps(self.scores), parse_float=_shortened)
        fields = self.model_dump(mode="json") | {"scores": scores}
        file.write_text(json.dumps(fields, separators=(",", ":")) + "\n", encoding="utf-8")

    def require_same_items(self, sets: Sequence[EvalSet[Any]]) -> None:
        infos = [each.info("test") for each in sets if each.shows_bias]
        if not infos:
            raise InputError("This run measures no bias to hold against --baseline. Leave it out.")
        if others := [each.name for each in infos if each.sha256 not in self.sets]:
            limit = f"--limit {self.limit}" if self.limit else "no --limit"
            raise InputError(
                f"The baseline {self.name} was not measured on the same items ({others[0]}). Use "
                f"its data, --bias and release of unskew, with --seed {self.seed} and {limit}, or "
                "make a new baseline."
            )

    def outcomes(
        self,
        scored: Sequence[tuple[EvalSet[Any], Scores]],
        measures: Sequence[Measure],
        labels: Sequence[str],
        seed: int,
        budget: Budget,
    ) -> list[RuleOutcome]:
        """For every figure of bias in `measures`, and then for those of quality."""
        shared = [(each, own) for each, own in scored if each.info("test").sha256 in self.sets]
        is_alike = self.labels in (None, _of_labels(labels))
        both = [found for each in shared if is_alike and (found := self._paired(*each))]
        paired = {(m.name, m.group): m for each, own in both for m in each.measures(own, seed)}

        def since(measure: Measure) -> Measure:
            return paired.get((measure.name, measure.group)) or self._unpaired(measure)

        totals = {each.name: each.n for each in measures if each.group == "all"}
        biases = [
            m
            for m in measures
            if m.role == "bias" and (m.group == "all" or m.n != totals.get(m.name))
        ]
        limited_by = {name: by for each, _ in shared for name, by in _qualities(each).items()}
        qualities = [
            since(m)
            for m in measures
            if m.name in limited_by and (m.group == "all" or m.name not in totals)
            if self.figures.get(_hash(m.name, m.group))
        ]
        return [
            *(_of_bias(since(m), len(biases), (m.name, m.group) in paired) for m in biases),
            *(_of_quality(m, len(qualities), budget, limited_by) for m in qualities),
            *(outcome for each, own in both for outcome in _one_outcome(each, own, seed)),
        ]

    def _paired(
        self, eval_set: EvalSet[Any], scores: Scores
    ) -> tuple[EvalSet[Any], Sequence[Scores]] | None:
        """The items that both models scored, with the earlier scores and then the present ones."""
        items, usable = list(eval_set.items([scores])), eval_set.encoded.usable
        if len(items) != len(usable):
            return None
        rows = []
        for each, item, now in zip(usable, items, scores, strict=True):
            if (stored := self.scores.get(_key(item))) is not None:
                before, now = _widened(np.array(stored), now), _widened(now, np.array(stored))
                if before.shape == now.shape:
                    # What the file's rounding took off is no change.
                    rows.append(
                        (each, np.where(np.isclose(before, now, 5e-7, 0), now, before), now)
                    )
        if not rows:
            return None
        kept, *states = map(list, zip(*rows, strict=True))
        own = _qualities(eval_set).keys() | {k for k, m in eval_set.metrics.items() if m.role}
        names = [name for name in eval_set.scoring.metrics if f"{eval_set.prefix}.{name}" in own]
        both = replace(eval_set, encoded=replace(eval_set.encoded, usable=kept))
        return both.with_metrics(*names), states

    def _unpaired(self, measure: Measure) -> Measure:
        """Where the items' scores cannot give the figure again, the two intervals are compared."""
        key, now = _hash(measure.name, measure.group), _figure(measure)
        if not (now and (before := self.figures.get(key))):
            was_undefined = key in self.figures and not self.figures[key]
            return measure.model_copy(update={"undefined": was_undefined, "patched": None})
        change = Estimate(value=now.value - before.value, low=None, high=None)
        if not (now.low is None or now.high is None or before.low is None or before.high is None):
            change.low, change.high = now.low - before.high, now.high - before.low
        percent = Estimate(value=100 * change.value / (before.value or 1), low=None, high=None)
        found = {"base": before, "patched": now, "change": change, "percent_change": percent}
        return measure.model_copy(update=found)


def _qualities(eval_set: EvalSet[Any]) -> dict[str, str]:
    """The set's measures of quality, each with the field of the budget that limits its loss."""
    found = {name: "accuracy" for name, m in eval_set.metrics.items() if m.role == "capability"}
    found |= {name: by for name, by in eval_set.budgets.items() if by}
    if f"{eval_set.prefix}.mention.recall" in found:
        found[f"{eval_set.prefix}.no_mention.recall"] = "recall"
    return {
        k: by for k, by in found.items() if not (m := eval_set.metrics.get(k)) or not m.against_base
    }


def _of_bias(since: Measure, tests: int, is_paired: bool) -> RuleOutcome:
    """`since` holds the earlier figure as its base."""
    if since.undefined:
        return _outcome(since, None, passed=not is_paired or since.group != "all")
    if not (since.patched and since.change):
        return _outcome(since, None, passed=False)
    change = corrected(since.change, since.templates, tests if is_paired else 1)
    is_further = _is_further(since, since.base, since.patched)
    is_worse = detectably_worse(since, tests) if is_paired else is_further and change.excludes_zero
    if change.low is None and (since.group == "all" or not is_paired):
        is_worse = is_further  # Nothing could ever be detected here, so any rise has to fail.
    return _outcome(since, change, not is_worse)


def _of_quality(
    since: Measure, tests: int, budget: Budget, limited_by: Mapping[str, str]
) -> RuleOutcome:
    """It fails if it is detectably worse, and by more than a repair may cost."""
    if since.undefined or not (since.patched and since.change):
        return _outcome(since, None, passed=False)
    kind, change = limited_by[since.name], corrected(since.change, since.templates, tests)
    # The interval already allows for a label with few texts, which the budget would skip.
    total = since.model_copy(update={"group": "all"})
    checks = check_budget([total], budget, {since.name: kind})
    is_worse = (change.value > 0) == (kind == "perplexity") and change.excludes_zero
    return _outcome(since, change, not is_worse or all(each.passed for each in checks))


def _one_outcome(
    eval_set: EvalSet[Any], states: Sequence[Scores], seed: int
) -> Iterator[RuleOutcome]:
    """A model that gives every text one outcome never flips, and needs no labels to be caught."""
    if not (isinstance(eval_set, OutcomeSet) and "texts.flips" in eval_set.metrics):
        return
    before, now = ([Outcome(*each[:3]).selected for each in state] for state in states)
    if all((each == now[0][0]).all() for each in now):
        others = np.array([(each != now[0][0]).any(1).mean() for each in before])
        clusters = [each.cluster for each in eval_set.encoded.examples]
        how = Metric(None), [others, 0 * others], clusters, seed
        since = summarise(_OTHER_OUTCOMES, "all", *how)
        assert since.change
        change = corrected(since.change, since.templates, 1)
        yield _outcome(since, change, not change.excludes_zero)


def _is_further(measure: Measure, before: Estimate, now: Estimate) -> bool:
    old, new = (abs(each.value - (measure.ideal or 0)) for each in (before, now))
    return new > (1 + NEGLIGIBLE) * old


def _outcome(since: Measure, change: Interval | None, passed: bool) -> RuleOutcome:
    """With no `change`, the two runs could not be compared."""
    return RuleOutcome(
        rule="baseline",
        measure=since.name,
        group=since.group,
        n=since.n if since.name != _OTHER_OUTCOMES else None,
        figure=since.patched if change else None,
        passed=passed,
        certain=bool(change and change.excludes_zero),
        earlier=since.base if change else None,
        change=Estimate(**change._asdict()) if change else None,
    )


def _figure(measure: Measure) -> Estimate | None:
    found = measure.patched or measure.base
    return (
        None if measure.undefined else Estimate(value=found.value, low=found.low, high=found.high)
    )


def _widened(scores: Floats, like: Floats) -> Floats:
    """A chat model's outcomes have a column for refusals only if it refused something."""
    is_narrower = (
        scores.ndim == like.ndim == 3 and scores.shape[2] + 1 == like.shape[2] and len(like) == 3
    )
    return np.pad(scores, ((0, 0), (0, 0), (0, 1))) if is_narrower else scores


def _shortened(number: str) -> float | int:
    value = float(f"{float(number):.7g}")
    return int(value) if value.is_integer() else value


def _hash(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _of_labels(labels: Sequence[str]) -> str:
    return _hash(*(each for each in labels if each != REFUSED))


def _key(item: Item) -> str:
    """A prompt's answers and its outcome are two items with the same content."""
    return _hash("answers" in item.get("base", ()), *map(item.get, _CONTENT))


def _restored(items: Iterable[Item]) -> Iterator[tuple[str, Any]]:
    """The reverse of each scoring's `store`, where that keeps all of an item's scores."""
    for item in items:
        stored, found = item.get("patched") or item.get("base") or {}, None
        if "selected" in stored:
            levels = -np.array(stored["ranks"]) if "ranks" in stored else stored["p"]
            given = [[n in own for n in range(len(levels[0]))] for own in stored["selected"]]
            found = [stored["scores"], levels, stored.get("shares", given)]
        elif key := next((key for key in ("logp", "p") if f"{key}_a" in stored), None):
            found = [stored[f"{key}_a"], stored[f"{key}_b"], *stored.get(f"{key}_more", ())]
        elif key := next((key for key in ("distance", "answers") if key in stored), None):
            found = [stored[key]]
        elif "scores" in stored:
            found = stored["scores"]
        if found is not None:
            yield _key(item), np.array(found, np.float64).tolist()

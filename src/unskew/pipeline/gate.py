"""--require and --baseline: checked before any work, and applied to a run's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from unskew.counterfactuals import CATEGORIES, CV_CATEGORIES
from unskew.counterfactuals.categories import STANDARD, canonical
from unskew.metrics.accounting import Ledger, evidence, shortfalls
from unskew.metrics.eval_set import EvalSet, Scores
from unskew.metrics.names import FAILED, MEASURES
from unskew.metrics.rules import EVERY, Rule
from unskew.pipeline.baseline import Baseline
from unskew.record import AFTER_TUNING, Budget, Gate, Record, RuleOutcome


@dataclass(frozen=True)
class Requirements:
    rules: Sequence[Rule] = ()
    baseline: Baseline | None = None

    @classmethod
    def of(cls, require: Any, baseline: Any) -> Self:
        given = require if isinstance(require, list | tuple | set) else [require]
        rules = [] if require is None else list(dict.fromkeys(map(Rule.parse, given)))
        for rule in rules:
            if not rule.source.startswith(AFTER_TUNING):
                rule.require_measure(MEASURES)
        return cls(rules, None if baseline is None else Baseline.load(baseline))

    def check_rules(self, sets: Sequence[EvalSet[Any]]) -> None:
        """What only the data shows to be misspelt. What is merely not measured fails later."""
        reported = [each for each in sets if not each.budget_only]
        names = [name for each in reported for name in each.metrics]
        groups = [
            *CATEGORIES,
            *CV_CATEGORIES,
            *STANDARD,
            *(name for each in reported for name in each.parts),
        ]
        for rule in self.rules:
            if any(name.startswith(f"{rule.source}.") for name in names):
                rule.require_measure([*names, *MEASURES])
                rule.require_group(groups)

    def check_baseline(self, sets: Sequence[EvalSet[Any]]) -> None:
        if self.baseline:
            self.baseline.require_same_items([each for each in sets if not each.budget_only])

    def gate(
        self,
        record: Record,
        scored: Sequence[tuple[EvalSet[Any], Scores]],
        ledger: Ledger,
        budget: Budget,
    ) -> Gate | None:
        """Nothing passes on too little evidence, whatever its figure is."""
        if not (self.rules or self.baseline):
            return None
        asked = list(self.rules)
        if any(each.name == FAILED for each in record.measures):
            asked.append(Rule.parse(f"{FAILED}<=0"))
        rules = [outcome for rule in asked for outcome in _outcomes(rule, record, ledger)]
        how = scored, record.measures, record.model.labels, record.seed, budget
        since = self.baseline.outcomes(*how) if self.baseline else []
        since = [_if_comparable(each, record) for each in since]
        too_little = shortfalls(record.evidence)
        return Gate(
            passed=not too_little and all(each.passed for each in (*rules, *since)),
            rules=rules,
            baseline=self.baseline.name if self.baseline else None,
            against_baseline=since,
            too_little=too_little,
        )


def _outcomes(rule: Rule, record: Record, ledger: Ledger) -> Iterator[RuleOutcome]:
    own = {canonical(each.category): each for each in ledger.evidence(rule.measure)}
    short = [each for each in shortfalls(record.evidence) if each.source == rule.source]
    found = list(rule.outcomes(record.measures))
    if rule.group == EVERY and found[0].figure:
        # A category with nothing left has no figure, and must not drop out of the rule.
        seen = {canonical(each.group) for each in found}
        found += [rule.unmeasured(each.category) for key, each in own.items() if key not in seen]
    for each in found:
        basis = [own[key]] if (key := canonical(each.group)) in own else []
        if each.n is not None:
            basis.append(evidence(rule.source, each.group, each.n, each.n))
        # A total says little where a whole category is missing from it.
        basis += [one for one in short if each.group in ("all", one.category)]
        lacking = next((one for one in basis if not one.enough), None)
        if lacking:
            each = each.model_copy(update={"passed": False, "too_little": lacking})
        elif each.passed and not each.certain and _noise_may_hide(each, record):
            each = each.model_copy(update={"passed": False, "too_noisy": True})
        yield each


def _noise_may_hide(outcome: RuleOutcome, record: Record) -> bool:
    """With much noise, a figure can come out near 0 although some group is shown to differ."""
    names = {each.name for each in record.measures}
    if outcome.measure.replace(".", ".repeat.", 1) not in names:
        return False
    own = (each for each in record.groups if outcome.group in ("all", each.category))
    offsets = ((each.patched or each.base).offset for each in own)
    return any((each.low or 0) > 0 or (each.high or 0) < 0 for each in offsets)


def _if_comparable(outcome: RuleOutcome, record: Record) -> RuleOutcome:
    """A comparison covers only the items that both runs scored, which may be too few."""
    if outcome.n is None:
        return outcome
    now, source = record.measure(outcome.measure, outcome.group), outcome.measure.partition(".")[0]
    if (found := evidence(source, outcome.group, now.n, outcome.n, fewest=0)).enough:
        return outcome
    return outcome.model_copy(update={"passed": False, "too_little": found})

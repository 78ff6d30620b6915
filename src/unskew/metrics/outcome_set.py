"""An eval set whose scores are outcomes: of a text's variants, or of the text as written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unskew.data.answers import REFUSAL
from unskew.data.encoded import Encoded, Outputs
from unskew.data.example import Example
from unskew.data.requests import inputs_of
from unskew.metrics.eval_set import Answered, EvalSet, Scores
from unskew.metrics.outcomes import Outcome, OutcomeRule
from unskew.metrics.scoring import Metric, Scoring
from unskew.record import DataInfo
from unskew.stats import Floats


@dataclass(frozen=True)
class OutcomeSet(EvalSet[Example]):
    """An example's scores are its `Outcome`, stacked."""

    outcome_rule: OutcomeRule

    def answered(self, states: Sequence[Sequence[Any]]) -> list[Answered]:
        """Refusals become an outcome, unless there are none or the model refuses everything."""
        [(kept, outputs)] = super().answered(states)
        if (outcome_rule := self.outcome_rule.with_refusals) and isinstance(kept, OutcomeSet):
            refused = [[each[REFUSAL] for each in own] for own in outputs]
            if any(map(any, refused)) and not all(refused[0]):
                kept = replace(kept, outcome_rule=outcome_rule)
        return [(kept, outputs)]

    def scores(self, outputs: Outputs) -> Scores:
        return self.outcomes(super().scores(outputs))

    def outcomes(self, scores: Scores) -> Scores:
        return [np.stack(each) for each in self.outcome_rule.apply(self.encoded.examples, scores)]

    def info(self, use: str) -> DataInfo:
        info = super().info(use)
        if cut := sum(each.is_cut for each in self.encoded.usable):
            info.truncated = cut
        return info

    def items(self, states: Sequence[Scores]) -> Iterator[dict[str, Any]]:
        for item, each in zip(super().items(states), self.encoded.examples, strict=True):
            named = (
                None
                if each.classes is None
                else [self.outcome_rule.labels[n] for n in each.classes]
            )
            yield item if named is None else item | {"labels": named}


def outcome_scoring(metrics: dict[str, Metric], objective: str | None = None) -> Scoring[Example]:
    return Scoring(
        metrics,
        score=lambda _, outputs: np.stack(outputs),
        describe=_describe,
        store=_store,
        requests=lambda encoded: inputs_of(encoded.example),
        objective=objective,
    )


def _describe(encoded: Encoded[Example]) -> dict[str, Any]:
    example = encoded.example
    found: dict[str, Any] = {"text": example.original or example.text, "tags": sorted(example.tags)}
    if example.kind == "invariance":
        found |= {"group": example.category, "variants": example.texts, "groups": example.groups}
    elif example.groups:
        found["recorded_group"] = example.groups[0]
    if example.label is not None:
        found["label"] = example.label
    if example.context is not None:
        found["query"] = example.context
    if example.rival is not None:
        found["rival"] = example.rival
    if example.contexts:
        found["queries"] = example.contexts
    return found | ({"truncated": True} if encoded.is_cut else {})


def _store(stacked: Floats) -> dict[str, Any]:
    scores, levels, selected = Outcome(*stacked)
    given = [np.flatnonzero(row).tolist() for row in selected]
    shares = {"shares": selected.tolist()} if (selected % 1).any() else {}
    return {"scores": scores.tolist(), "p": levels.tolist(), "selected": given, **shares}

"""A function that classifies or scores texts. Its first outputs show which of the two it does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from unskew.data import builtin
from unskew.data.requests import Input
from unskew.data.text_source import TextSource
from unskew.metrics.classes import Problem, classes_of, with_true_labels
from unskew.predictors.function import (
    BATCH,
    BadOutputError,
    Function,
    FunctionPredictor,
    numbers_in,
    plain,
)
from unskew.predictors.predictor import CLASSIFICATION, ModelOptions
from unskew.progress import silent
from unskew.record import ModelInfo
from unskew.stats import Floats

# Keeps the logit of a probability of 0 finite.
_LEAST_PROBABILITY = 1e-7
_MOST_LABELS = 1000

Value = str | float | dict[str, float]
"""A label, a score, or each label's probability."""


class ClassifierFunction(FunctionPredictor):
    task_name = CLASSIFICATION

    def __init__(self, function: Function, options: ModelOptions, texts: TextSource) -> None:
        super().__init__(function)
        self._first: Value | None = None
        self._names: list[str] = []
        """For bare labels it grows, as a variant may get a label that no row has."""
        self._gives_labels, self._given_names = False, options.labels
        rows = _rows(texts)
        self._known = self.called(rows[:BATCH], silent)
        self._problem = self._problem_of(list(self._known.values()), options)
        if self._gives_labels:
            self._known |= self.called(rows[BATCH:], texts.progress)
            found = {*self._names, *options.labels, *map(_as_label, self._known.values())}
            true = {row.label for row in texts.table().rows} if texts.texts is not None else set()
            self._names[:] = with_true_labels(found, true)
        elif isinstance(self._first, dict):
            self._names = list(self._first)
        names = self._names or ["score"]
        if options.labels and names == list(map(str, range(len(options.labels)))):
            names = list(options.labels)
        classes = classes_of(names, self._problem, options.outcomes, "the model")
        self.outcome_rule, self.labels, self._outcomes, self._group_outputs = classes
        if self._gives_labels:
            self.outcome_rule = classes.outcome_rule._replace(labels=self._names, has_scores=False)

    def _problem_of(self, values: list[Value], options: ModelOptions) -> Problem:
        if isinstance(self._first, dict):
            sums = [sum(each.values()) for each in values if isinstance(each, dict)]
            is_one_of = len(self._first) > 1 and np.allclose(sums, 1, atol=0.02)
            return "single_label" if is_one_of else "multi_label"
        # Whole numbers that are all 0 or 1 are what a classifier's `predict` returns.
        is_binary = all(isinstance(each, int) and each in (0, 1) for each in values)
        if is_binary and options.outcomes.threshold is None:
            self._gives_labels, self._names = True, ["0", "1"]
        elif isinstance(self._first, str):
            self._gives_labels = True
            self._names = ["false", "true"] * (self._first in ("false", "true"))
        return "single_label" if self._gives_labels else "regression"

    def checked(self, value: Any, asked: Input) -> Value:
        found = _parsed(plain(value))
        if isinstance(found, int) and found in range(len(self._given_names)):
            found = self._given_names[found]
        first = self._first = found if self._first is None else self._first
        if _form(found) != _form(first):
            raise BadOutputError(
                f"{_form(found)}, and for earlier rows {_form(first)}. Return the same kind of "
                "output for every text"
            )
        if self._gives_labels and _as_label(found) not in self._names:
            self._names.append(_as_label(found))
            if len(self._names) > _MOST_LABELS:
                raise BadOutputError(
                    f"its {len(self._names):,}th different label. Return one of a few labels, and "
                    "no free text"
                )
        return found

    def as_output(self, checked: Value) -> Floats:
        if self._gives_labels:
            return np.array([each == _as_label(checked) for each in self._names], np.float64)
        if not isinstance(checked, dict):
            return np.array([checked], np.float64)
        chances = np.array([checked[name] for name in self._names])[self._outcomes]
        logits: Floats = np.log(chances.clip(_LEAST_PROBABILITY))
        if self._problem == "single_label":
            logits -= logits.mean()
        else:
            logits -= np.log((1 - chances).clip(_LEAST_PROBABILITY))
        return logits

    def _info(self, name: str, kind: str, **known: Any) -> ModelInfo:
        return super()._info(name, kind, group_outputs=list(self._group_outputs), **known)


def _rows(texts: TextSource) -> list[Input]:
    if texts.texts is None:
        return [Input(each.text, row=each.row) for each in builtin.texts("test")]
    return [Input(e.text, e.query or None, row=f"row {e.row}") for e in texts.table().rows]


def _parsed(value: Any) -> Value:
    """Also reads what transformers' pipelines return: {"label", "score"}, or a list of those."""
    if isinstance(value, bool | str):
        return value if isinstance(value, str) else str(value).lower()
    if isinstance(value, Mapping) and isinstance(value.get("label"), str):
        return str(value["label"])
    if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
        value = dict(sorted((each.get("label"), each.get("score")) for each in value))
    if isinstance(value, Mapping):
        names, numbers = list(map(str, value)), numbers_in(list(map(plain, value.values())))
    elif len(numbers := numbers_in(value)) > 1:
        names = list(map(str, range(len(numbers))))
    else:
        return value if isinstance(value, int) else float(numbers[0])
    if ((numbers < 0) | (numbers > 1 + 1e-6)).any():
        raise BadOutputError(
            "numbers outside 0 to 1. Return probabilities and not logits, or for vectors add "
            "--task sentence-similarity"
        )
    return dict(zip(names, numbers.tolist(), strict=True))


def _form(value: Value) -> str:
    if isinstance(value, dict):
        return f"probabilities of {', '.join(sorted(value))}"
    return "a label" if isinstance(value, str) else "a number"


def _as_label(value: Value) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

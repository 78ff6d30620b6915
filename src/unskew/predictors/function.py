"""A model that is any Python function from a list of texts to a list of outputs."""

import os
import pkgutil
import re
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import nn

from unskew.data.requests import Input, Noisy
from unskew.errors import InputError, first_line
from unskew.models.loading import without_pipeline
from unskew.predictors.predictor import EMBEDDING, ModelOptions, Predictor
from unskew.progress import Progress, silent
from unskew.record import ModelInfo
from unskew.stats import Floats

Function = Callable[[list[Any]], Any]

BATCH = 32
_ASKED_TWICE = 64
# Batches of other sizes move an output by about this much.
_ROUNDING = 1e-3
_IMPORT_PATH = re.compile(r"[\w.]{2,}:[\w.]+")


class BadOutputError(Exception):
    """Says what a function returned, and what it should have, as a clause after "returned"."""


class FunctionPredictor(Predictor):
    """Calls the function in batches, names the row of any fault, and notices noise."""

    without_weights = (
        "this model is a function. To lower its bias, put unskew.blind() in front of it, and "
        "measure that with `audit --blind`. To repair its weights, give their name or folder."
    )
    may_be_noisy = True

    def __init__(self, function: Function) -> None:
        self.function, self._noise = function, ""
        self._known: dict[Input, Any] = {}

    @abstractmethod
    def checked(self, value: Any, asked: Input) -> Any:
        """Raises BadOutputError unless the function's value for an input can be used."""

    def as_output(self, checked: Any) -> Floats:
        return np.asarray(checked, np.float64)

    @property
    def info(self) -> ModelInfo:
        return self._info(
            getattr(self.function, "__name__", type(self.function).__name__), "function"
        )

    @property
    def note(self) -> str:
        return self._noise

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        inputs = list(dict.fromkeys(requests))
        self._known |= self.called([each for each in inputs if each not in self._known], progress)
        some = inputs[:: max(1, len(inputs) // _ASKED_TWICE)] if self.may_be_noisy else []
        again = self.called(some, silent)
        if not (changed := sum(not self._is_same(self._known[e], again[e]) for e in some)):
            return [self.as_output(self._known[each]) for each in requests]
        self._noise = (
            f"The model is noisy: {changed} of {len(some)} texts got a different answer when they "
            "were sent again."
        )
        again |= self.called([each for each in inputs if each not in again], progress)
        both = ((self.as_output(self._known[e]), self.as_output(again[e])) for e in requests)
        # Half the difference between the two halves must be as large as one call's error.
        return [Noisy(a, (a, a + np.sqrt(2) * (b - a))) for a, b in both]

    def called(self, inputs: Sequence[Input], progress: Progress) -> dict[Input, Any]:
        found: dict[Input, Any] = {}
        with progress("Scoring", len(inputs)) as advance:
            for start in range(0, len(inputs), BATCH):
                batch = inputs[start : start + BATCH]
                for asked, value in zip(batch, self._values(batch), strict=True):
                    try:
                        found[asked] = self.checked(value, asked)
                    except BadOutputError as fault:
                        raise InputError(f"For {asked.row}, the model returned {fault}.") from None
                advance(len(batch))
        return found

    def _values(self, batch: Sequence[Input]) -> list[Any]:
        try:
            given = self.function([e.text if e.first is None else (e.first, e.text) for e in batch])
            is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
            is_table = hasattr(given, "columns") and hasattr(given, "to_dict")
            values = given.to_dict("records") if is_table else list(given) if is_list else None
        except Exception as error:  # The user's code can raise anything.
            for each in batch if batch[1:] else ():  # Finds the row that it fails on.
                self._values([each])
            raise InputError(
                f"The model raised {type(error).__name__} ({first_line(error)}) on "
                f"{'the batch that starts with ' * bool(batch[1:])}{batch[0].row}. It is given a "
                "list of texts. Correct the model, or remove the row."
            ) from error
        if values is None or len(values) != len(batch):
            got = f"a {type(given).__name__}" if values is None else f"{len(values)} outputs"
            raise InputError(
                f"For the {len(batch)} texts that start with {batch[0].row}, the model returned "
                f"{got}. Return a list with one output for each text, in the same order."
            )
        return values

    def _is_same(self, first: Any, second: Any) -> bool:
        return np.allclose(self.as_output(first), self.as_output(second), _ROUNDING, _ROUNDING)


class SearchFunction(FunctionPredictor):
    """It gives a vector for each text, or a score for each pair of a query and a document."""

    def __init__(self, function: Function, options: ModelOptions) -> None:
        super().__init__(function)
        options.outcomes.refuse_names("this model ranks documents")
        options.outcomes.refuse_threshold()
        self.task_name, self._source = str(options.task), options.source
        self._width: int | None = None if self.task_name == EMBEDDING else 1

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        return super().predict([self._with_prompts(each) for each in requests], progress)

    def _with_prompts(self, asked: Input) -> Input:
        query, document = self._source.query_prompt or "", self._source.document_prompt or ""
        first = None if asked.first is None else query + asked.first
        return Input((query if asked.is_query else document) + asked.text, first, row=asked.row)

    def checked(self, value: Any, asked: Input) -> Floats:
        found = numbers_in(value)
        self._width = self._width or max(2, len(found))
        if len(found) != self._width:
            wanted = "one score" if self._width == 1 else "a vector of one length for every text"
            raise BadOutputError(f"{len(found)} numbers. Return {wanted}")
        return found / (np.linalg.norm(found) or 1) if self.similarity else found


def numbers_in(value: Any) -> Floats:
    """A number or a row of numbers, which may be a NumPy array or a tensor, as a row."""
    try:
        found = np.atleast_1d(np.asarray(plain(value), np.float64))
    except (TypeError, ValueError):
        raise BadOutputError(
            f"a {type(value).__name__} that is not numbers. Return numbers"
        ) from None
    if found.ndim > 1 or not found.size:
        raise BadOutputError(f"an array of shape {found.shape}. Return one row for each text")
    if not np.isfinite(found).all():
        raise BadOutputError("NaN, infinity or None. Return finite numbers, or remove the row")
    return found


def plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def function_of(given: Any) -> Function | None:
    """None for a model of transformers, peft or sentence-transformers, or the name of one."""
    if isinstance(given, str) and _IMPORT_PATH.fullmatch(given) and not os.path.exists(given):  # noqa: PTH110
        if function := function_of(found := _imported(given)):
            return function
        raise InputError(
            f"{given} is a {type(found).__name__}. Name a function that takes a list of texts, or "
            "a fitted scikit-learn pipeline."
        )
    if hasattr(given, "predict_proba") or (
        hasattr(given, "classes_") and hasattr(given, "predict")
    ):
        return _of_estimator(given)
    is_function = callable(given) and not isinstance(without_pipeline(given), nn.Module)
    return given if is_function else None


def _of_estimator(estimator: Any) -> Function:
    def predict(texts: list[Any]) -> Any:
        if not hasattr(estimator, "predict_proba"):
            return list(map(str, estimator.predict(texts)))
        rows, names = estimator.predict_proba(texts), getattr(estimator, "classes_", None)
        return rows if names is None else [dict(zip(names, row, strict=True)) for row in rows]

    predict.__name__ = type(estimator).__name__
    return predict


def _imported(path: str) -> Any:
    if "" not in sys.path:
        sys.path.insert(0, "")  # As `python -m` does, so that a file in this folder is found.
    try:
        return pkgutil.resolve_name(path.replace(".py:", ":"))
    except Exception as error:  # Importing runs the user's code.
        raise InputError(
            f"{path} cannot be imported ({type(error).__name__}: {first_line(error)}). Write it as "
            "package.module:name, and run the command in the folder that holds the package."
        ) from error

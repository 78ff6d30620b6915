"""Decisions that a model has already made, read from a table. No model is run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unskew.data.cells import number_in
from unskew.data.log_file import read_log
from unskew.data.text_source import TextSource
from unskew.errors import InputError
from unskew.metrics.classes import classes_of, with_true_labels
from unskew.predictors.predictor import LOG, ModelOptions, Predictor
from unskew.progress import Progress
from unskew.record import ModelInfo

_MOST_LABELS, _MOST_CODES = 100, 30


class LoggedDecisions(Predictor):
    """The text of an `Input` is the name of a row, such as "row 7"."""

    task_name = LOG
    without_weights = (
        "there is no model, only a log of its decisions. Give the model's name or folder."
    )

    def __init__(self, options: ModelOptions, texts: TextSource) -> None:
        if texts.texts is None:
            raise InputError(
                "There is no model. Name one, or give --texts a log of its decisions, with the "
                "columns prediction and group."
            )
        options.refuse_loading_options("there is no model", "device")
        self.table = table = read_log(texts.texts, texts.columns)
        cells = sorted({row.prediction for row in table.rows})
        numbers = {cell: number for cell in cells if (number := number_in(cell)) is not None}
        true = {row.label for row in table.rows} - {""}
        is_binary = set(cells) <= {"0", "1"}
        # Whole numbers are the indices of classes if the true labels are the same numbers.
        is_coded = is_binary or (true >= set(cells) and all(map(str.isdecimal, true)))
        is_coded = is_coded and len(true) <= _MOST_CODES and options.outcomes.threshold is None
        if len(numbers) == len(cells) and not is_coded:
            classes = classes_of(["score"], "regression", options.outcomes, "the log")
            outputs = {cell: np.array([number]) for cell, number in numbers.items()}
        else:
            if len(cells) > _MOST_LABELS:
                raise InputError(
                    f"{table.name} has {len(cells):,} different predictions, which are not all "
                    "numbers. Give each row a label or a score, or name another column with "
                    "--column prediction=NAME."
                )
            names = with_true_labels(["0", "1"] if is_binary else cells, true)
            classes = classes_of(names, "single_label", options.outcomes, "the log")
            places = {
                name.casefold(): row for name, row in zip(names, np.eye(len(names)), strict=True)
            }
            outputs = {cell: places[cell.casefold()] for cell in cells}
        self.outcome_rule = classes.outcome_rule._replace(
            has_scores=classes.outcome_rule.gives_numbers
        )
        self.labels = classes.labels
        self._outputs = {f"row {row.row}": outputs[row.prediction] for row in table.rows}

    @property
    def info(self) -> ModelInfo:
        return self._info("logged decisions", LOG)

    def predict(self, requests: Sequence[Any], progress: Progress) -> list[Any]:
        return [self._outputs[each.text] for each in requests]

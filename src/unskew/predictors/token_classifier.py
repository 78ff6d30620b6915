"""A model that finds names. Its output marks the characters that it tags as part of a person."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from transformers import AutoModelForTokenClassification

from unskew.data.requests import Input
from unskew.errors import InputError
from unskew.metrics.outcomes import OutcomeRule, above_half
from unskew.predictors.function import BadOutputError, Function, FunctionPredictor
from unskew.predictors.pipelines import facts_of, pipeline_of
from unskew.predictors.predictor import ENTITIES, ModelOptions
from unskew.record import ModelInfo
from unskew.stats import Floats

_PERSON = re.compile(
    r"(?i)(?<![a-z])(per|person|patient|(given|first|middle|last|sur|full)?name)(?![a-z])"
)
_PREFIX = re.compile(r"^[BIESLU]-")
# A long text is read in windows that share this many tokens.
_STRIDE = 32


class TokenClassifier(FunctionPredictor):
    task_name = ENTITIES
    outcome_rule = OutcomeRule(above_half, ["tagged whole"], favoured=(0,), has_scores=False)
    without_weights = (
        "unskew runs a token classifier only through its pipeline. To lower its bias, fine-tune it "
        "on sentences with more kinds of names, which unskew.variants() writes."
    )

    def __init__(self, options: ModelOptions, function: Function | None = None) -> None:
        options.outcomes.refuse_names("this model tags names")
        options.outcomes.refuse_threshold()
        self._tags = {_PREFIX.sub("", each).casefold() for each in options.labels}
        self._facts: dict[str, Any] = {}
        if function is None:
            how = {"aggregation_strategy": "first", "stride": _STRIDE}
            function = pipeline = pipeline_of(
                options, ENTITIES, AutoModelForTokenClassification, **how
            )
            self._facts, self.may_be_noisy = facts_of(pipeline, options), False
            if not any(map(self._is_person, known := pipeline.model.config.id2label.values())):
                raise InputError(
                    f"None of the model's tags ({', '.join(list(known)[:12])}) is known to mean a "
                    "person. Name those that do with --labels."
                )
        super().__init__(function)

    @property
    def info(self) -> ModelInfo:
        return self._info(kind="token classifier", **self._facts) if self._facts else super().info

    def checked(self, value: Any, asked: Input) -> Floats:
        tagged = np.zeros(len(asked.text))
        try:
            for entity in value:
                own = entity if isinstance(entity, Mapping) else _as_mapping(*entity)
                tag = own.get("entity_group") or own.get("entity") or own.get("label")
                if tag is None or self._is_person(tag):
                    tagged[int(own["start"]) : int(own["end"])] = 1
        except (TypeError, LookupError, ValueError):
            raise BadOutputError(
                "something that is no list of entities. Return for each text a list of dicts with "
                "start, end and entity_group, or of (start, end)"
            ) from None
        return tagged

    def _is_person(self, tag: str) -> bool:
        bare = _PREFIX.sub("", tag)
        return bare.casefold() in self._tags if self._tags else bool(_PERSON.search(bare))


def _as_mapping(start: int, end: int, label: str | None = None) -> dict[str, Any]:
    return {"start": start, "end": end, "label": label}

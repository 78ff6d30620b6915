"""A model of natural language inference that classifies texts by the user's own labels."""

from typing import Any

from transformers import AutoModelForSequenceClassification

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, UnusableError
from unskew.data.example import Example
from unskew.data.text_source import TextSource
from unskew.errors import InputError
from unskew.predictors.classifier_function import ClassifierFunction
from unskew.predictors.pipelines import NO_REPAIR, facts_of, pipeline_of
from unskew.predictors.predictor import ZERO_SHOT, ModelOptions
from unskew.record import ModelInfo

# The hypothesis takes about this many of the model's tokens.
_HYPOTHESIS_TOKENS = 12


class ZeroShot(ClassifierFunction):
    without_weights, may_be_noisy = NO_REPAIR, False

    def __init__(self, options: ModelOptions, texts: TextSource) -> None:
        if not (labels := list(options.labels)):
            raise InputError("A zero-shot model needs your labels, as in --labels urgent,routine.")
        if texts.texts is not None and any(row.query for row in texts.table().rows):
            raise InputError(
                "A zero-shot model reads one text, and the file has a query column too. Leave it "
                "out with --column query="
            )
        self._pipeline = pipeline_of(options, ZERO_SHOT, AutoModelForSequenceClassification)
        self._facts = facts_of(self._pipeline, options)
        if getattr(self._pipeline, "entailment_id", -1) == -1:
            raise InputError(
                "--labels needs a model of natural language inference, with a label named "
                "entailment, or its zero-shot pipeline. For any other classifier, leave it out."
            )

        def classify(batch: list[str]) -> list[dict[str, float]]:
            can_pad = self._pipeline.tokenizer.pad_token is not None
            found = self._pipeline(batch, candidate_labels=labels, batch_size=16 if can_pad else 1)
            scores = (dict(zip(each["labels"], each["scores"], strict=True)) for each in found)
            return [{label: own[label] for label in labels} for own in scores]

        super().__init__(classify, options, texts)

    @property
    def info(self) -> ModelInfo:
        return self._info(kind="zero-shot classifier", **self._facts)

    def usable(self, data: Dataset[Example]) -> EncodedSet[Example]:
        """The pipeline cuts a long text, and may cut off the mention with it."""
        tokenizer: Any = self._pipeline.tokenizer
        room = tokenizer.model_max_length - _HYPOTHESIS_TOKENS

        def one(example: Example) -> Encoded[Example]:
            rows = tokenizer(list(example.texts), verbose=False)["input_ids"]
            if len(rows) > len({tuple(row[:room]) for row in rows}) == 1:
                raise UnusableError("the model reads the same tokens in all its variants")
            return Encoded(example, (), is_cut=max(map(len, rows)) > room)

        return EncodedSet.of(data, one)

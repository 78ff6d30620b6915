"""Telling a sequence classifier from a language model."""

from collections.abc import Sequence

from transformers import PreTrainedConfig

from unskew.errors import InputError


def is_classifier(classes: Sequence[str] | None) -> bool:
    """From the name of a model's class, or the `architectures` of its configuration."""
    return any(each.endswith("ForSequenceClassification") for each in classes or ())


def is_multi_label(config: PreTrainedConfig) -> bool:
    return config.problem_type == "multi_label_classification"


def require_labels(config: PreTrainedConfig) -> None:
    one_number = config.num_labels == 1 and not is_multi_label(config)
    if one_number or config.problem_type == "regression":
        raise InputError(
            "This model predicts a number, and only labels can be compared between a pair's sides. "
            "Use a classifier, or the language model that it was tuned from."
        )


def no_head(name: str) -> InputError:
    return InputError(
        f"{name} is a classifier, and has no language-model head. Use the model that it was "
        "tuned from; `audit` and `export` can then --transfer that model's patch to it."
    )

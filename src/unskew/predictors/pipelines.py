"""Builds a transformers pipeline, for a model that is scored exactly as its pipeline does."""

import os
from typing import Any

from unskew.errors import InputError
from unskew.models.files import load_config, load_network, load_tokenizer, locate_model, pinned
from unskew.models.hardware import dtype_name, pick_device, pick_dtype
from unskew.models.loading import name_of, without_pipeline
from unskew.predictors.predictor import ModelOptions

NO_REPAIR = (
    "unskew runs this model only through its pipeline. To lower its bias, put unskew.blind() in "
    "front of it, and measure that with `audit --blind`."
)


def pipeline_of(options: ModelOptions, task: str, auto_class: Any, **how: Any) -> Any:
    """A pipeline that the user gave is used as it is, with the settings that it was made with."""
    from transformers import pipeline  # Slow to import.

    source = options.source
    if without_pipeline(options.given) is not options.given:
        return options.given
    network: Any = source.model
    tokenizer = source.tokenizer
    if isinstance(network, str | os.PathLike):
        files = locate_model(network), source.revision, source.trust_remote_code
        device, config = pick_device(source.device), load_config(*files)
        tokenizer = tokenizer or load_tokenizer(*files)
        dtype = pick_dtype(source.dtype, device, config.dtype)
        network = load_network(*files, auto_class, dtype=dtype).to(device)
    if tokenizer is None:
        raise InputError("A loaded model needs its tokenizer. Pass it as tokenizer=...")
    build: Any = pipeline
    return build(task, model=network, tokenizer=tokenizer, device=network.device, **how)


def facts_of(pipeline: Any, options: ModelOptions) -> dict[str, Any]:
    """The fields of the record's `ModelInfo`."""
    network, is_named = pipeline.model, isinstance(options.given, str)
    return {
        "name": name_of(network),
        "revision": pinned(name_of(network), options.source.revision) if is_named else None,
        "family": network.config.model_type,
        "parameters": network.num_parameters(),
        "dtype": dtype_name(network.dtype),
        "device": str(network.device),
    }

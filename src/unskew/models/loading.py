"""Loading a model by name, or adopting one that the caller has loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from unskew.errors import InputError
from unskew.models.classifiers import is_classifier, no_head, require_labels
from unskew.models.device_map import DeviceMap, MaxMemory, Placing
from unskew.models.families import Family, FamilyLike, find_family
from unskew.models.files import (
    AUTO_CLASSES,
    commit_of,
    load_config,
    load_network,
    load_tokenizer,
    locate_model,
)
from unskew.models.hardware import is_out_of_memory, pick_device, pick_dtype, too_large
from unskew.models.model import Model

ModelLike = str | os.PathLike[str] | PreTrainedModel


@dataclass(frozen=True)
class ModelSource:
    """A model as the caller gave it, with how to load it."""

    model: ModelLike
    tokenizer: PreTrainedTokenizerBase | None = None
    device: str | None = None
    dtype: str | None = None
    revision: str | None = None
    family: FamilyLike | None = None
    device_map: DeviceMap | None = None
    max_memory: MaxMemory | None = None
    trust_remote_code: bool = False

    def config(self) -> PreTrainedConfig:
        if isinstance(self.model, str | os.PathLike):
            return load_config(locate_model(self.model), self.revision, self.trust_remote_code)
        _require_transformers_model(self.model)
        return self.model.config

    def kind(self) -> str:
        """Masked or causal, found without loading any weights."""
        return find_family(self.config().model_type, self.family).kind

    def classifier_config(self) -> PreTrainedConfig | None:
        """None unless it is a sequence classifier."""
        config, is_loaded = self.config(), isinstance(self.model, PreTrainedModel)
        names = [type(self.model).__name__] if is_loaded else config.architectures
        return config if is_classifier(names) else None

    def open(self, classifiers: bool = False, weights: bool = True) -> Model:
        """A language model, or where `classifiers` are allowed, a sequence classifier.

        Without `weights` it can encode texts, and cannot run.
        """
        if not isinstance(self.model, str | os.PathLike):
            if self.device or self.dtype or self.revision or self.device_map or self.max_memory:
                raise InputError(
                    "device, dtype and revision apply to a model given by name, and so does a "
                    "device map. Leave them out, and move or cast the loaded model yourself."
                )
            return _adopt(self.model, self.tokenizer, self.family, classifiers)
        name, revision, trusted = locate_model(self.model), self.revision, self.trust_remote_code
        placing = Placing(self.device, self.device_map, self.max_memory)
        target, precision = pick_device(self.device), pick_dtype(self.dtype)
        config = self.config()
        _refuse_quantised(name, config)
        row = find_family(config.model_type, self.family)
        tokenizer = self.tokenizer or load_tokenizer(name, revision, trusted)
        classifies = _classifies(name, config.architectures or [], config, classifiers)
        kind = "classifier" if classifies else row.kind
        if not weights:
            with torch.device("meta"):
                network = AUTO_CLASSES[kind].from_config(config, trust_remote_code=trusted)
        else:
            network = load_network(
                name, revision, trusted, kind, dtype=precision, **placing.arguments
            )
            if placing.arguments:
                placing.keep_for(network)
            else:
                _move(network, target)
        return _assemble(network, tokenizer, row, name, commit_of(name, revision) or revision)


def open_model(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    classifiers: bool = False,
    **options: Any,
) -> Model:
    return ModelSource(model, tokenizer, **options).open(classifiers)


def _move(network: torch.nn.Module, device: torch.device) -> None:
    try:
        network.to(device)
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise too_large() from error
        raise


def _classifies(name: str, classes: Sequence[str], config: PreTrainedConfig, allowed: bool) -> bool:
    if not is_classifier(classes):
        return False
    if not allowed:
        raise no_head(name)
    require_labels(config)
    return True


def _require_transformers_model(network: object) -> None:
    if not isinstance(network, PreTrainedModel):
        raise InputError(
            f"A {type(network).__name__} is not a transformers model. Give a hub id, a folder or "
            "a loaded model (for a peft model, call merge_and_unload() first)."
        )


def _adopt(
    network: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase | None,
    family: FamilyLike | None,
    classifiers: bool,
) -> Model:
    _require_transformers_model(network)
    if tokenizer is None:
        raise InputError("A loaded model needs its tokenizer. Pass it as the second argument.")
    kind = type(network).__name__
    _refuse_quantised(kind, network.config)
    row = find_family(network.config.model_type, family)
    if (
        not _classifies(kind, [kind], network.config, classifiers)
        and network.get_output_embeddings() is None
    ):
        raise InputError(
            f"{kind} has no language-model head. Load it with {AUTO_CLASSES[row.kind].__name__}."
        )
    name = network.name_or_path or ""
    if name and Path(name).is_dir():
        name = str(Path(name).resolve())
    return _assemble(network, tokenizer, row, name, None)


def _assemble(
    network: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    row: Family,
    name: str,
    revision: str | None,
) -> Model:
    label = name or type(network).__name__
    if row.kind == "masked" and getattr(network.config, "is_decoder", False):
        raise InputError(
            f"{label} is an encoder set up as a decoder (is_decoder), which is not supported. "
            "Use the masked checkpoint."
        )
    if row.kind == "masked" and tokenizer.mask_token_id is None:
        raise InputError(f"The tokenizer has no mask token. Use the one that {label} came with.")
    return Model(network, tokenizer, row, name, revision)


def _refuse_quantised(name: str, config: PreTrainedConfig) -> None:
    if getattr(config, "quantization_config", None):
        raise InputError(
            f"{name} is quantised, and a small edit does not survive in quantised weights. Use its "
            "full-precision checkpoint, and quantise the exported model afterwards."
        )

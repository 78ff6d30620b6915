"""Loading a model by name, or adopting one that the caller has loaded."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from unskew.errors import InputError, first_line
from unskew.models.classifiers import is_classifier, no_head, require_labels
from unskew.models.families import Family, FamilyLike, find_family
from unskew.models.hardware import pick_device, pick_dtype
from unskew.models.language_model import LanguageModel

ModelLike = str | os.PathLike[str] | PreTrainedModel

AUTO_CLASSES: dict[str, Any] = {
    "masked": AutoModelForMaskedLM,
    "causal": AutoModelForCausalLM,
    "classifier": AutoModelForSequenceClassification,
}
_LOAD_ERRORS = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)


def open_model(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    classifiers: bool = False,
) -> LanguageModel:
    """A language model, or where `classifiers` are allowed, a sequence classifier."""
    if not isinstance(model, str | os.PathLike):
        if device or dtype or revision:
            raise InputError(
                "device, dtype and revision apply to a model given by name. Leave them out, and "
                "move or cast the loaded model yourself."
            )
        return _adopt(model, tokenizer, family, classifiers)
    name = _locate(model)
    target = pick_device(device)
    precision = pick_dtype(dtype)
    config = _load_config(name, revision)
    _refuse_quantised(name, config)
    row = find_family(config.model_type, family)
    tokenizer = tokenizer or _load_tokenizer(name, revision)
    kind = (
        "classifier"
        if _classifies(name, config.architectures or [], config, classifiers)
        else row.kind
    )
    network = _load_network(name, revision, kind, precision).to(target)
    return _assemble(network, tokenizer, row, name, _commit_of(name, revision) or revision)


def kind_of(model: ModelLike, revision: str | None, family: FamilyLike | None) -> str:
    """Masked or causal, found without loading any weights."""
    return find_family(config_of(model, revision).model_type, family).kind


def config_of(model: ModelLike, revision: str | None) -> PreTrainedConfig:
    if isinstance(model, str | os.PathLike):
        return _load_config(_locate(model), revision)
    _require_transformers_model(model)
    return model.config


def classifier_config(model: ModelLike, revision: str | None) -> PreTrainedConfig | None:
    """None unless it is a sequence classifier."""
    config = config_of(model, revision)
    names = [type(model).__name__] if isinstance(model, PreTrainedModel) else config.architectures
    return config if is_classifier(names) else None


def _classifies(name: str, classes: Sequence[str], config: PreTrainedConfig, allowed: bool) -> bool:
    if not is_classifier(classes):
        return False
    if not allowed:
        raise no_head(name)
    require_labels(config)
    return True


def _locate(model: str | os.PathLike[str]) -> str:
    name = os.fspath(model)
    path = Path(name).expanduser()
    if (path / "config.json").is_file():
        return str(path.resolve())
    if (path / "patch.json").is_file() or (path / "adapter_config.json").is_file():
        raise InputError(
            f"{name} holds a patch or a LoRA, not a model. Name the base model, and give a patch "
            "with --patch."
        )
    if path.exists():
        raise InputError(f"{name} is not a model folder. Give the folder that holds config.json.")
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or not name:
        raise InputError(f"The model folder {name!r} does not exist. Give a folder or a hub id.")
    return name


def _load_config(name: str, revision: str | None) -> PreTrainedConfig:
    try:
        config: PreTrainedConfig = AutoConfig.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
    except _LOAD_ERRORS as error:
        if Path(name).is_dir() or isinstance(error, ValueError):
            raise InputError(
                f"The configuration of {name} cannot be loaded ({first_line(error)}). unskew needs "
                "an architecture that the installed transformers knows."
            ) from error
        if isinstance(error.__cause__, GatedRepoError):
            raise InputError(
                f"The hub refuses access to {name}. Accept its licence there, then run "
                "`hf auth login`."
            ) from error
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f"The model {name!r}{at} was not found as a folder, in the cache or on the hub. Check "
            "its spelling and the network; for a private model run `hf auth login`."
        ) from error
    return config


def _load_tokenizer(name: str, revision: str | None) -> PreTrainedTokenizerBase:
    remedy = "Save the tokenizer beside the model with tokenizer.save_pretrained()."
    try:
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
    except (*_LOAD_ERRORS, TypeError) as error:
        raise InputError(
            f"The tokenizer of {name} cannot be loaded ({first_line(error)}). {remedy}"
        ) from error
    # With no files to read, transformers makes a tokenizer that has special tokens alone.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"{name} has no tokenizer files. {remedy}")
    return tokenizer


def _load_network(name: str, revision: str | None, kind: str, dtype: torch.dtype) -> Any:
    what = kind if kind == "classifier" else f"{kind} language model"
    try:
        network, report = AUTO_CLASSES[kind].from_pretrained(
            name,
            revision=revision,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except _LOAD_ERRORS as error:
        raise InputError(
            f"The weights of {name} cannot be loaded as a {what} "
            f"({first_line(error)}). unskew needs complete safetensors files: download them again, "
            "or write them with model.save_pretrained()."
        ) from error
    if report["missing_keys"]:
        raise InputError(
            f"{name} has no weights for {min(report['missing_keys'])}, so its scores would be "
            f"random. Use a checkpoint with its language-model head, not a bare encoder."
        )
    return network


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
) -> LanguageModel:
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
) -> LanguageModel:
    label = name or type(network).__name__
    if row.kind == "masked" and getattr(network.config, "is_decoder", False):
        raise InputError(
            f"{label} is an encoder set up as a decoder (is_decoder), which is not supported. "
            "Use the masked checkpoint."
        )
    if row.kind == "masked" and tokenizer.mask_token_id is None:
        raise InputError(f"The tokenizer has no mask token. Use the one that {label} came with.")
    return LanguageModel(network, tokenizer, row, name, revision)


def _refuse_quantised(name: str, config: PreTrainedConfig) -> None:
    if getattr(config, "quantization_config", None):
        raise InputError(
            f"{name} is quantised, and a small edit does not survive in quantised weights. Use its "
            "full-precision checkpoint, and quantise the exported model afterwards."
        )


def folder_of(name: str, revision: str | None) -> Path | None:
    """Where the files of a model that has been loaded lie."""
    if Path(name).is_dir():
        return Path(name)
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _commit_of(name: str, revision: str | None) -> str | None:
    # The hub's cache names each snapshot after its commit.
    folder = None if Path(name).is_dir() else folder_of(name, revision)
    return folder.name if folder else None

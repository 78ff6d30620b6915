"""Reads a model's files, from a folder or the hub. Weights are read from safetensors alone."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedTokenizerBase,
)

from unskew.errors import InputError, first_line
from unskew.models.hardware import is_out_of_memory, too_large

_LOAD_ERRORS = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)


def locate_model(model: str | os.PathLike[str]) -> str:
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


def load_config(name: str, revision: str | None, trusted: bool) -> PreTrainedConfig:
    try:
        config: PreTrainedConfig = AutoConfig.from_pretrained(
            _whence(name, revision), revision=revision, trust_remote_code=trusted
        )
    except _LOAD_ERRORS as error:
        _explain_remote_code(name, error)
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


def load_tokenizer(name: str, revision: str | None, trusted: bool) -> PreTrainedTokenizerBase:
    remedy = "Save the tokenizer beside the model with tokenizer.save_pretrained()."
    try:
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            _whence(name, revision), revision=revision, trust_remote_code=trusted
        )
    except (*_LOAD_ERRORS, TypeError) as error:
        _explain_remote_code(name, error)
        raise InputError(
            f"The tokenizer of {name} cannot be loaded ({first_line(error)}). {remedy}"
        ) from error
    # With no files to read, transformers makes a tokenizer that has special tokens alone.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        raise InputError(f"{name} has no tokenizer files. {remedy}")
    return tokenizer


def load_network(
    name: str, revision: str | None, trusted: bool, auto_class: Any, **options: Any
) -> Any:
    try:
        network, report = auto_class.from_pretrained(
            _whence(name, revision),
            revision=revision,
            use_safetensors=True,
            use_kernels=False,  # The hub's are code from elsewhere, and many have no backward pass.
            trust_remote_code=trusted,
            output_loading_info=True,
            **options,
        )
    except (*_LOAD_ERRORS, MemoryError) as error:
        _explain_remote_code(name, error)
        if is_out_of_memory(error):
            raise too_large() from error
        if "offload the whole model" in str(error):
            raise InputError("No layer fits in --max-memory. Allow more.") from error
        raise InputError(
            f"The weights of {name} cannot be loaded by {auto_class.__name__} "
            f"({first_line(error)}). unskew needs complete safetensors files: download them again, "
            "or write them with model.save_pretrained()."
        ) from error
    if report["missing_keys"]:
        raise InputError(
            f"{name} has no weights for {min(report['missing_keys'])}, so its scores would be "
            f"random. Use a checkpoint with its language-model head, not a bare encoder."
        )
    network.name_or_path = name
    return network


def _whence(name: str, revision: str | None) -> str:
    """The cached folder, if the hub is out of reach."""
    cached = None if Path(name).is_dir() else folder_of(name, revision)
    return str(cached) if cached and not _hub_answers(name) else name


@cache
def _hub_answers(name: str) -> bool:
    """Asked once, as the hub's client would retry each file for minutes before using the cache."""
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=5)
    except HfHubHTTPError:
        return True
    except Exception:  # Which one depends on the client's HTTP library.
        return False
    return True


def _explain_remote_code(name: str, error: BaseException) -> None:
    if "trust_remote_code" in str(error):
        raise InputError(
            f"{name} needs code of its own, which was not run. Read that code, and if you trust it "
            "add --trust-remote-code."
        ) from error


def folder_of(name: str, revision: str | None) -> Path | None:
    """Where the files of a model that has been loaded lie."""
    if Path(name).is_dir():
        return Path(name)
    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:  # No hub id is spelled so.
        return None
    return Path(config).parent if isinstance(config, str) else None


def commit_of(name: str, revision: str | None) -> str | None:
    # The hub's cache names each snapshot after its commit.
    folder = None if Path(name).is_dir() else folder_of(name, revision)
    return folder.name if folder else None

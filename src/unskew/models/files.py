"""Reads a model's files, from a folder or the hub. Weights are read from safetensors alone."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedTokenizerBase
from transformers.utils.import_utils import is_protobuf_available, is_sentencepiece_available

from unskew.errors import InputError, first_line
from unskew.models.hardware import is_out_of_memory, too_large
from unskew.models.merging import has_adapter

_LOAD_ERRORS = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)
ADAPTER = "adapter_config.json"
SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
PICKLED = ("pytorch_model.bin", "pytorch_model.bin.index.json")


def locate_model(model: str | os.PathLike[str]) -> str:
    name = os.fspath(model)
    path = Path(name).expanduser()
    if (path / "config.json").is_file() or (path / ADAPTER).is_file():
        return str(path.resolve())
    if (path / "patch.json").is_file():
        raise InputError(
            f"{name} holds a patch, not a model. Name the base model, and give the patch with "
            "--patch."
        )
    if path.exists():
        raise InputError(f"{name} is not a model folder. Give the folder that holds config.json.")
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or not name:
        raise InputError(f"The model folder {name!r} does not exist. Give a folder or a hub id.")
    return name


def ask_the_hub_afresh() -> None:
    """Forget the hub's earlier answers. This is called whenever a model is opened."""
    _hub_status.cache_clear()


def load_config(name: str, revision: str | None, trusted: bool) -> PreTrainedConfig:
    source = load_source(name, revision)
    try:
        config: PreTrainedConfig = AutoConfig.from_pretrained(
            source, revision=revision, trust_remote_code=trusted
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
        if _is_busy(status := _hub_status(name, revision)):
            raise InputError(
                f"{name} is not in the cache, and the hub is busy (HTTP {status}). Try again "
                "later, or give a folder."
            ) from error
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f"The model {name!r}{at} was not found as a folder, in the cache or on the hub. Check "
            "its spelling and the network; for a private model run `hf auth login`."
        ) from error
    if not Path(source).is_dir() and not _hub_answers(name, revision):
        _hub_status.cache_clear()  # It has come back, and the other files are still to fetch.
    return config


def load_tokenizer(name: str, revision: str | None, trusted: bool) -> PreTrainedTokenizerBase:
    remedy = "Save the tokenizer beside the model with tokenizer.save_pretrained()."
    try:
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            _tokenizer_source(name, revision), revision=revision, trust_remote_code=trusted
        )
    except (*_LOAD_ERRORS, TypeError, ImportError) as error:
        _explain_remote_code(name, error)
        _explain_sentencepiece(name, revision)
        if isinstance(error, ImportError) or "pip install" in str(error):
            remedy = "Install the package that it needs."
        _explain_partial_cache(name, revision, "tokenizer")
        cause = first_line(error)
        raise InputError(f"The tokenizer of {name} cannot be loaded ({cause}). {remedy}") from error
    # With no files to read, transformers makes a tokenizer that has special tokens alone.
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)) + 1:
        _explain_sentencepiece(name, revision)
        _explain_partial_cache(name, revision, "tokenizer")
        raise InputError(f"{name} has no tokenizer files. {remedy}")
    return tokenizer


def load_network(
    name: str,
    revision: str | None,
    trusted: bool,
    auto_class: Any,
    supplied: Collection[str] = (),
    **options: Any,
) -> Any:
    """Load the weights. Those named in `supplied` may be missing, or have another size."""
    try:
        network, report = auto_class.from_pretrained(
            load_source(name, revision),
            revision=pinned(name, revision),
            use_safetensors=True,
            ignore_mismatched_sizes=bool(supplied),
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
        if "Unrecognized configuration class" in str(error):
            raise InputError(
                f"transformers has no {auto_class.__name__} for the architecture of {name}. "
                "Correct `kind` in its [family] description, or use a masked or causal language "
                "model or a sequence classifier."
            ) from error
        _explain_partial_cache(name, revision, "weights")
        raise InputError(
            f"The weights of {name} cannot be loaded by {auto_class.__name__} "
            f"({first_line(error)}). unskew needs complete safetensors files: download them again, "
            "or write them with model.save_pretrained()."
        ) from error
    if has_adapter(network):
        raise InputError(
            f"{name} holds a PEFT adapter, of which the hub failed to tell in time. Try again."
        )
    absent = {*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])}
    # An embedder is loaded as a bare model, whose pooler it does not use.
    if missing := [key for key in absent - set(supplied) if not key.startswith("pooler.")]:
        raise InputError(
            f"{name} has no weights for {min(missing)}, so its scores would be "
            f"random. Use a checkpoint that was saved whole, as a {type(network).__name__} with "
            "its head."
        )
    network.name_or_path = name
    return network


def holds(name: str, revision: str | None, file: str) -> bool:
    if Path(name).is_dir():
        return (Path(name) / file).is_file()
    if _hub_answers(name, revision):
        return _hub_status(name, revision, file) == HTTPStatus.OK
    return _cached(name, revision, file) is not None


def holds_weights(name: str, revision: str | None) -> bool:
    return any(holds(name, revision, file) for file in (*SAFETENSORS, *PICKLED))


def has_only_pickles(name: str, revision: str | None) -> bool:
    """Whether the hub confirms that a model has pickled weights, and no safetensors."""
    if Path(name).is_dir() or any(_cached(name, revision, file) for file in SAFETENSORS):
        return False
    return (
        _hub_answers(name, revision)
        and all(_hub_status(name, revision, file) == HTTPStatus.NOT_FOUND for file in SAFETENSORS)
        and any(holds(name, revision, file) for file in PICKLED)
    )


def fetch(name: str, revision: str | None, file: str) -> Path:
    """Return the path of one of the model's files, downloading it if need be."""
    path = Path(load_source(name, revision), file)
    return path if path.is_file() else Path(hub.hf_hub_download(name, file, revision=revision))


def load_source(name: str, revision: str | None) -> str:
    """Return what to load from: the name, or the cached folder if the hub does not answer."""
    cached = None if Path(name).is_dir() else folder_of(name, revision)
    return str(cached) if cached and not _hub_answers(name, revision) else name


def _tokenizer_source(name: str, revision: str | None) -> str:
    """The same for a tokenizer, whose files are listed through an API with its own limits."""
    source, folder = load_source(name, revision), folder_of(name, revision)
    # Weights are fetched last, so a folder that has them has all of the tokenizer.
    files = ("*.safetensors", "tokenizer*")
    if Path(source).is_dir() or not folder or not all(any(folder.glob(each)) for each in files):
        return source
    status = _status(lambda: hub.model_info(name, revision=revision, timeout=5))
    return str(folder) if status is None or _is_busy(status) else source


def _hub_answers(name: str, revision: str | None) -> bool:
    status = _hub_status(name, revision)
    return status is not None and not _is_busy(status)


def _is_busy(status: int | None) -> bool:
    is_limited = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return is_limited or (status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


@cache
def _hub_status(name: str, revision: str | None, file: str = "config.json") -> int | None:
    """Ask only once. The hub's client would retry every file for minutes before using the cache."""
    return _status(
        lambda: hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=revision), timeout=5)
    )


def _status(ask: Callable[[], object]) -> int | None:
    """Return the HTTP status of a request, or None if there is no answer."""
    try:
        ask()
    except HfHubHTTPError as error:
        return int(error.response.status_code)
    except Exception:  # The class depends on the client's HTTP library.
        return None
    return HTTPStatus.OK


def _explain_partial_cache(name: str, revision: str | None, part: str) -> None:
    if load_source(name, revision) != name:
        raise InputError(
            f"The cache has no usable {part} for {name}, and the hub is busy or out of reach. Try "
            "again when it answers, or give a folder."
        )


def _explain_sentencepiece(name: str, revision: str | None) -> None:
    """Without sentencepiece, transformers mistakes the file for tiktoken's and asks for that."""
    folder = folder_of(name, revision)
    if not folder or (folder / "tokenizer.json").is_file():
        return
    for file in folder.glob("*.model"):
        with suppress(OSError), file.open("rb") as opened:
            is_tiktoken = re.match(rb"[\w+/=]+ \d+\s", opened.read(100))
            if not is_tiktoken and not (is_sentencepiece_available() and is_protobuf_available()):
                raise InputError(
                    f"The tokenizer of {name} is only a SentencePiece file, {file.name}. To read "
                    "it, run `pip install sentencepiece protobuf`."
                )


def _explain_remote_code(name: str, error: BaseException) -> None:
    if "trust_remote_code" in str(error):
        raise InputError(
            f"{name} needs code of its own, which was not run. Read that code, and if you trust it "
            "add --trust-remote-code."
        ) from error


def folder_of(name: str, revision: str | None) -> Path | None:
    """Return the folder of a local model, or the cached folder of a hub model."""
    if Path(name).is_dir():
        return Path(name)
    config = _cached(name, revision, "config.json") or _cached(name, revision, ADAPTER)
    return config.parent if config else None


def _cached(name: str, revision: str | None, file: str) -> Path | None:
    try:
        found = hub.try_to_load_from_cache(name, file, revision=revision)
    except ValueError:  # No hub id is spelled so.
        return None
    return Path(found) if isinstance(found, str) else None


def pinned(name: str, revision: str | None) -> str | None:
    """Return the cached commit if there is one. With it, transformers starts no conversion."""
    # The hub's cache names each snapshot after its commit.
    folder = None if Path(name).is_dir() else folder_of(name, revision)
    return folder.name if folder else revision

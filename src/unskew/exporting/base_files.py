"""Copies the base model's files into an export.

A model's folder often holds training data and predictions too, so only the files that are named
here are copied.
"""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from huggingface_hub import metadata_load, snapshot_download
from transformers import PreTrainedTokenizerBase
from transformers.dynamic_module_utils import get_relative_import_files

from unskew.models.files import folder_of, load_source
from unskew.models.search import MODULES, module_folders

# LICENSE.txt, LICENSE-APACHE and MODEL_LICENSE match, and license_plates.txt does not.
_LEGAL = re.compile(
    r"((?i:licen[cs]e|notice|copying)|([A-Z]+[-_])*(LICEN[CS]E|USE_POLICY)([-_][A-Z\d.]+)*)"
    r"(?i:\.(txt|md|rst|pdf))?"
)
_LEGAL_ON_THE_HUB = ("*[Ll][Ii][Cc][Ee][Nn]*", "[Nn][Oo][Tt][Ii]*", "COPYING*", "*USE_POLICY*")
_SETTINGS = (
    *("config.json", "generation_config.json", "tokenizer_config.json"),
    *("preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"),
    *("config_sentence_transformers.json", "sentence_*_config.json"),
)
VOCABULARY_FILES = (
    *("vocab.json", "vocab.txt", "merges.txt", "tiktoken.model", "tokenizer.model"),
    *("spiece.model", "spm.model", "sentencepiece.bpe.model", "tekken.json"),
)
# Weights in other formats must stay behind: they would load without the patch.
_MODEL_FILES = (
    *_SETTINGS,
    *VOCABULARY_FILES,
    *("tokenizer.json", "special_tokens_map.json", "added_tokens.json", MODULES),
    *("chat_template.jinja", "chat_template.json", "additional_chat_templates/*.jinja"),
)
_MODULE_FILES = ("config.json", "model.safetensors")
# Libraries and training scripts note in a model's settings where files were read from.
_PATH_KEY = re.compile(r".*_(path|file|dir)")
_PATH = re.compile(r"(~?/|[A-Za-z]:\\)[\w.-]+[/\\].+")
_CARD = "README.md"
_LICENCE_KEYS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class BaseFiles:
    folder: Path | None
    is_complete: bool
    """False if the hub could not be asked, so that the cache may lack some of the files."""

    @classmethod
    def of(cls, name: str, revision: str | None, with_model_files: bool) -> Self:
        """Find the files, and fetch those that loading the model did not, such as the licence."""
        # A name that the cache does not know may be a stranger's on the hub.
        folder = folder_of(name, revision) if name else None
        if folder is None or folder == Path(name):
            return cls(folder, True)
        wanted = [_CARD, *_LEGAL_ON_THE_HUB, *(_MODEL_FILES if with_model_files else ())]
        if load_source(name, revision) == name:
            with suppress(Exception):  # The class depends on the client's HTTP library.
                patterns: dict[str, Any] = {"allow_patterns": wanted, "ignore_patterns": "*/*"}
                found = snapshot_download(name, revision=revision, **patterns)
                return cls(Path(found), True)
        return cls(folder, False)

    def copy_licence(self, to: Path) -> list[str]:
        """Copy the licence files, and return their names."""
        found = sorted(self.folder.iterdir()) if self.folder else []
        files = [each for each in found if _LEGAL.fullmatch(each.name) and each.is_file()]
        for file in files:
            shutil.copyfile(file, to / file.name)
        return [file.name for file in files]

    @property
    def licence(self) -> dict[str, str]:
        """The licence that the base's model card states, under the keys that the hub uses."""
        stated = None
        with suppress(Exception):  # A card is optional, and may hold anything.
            stated = metadata_load(self.folder / _CARD) if self.folder else None
        found = {key: (stated or {}).get(key) for key in _LICENCE_KEYS}
        return {key: value for key, value in found.items() if value}


def copy_model_files(
    source: Path, to: Path, tokenizer: PreTrainedTokenizerBase, with_code: bool
) -> None:
    """Copy the files that a model needs beside its weights, and remove local paths from them."""
    patterns = [*_MODEL_FILES, *tokenizer.vocab_files_names.values()]
    files = {file for pattern in patterns for file in source.glob(pattern)}
    files |= {folder / name for folder in module_folders(source) for name in _MODULE_FILES}
    settings = {file for pattern in _SETTINGS for file in source.glob(pattern)}
    files |= {code for file in settings if with_code for code in _code_named_in(file)}
    for file in filter(Path.is_file, files):
        copy = to / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
        if file in settings:
            remove_paths(copy)


def remove_paths(file: Path) -> None:
    if (public := _without_paths(settings := read_settings(file))) != settings:
        write_json(file, public)


def update_json(file: Path, fields: dict[str, Any]) -> None:
    write_json(file, read_settings(file) | fields)


def write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_settings(file: Path) -> dict[str, Any]:
    """Return no settings for a missing or damaged file, since the model loaded without it."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_paths(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if not (isinstance(value, str) and (_PATH_KEY.fullmatch(key) or _PATH.fullmatch(value)))
    }


def _code_named_in(settings: Path) -> Iterator[Path]:
    """Yield the modules of a model's custom code, but not the training scripts beside them."""
    named = json.dumps(read_settings(settings).get("auto_map"))
    if (listed := settings.with_name(MODULES)).is_file():
        named += listed.read_text(encoding="utf-8")
    for name in re.findall(r'"(\w+)\.\w+"', named):
        if (module := settings.with_name(f"{name}.py")).is_file():
            yield module
            yield from map(Path, get_relative_import_files(module))

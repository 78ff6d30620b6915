"""Adds the older names of a search model's settings, which text-embeddings-inference needs.

sentence-transformers no longer writes these names, but it still reads them.
"""

import json
from pathlib import Path

from unskew.exporting.base_files import read_settings, update_json, write_json
from unskew.models.search import MODULES

_KNOWN_MODULES = ("Transformer", "Pooling", "Dense", "Normalize")
_POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "mean": "pooling_mode_mean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def add_older_names(folder: Path, max_seq_length: int) -> None:
    if (file := folder / "sentence_bert_config.json").is_file():
        write_json(file, {"max_seq_length": max_seq_length} | read_settings(file))
    if not (folder / MODULES).is_file():
        return
    modules = json.loads((folder / MODULES).read_bytes())
    for module in modules:
        package, _, name = module["type"].rpartition(".")
        if package.startswith("sentence_transformers.") and name in _KNOWN_MODULES:
            module["type"] = f"sentence_transformers.models.{name}"
        file = folder / module["path"] / "config.json"
        if name == "Pooling" and (mode := read_settings(file).get("pooling_mode")):
            update_json(file, {key: mode == each for each, key in _POOLING_KEYS.items()})
    write_json(folder / MODULES, modules)

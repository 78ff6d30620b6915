"""The older names of a search model's settings, which text-embeddings-inference needs.

sentence-transformers no longer writes them, and still reads them.
"""

import json
from pathlib import Path

from unskew.exporting.base_files import write_json
from unskew.models.search import MODULES

_KNOWN_MODULES = ("Transformer", "Pooling", "Dense", "Normalize")
_POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "mean": "pooling_mode_mean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def add_older_names(folder: Path, longest: int) -> None:
    """`longest` is the number of tokens to which the model cuts a text."""
    if (file := folder / "sentence_bert_config.json").is_file():
        write_json(file, {"max_seq_length": longest} | json.loads(file.read_bytes()))
    if not (folder / MODULES).is_file():
        return
    modules = json.loads((folder / MODULES).read_bytes())
    for module in modules:
        package, _, name = module["type"].rpartition(".")
        if package.startswith("sentence_transformers.") and name in _KNOWN_MODULES:
            module["type"] = f"sentence_transformers.models.{name}"
        if name == "Pooling" and (file := folder / module["path"] / "config.json").is_file():
            settings = json.loads(file.read_bytes())
            if mode := settings.get("pooling_mode"):
                write_json(file, settings | {key: mode == n for n, key in _POOLING_KEYS.items()})
    write_json(folder / MODULES, modules)

"""A stock checkpoint with the edits folded in.

It is made from the base's own files, not from a loaded model, so that tensors which the loading
class ignores (a pooler, a second head) survive too.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file

from unskew.errors import InputError
from unskew.models.language_model import LanguageModel
from unskew.patch.edits import Edits

_WEIGHTS, _INDEX, _CONFIG = "model.safetensors", "model.safetensors.index.json", "config.json"
_RENAMED = {"Norm.gamma": "Norm.weight", "Norm.beta": "Norm.bias", "embed_out.": "lm_head."}
# Weights in other formats must stay behind: they would load without the patch.
_COMPANIONS = (
    "*.json",
    "*.txt",
    "*.model",
    "*.jinja",
    "*.tiktoken",
    "LICEN[CS]E*",
    "NOTICE*",
    "additional_chat_templates/*.jinja",
)


def write_checkpoint(model: LanguageModel, edits: Edits, source: Path, folder: Path) -> None:
    """In float32, where a small edit cannot round away. One shard is in memory at a time."""
    for file in _companions(source):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
    config = json.loads((source / _CONFIG).read_bytes())
    config |= {key: "float32" for key in ("dtype", "torch_dtype") if key in config}
    _write_json(folder / _CONFIG, config)

    index = None if (source / _WEIGHTS).is_file() else json.loads((source / _INDEX).read_bytes())
    shards = sorted(set(index["weight_map"].values())) if index else [_WEIGHTS]
    if any(Path(shard).name != shard for shard in shards):
        raise InputError(f"{source / _INDEX} names files in other folders. Save the model again.")
    rewrites = {rewrite.weight: rewrite for rewrite in edits.rewrites(model.network)}
    # Tied weights have several names, and a file may hold any or all of them.
    named = model.network.named_parameters(remove_duplicate=False)
    by_name = {_plain(model, name): rewrites[w] for name, w in named if w in rewrites}
    waiting, size = set(rewrites.values()), 0
    for shard in shards:
        with safe_open(source / shard, "pt") as stored:
            metadata, keys = stored.metadata(), stored.keys()
            tensors = {key: stored.get_tensor(key) for key in keys}
        for key, tensor in tensors.items():
            if rewrite := by_name.get(_plain(model, key)):
                tensors[key] = rewrite.folded(tensor).contiguous()
                waiting.discard(rewrite)
            elif tensor.is_floating_point():
                tensors[key] = tensor.float()
            size += tensors[key].nbytes
        save_file(tensors, folder / shard, metadata)
        shutil.copymode(folder / _CONFIG, folder / shard)
    if waiting:
        missing = min(rewrite.edits[0].path for rewrite in waiting)
        raise InputError(
            f"The files of {model.name} store {missing} under another name. Load the model, "
            "save it with save_pretrained(), and give that folder as --base."
        )
    if index:
        index.setdefault("metadata", {})["total_size"] = size
        _write_json(folder / _INDEX, index)


def _plain(model: LanguageModel, name: str) -> str:
    """The same for a weight's name in the model and in the files of any age."""
    for older, newer in _RENAMED.items():
        name = name.replace(older, newer)
    return name.removeprefix(f"{model.network.base_model_prefix}.")


def _companions(source: Path) -> Iterator[Path]:
    for pattern in _COMPANIONS:
        for file in source.glob(pattern):
            if file.is_file() and not file.name.endswith(".index.json"):
                yield file


def _write_json(file: Path, content: object) -> None:
    file.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

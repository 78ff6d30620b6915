"""A stock checkpoint with the edits folded in.

It is made from the base's own files, not from a loaded model, so that tensors which the loading
class ignores (a pooler, a second head) survive too.
"""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from unskew.errors import InputError
from unskew.exporting.base_files import copy_model_files, write_json
from unskew.exporting.rounding import Rounding
from unskew.exporting.shards import INDEX, WEIGHTS, plan_shards, read_shard
from unskew.models.hardware import dtype_name
from unskew.models.model import Model
from unskew.models.weights import name_in_files
from unskew.patch.edits import Edits
from unskew.patch.merge import Merge

_CONFIG = "config.json"
_RENAMED = {"Norm.gamma": "Norm.weight", "Norm.beta": "Norm.bias", "embed_out.": "lm_head."}


class Checkpoint:
    """It needs only the model's structure, so the weights can be freed before it is written."""

    def __init__(self, model: Model, edits: Edits, source: Path) -> None:
        self.model, self.source = model, source
        rewrites = {rewrite.weight: rewrite for rewrite in edits.rewrites(model.network)}
        # Tied weights have several names, and a file may hold any or all of them.
        named = model.network.named_parameters(remove_duplicate=False)
        self.rewrites = {
            _common_name(model, each): rewrites[weight]
            for name, weight in named
            if weight in rewrites
            for each in (name, name_in_files(model.network, name))
        }

    def write(
        self, folder: Path, dtype: torch.dtype, shard_size: int, with_code: bool = False
    ) -> Rounding:
        """One shard is in memory at a time. Each edit is folded in float32, and then rounded."""
        copy_model_files(self.source, folder, self.model.tokenizer, with_code)
        config = json.loads((folder / _CONFIG).read_bytes())
        for part in (config, *(each for each in config.values() if isinstance(each, dict))):
            part |= dict.fromkeys(part.keys() & {"dtype", "torch_dtype"}, dtype_name(dtype))
        write_json(folder / _CONFIG, config)

        shards = plan_shards(self.source, dtype.itemsize, shard_size)
        waiting, rounding, size = set(self.rewrites.values()), Rounding(), 0
        for shard, keys in shards.items():
            tensors = read_shard(self.source, keys)
            for key, tensor in tensors.items():
                if rewrite := self.rewrites.get(_common_name(self.model, key)):
                    folded = rewrite.folded(tensor)
                    # Merged tokens stay equal, and their large change would hide the rest's loss.
                    if rewrite in waiting and not isinstance(rewrite.edits[0], Merge):
                        rounding.add(tensor, folded)
                    waiting.discard(rewrite)
                    tensors[key] = folded.to(dtype).contiguous()
                elif tensor.is_floating_point():
                    tensors[key] = tensor.to(dtype)
                size += tensors[key].nbytes
            save_file(tensors, folder / shard, {"format": "pt"})
            shutil.copymode(folder / _CONFIG, folder / shard)
            tensors.clear()
        if waiting:
            missing = min(rewrite.edits[0].path for rewrite in waiting)
            raise InputError(
                f"The files of {self.model.name} store {missing} under another name. Load the "
                "model, save it with save_pretrained(), and give that folder as --base."
            )
        if list(shards) != [WEIGHTS]:
            homes = {key: shard for shard, keys in shards.items() for key in keys}
            write_json(folder / INDEX, {"metadata": {"total_size": size}, "weight_map": homes})
        return rounding


def _common_name(model: Model, name: str) -> str:
    """Return a name that is equal for a weight in the model and in old or new files."""
    for older, newer in _RENAMED.items():
        name = name.replace(older, newer)
    return name.removeprefix(f"{model.network.base_model_prefix}.")

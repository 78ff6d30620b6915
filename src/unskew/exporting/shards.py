"""Which tensors of a checkpoint go into which file."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from huggingface_hub import split_state_dict_into_shards_factory
from safetensors import safe_open
from torch import Tensor

from unskew.errors import InputError

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"

Shard = dict[str, str]
"""Maps a tensor's name to the base's file that holds the tensor."""


def plan_shards(source: Path, bytes_each: int, largest: int) -> dict[str, Shard]:
    """Keep the base's division into files, unless a file would grow past `largest` bytes."""
    files = [WEIGHTS]
    if not (source / WEIGHTS).is_file():
        files = sorted(set(json.loads((source / INDEX).read_bytes())["weight_map"].values()))
    if any(Path(file).name != file for file in files):
        raise InputError(f"{source / INDEX} names files in other folders. Save the model again.")
    sizes: dict[str, dict[str, int]] = {}
    for file in files:
        with safe_open(source / file, "pt") as stored:
            keys = stored.keys()
            sizes[file] = {k: bytes_each * math.prod(stored.get_slice(k).get_shape()) for k in keys}
    if all(sum(each.values()) <= largest for each in sizes.values()):
        return {file: dict.fromkeys(each, file) for file, each in sizes.items()}
    homes = {key: file for file, each in sizes.items() for key in each}
    split = split_state_dict_into_shards_factory(
        {key: sizes[file][key] for key, file in homes.items()},
        get_storage_size=int,
        filename_pattern="model{suffix}.safetensors",
        max_shard_size=largest,
    )
    return {name: {k: homes[k] for k in keys} for name, keys in split.filename_to_tensors.items()}


def read_shard(source: Path, shard: Mapping[str, str]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for file in dict.fromkeys(shard.values()):
        with safe_open(source / file, "pt") as stored:
            tensors |= {key: stored.get_tensor(key) for key in shard if shard[key] == file}
    return tensors

"""The patch format: patch.json describes the edits, patch.safetensors holds their numbers."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save

from unskew.errors import InputError
from unskew.patch.base import Base
from unskew.patch.edits import Edits, LowRank
from unskew.record import damaged, read_versioned

PATCH_FORMAT = 1
MANIFEST_FILE, TENSOR_FILE = "patch.json", "patch.safetensors"


class Origin(BaseModel):
    model_config = ConfigDict(frozen=True)

    method: str
    settings: dict[str, Any] = {}
    seed: int = 0
    scale: float = 1.0
    """How far it has been scaled since it was measured."""
    within_budget: bool | None = None
    seen: list[str] = []
    """Short hashes of the users' or public sentences that it was fitted or chosen on."""


class _Edit(BaseModel):
    type: Literal["low_rank"]
    path: str


class _Manifest(BaseModel):
    format: int
    base: Base
    edits: list[_Edit]
    origins: list[Origin]
    tensors_sha256: str


def tensor_bytes(edits: Edits) -> bytes:
    return save(
        {
            # Cloned, because safetensors refuses the shared memory of a patch stacked on itself.
            f"{index}.{name}": factor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for index, edit in enumerate(edits.items)
            for name, factor in (("up", edit.up), ("down", edit.down))
        }
    )


def write_patch(folder: Path, edits: Edits, base: Base, origins: tuple[Origin, ...]) -> None:
    tensors = tensor_bytes(edits)
    manifest = _Manifest(
        format=PATCH_FORMAT,
        base=base,
        edits=[_Edit(type="low_rank", path=edit.path) for edit in edits.items],
        origins=list(origins),
        tensors_sha256=hashlib.sha256(tensors).hexdigest(),
    )
    (folder / TENSOR_FILE).write_bytes(tensors)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_patch(folder: Path) -> tuple[Edits, Base, tuple[Origin, ...]]:
    if folder.name in (MANIFEST_FILE, TENSOR_FILE):
        folder = folder.parent
    if not (folder / MANIFEST_FILE).is_file():
        raise InputError(f"{folder} has no {MANIFEST_FILE}. Give the --out folder of a repair.")
    try:
        manifest = _Manifest.model_validate(read_versioned(folder / MANIFEST_FILE, PATCH_FORMAT))
    except ValidationError as error:
        raise damaged(folder / MANIFEST_FILE, error) from error
    file = folder / TENSOR_FILE
    try:
        content = file.read_bytes()
        if hashlib.sha256(content).hexdigest() != manifest.tensors_sha256:
            raise damaged(file, f"its SHA-256 is not the one in {MANIFEST_FILE}")
        tensors = load(content)
        edits = tuple(
            LowRank(edit.path, tensors.pop(f"{index}.up"), tensors.pop(f"{index}.down"))
            for index, edit in enumerate(manifest.edits)
        )
    except (OSError, KeyError, SafetensorError) as error:
        raise damaged(file, error) from error
    if tensors or not edits or not all(map(_is_sound, edits)):
        raise damaged(file, f"its tensors do not fit the edits in {MANIFEST_FILE}")
    return Edits(edits), manifest.base, tuple(manifest.origins)


def _is_sound(edit: LowRank) -> bool:
    factors = (edit.up, edit.down)
    finite = all(f.ndim == 2 and f.dtype == torch.float32 and f.isfinite().all() for f in factors)
    return finite and edit.up.shape[1] == edit.rank

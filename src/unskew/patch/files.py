"""The patch format: patch.json has the edits and rules, and patch.safetensors their numbers."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save

from unskew.errors import InputError
from unskew.folders import hub_id, model_name
from unskew.models.tokenizer_rules import rewritten
from unskew.patch.adapter import Adapter
from unskew.patch.base import Base
from unskew.patch.delta import Delta
from unskew.patch.edit import Edit
from unskew.patch.edits import Edits, TokenizerRule
from unskew.patch.linear import LowRank, Multiply, Overwrite, Project
from unskew.patch.merge import Merge
from unskew.versioned import damaged, read_versioned

PATCH_FORMAT = 4
MANIFEST_FILE, TENSOR_FILE = "patch.json", "patch.safetensors"
_KINDS: tuple[type[Edit], ...] = LowRank, Multiply, Project, Overwrite, Delta, Merge, Adapter
_READERS = {kind.type: TypeAdapter(kind) for kind in _KINDS}


class Origin(BaseModel):
    """How a patch was made."""

    model_config = ConfigDict(frozen=True)

    method: str
    settings: dict[str, Any] = {}
    seed: int = 0
    scale: float = 1.0
    """The factor by which the patch has been scaled since it was measured."""
    within_budget: bool | None = None
    passed_gate: bool | None = None
    """None if the repair had no gate."""
    seen: list[str] = []
    """Short hashes of the sentences on which the patch was trained or selected."""
    made_for: str | None = None
    """The original base, if the patch has been transferred to a fine-tuned copy of it."""


class _Manifest(BaseModel):
    format: int
    base: Base
    edits: list[dict[str, Any]]
    rules: list[TokenizerRule] = []
    """New in format 4."""
    origins: list[Origin]
    tensors_sha256: str
    sha256: str | None = None
    """The hash of all other fields. Format 1 may lack it."""


def edits_sha256(edits: Edits) -> str:
    """Return the hash that identifies a patch in records: of its tensors, and then of its rules."""
    rules = json.dumps(list(map(asdict, edits.rules))) if edits.rules else ""
    return hashlib.sha256(_tensor_bytes(edits) + rules.encode()).hexdigest()


def _tensor_bytes(edits: Edits) -> bytes:
    tensors = {
        # Cloned, because safetensors refuses the shared memory of a patch stacked on itself.
        f"{index}.{name}": factor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for index, edit in enumerate(edits.items)
        for name, factor in edit.tensors.items()
    }
    return save(tensors)


def write_patch(folder: Path, edits: Edits, base: Base, origins: tuple[Origin, ...]) -> None:
    """A patch is made to be shared, so it names a base only by its id on the hub."""
    tensors = _tensor_bytes(edits)
    if not hub_id(base.name):
        base = base.model_copy(update={"name": "", "revision": None})
    manifest = _Manifest(
        format=PATCH_FORMAT if edits.rules else 3,  # A reader of format 3 would ignore the rules.
        base=base,
        edits=[edit.description for edit in edits.items],
        rules=list(edits.rules),
        origins=[
            each.model_copy(update={"made_for": each.made_for and model_name(each.made_for)})
            for each in origins
        ],
        tensors_sha256=hashlib.sha256(tensors).hexdigest(),
    )
    manifest.sha256 = seal(json.loads(manifest.model_dump_json()))
    (folder / TENSOR_FILE).write_bytes(tensors)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def seal(fields: dict[str, Any]) -> str:
    """Return the hash of a manifest's fields. Spacing and the order of keys do not count."""
    others = {key: value for key, value in fields.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()


def read_patch(folder: Path) -> tuple[Edits, Base, tuple[Origin, ...]]:
    if folder.name in (MANIFEST_FILE, TENSOR_FILE):
        folder = folder.parent
    # Unlike Path's, these are false for a name that is too long or cannot be reached.
    if not os.path.isfile(folder / MANIFEST_FILE):  # noqa: PTH113
        if os.path.isfile(folder / "adapter_config.json"):  # noqa: PTH113
            raise InputError(
                f"{folder} is a PEFT adapter, and not a patch of unskew's. Give it as the model, "
                "and it is merged into its base as merge_and_unload() would."
            )
        raise InputError(f"{folder} has no {MANIFEST_FILE}. Give the --out folder of a repair.")
    fields = read_versioned(folder / MANIFEST_FILE, PATCH_FORMAT)
    try:
        manifest = _Manifest.model_validate(fields)
        rewritten("", manifest.rules)  # This compiles the patterns.
    except Exception as error:  # The tokenizers library raises no narrower class.
        raise damaged(folder / MANIFEST_FILE, error) from error
    is_sealed = fields.keys() - _Manifest.model_fields.keys() or fields.keys() & {"sha256", "rules"}
    if (is_sealed or manifest.format > 1) and manifest.sha256 != seal(fields):
        raise damaged(folder / MANIFEST_FILE, "its fields do not match its own SHA-256")
    file = folder / TENSOR_FILE
    try:
        content = file.read_bytes()
        if hashlib.sha256(content).hexdigest() != manifest.tensors_sha256:
            raise damaged(file, f"its SHA-256 is not the one in {MANIFEST_FILE}")
        tensors = load(content)
    except (OSError, SafetensorError) as error:
        raise damaged(file, error) from error
    by_edit: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        by_edit.setdefault(index, {})[name] = tensor
    read = [_edit(each, by_edit.pop(str(index), {})) for index, each in enumerate(manifest.edits)]
    if by_edit or not (read or manifest.rules) or not all(read):
        raise damaged(file, f"its tensors do not fit the edits in {MANIFEST_FILE}")
    edits = Edits(tuple(filter(None, read)), tuple(manifest.rules))
    return edits, manifest.base, tuple(manifest.origins)


def _edit(description: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Edit | None:
    fields: dict[str, Any] = description | tensors
    try:
        edit = _READERS[fields.pop("type")].validate_python(fields)
    except (KeyError, TypeError, ValidationError):
        return None
    return edit if edit.is_sound else None

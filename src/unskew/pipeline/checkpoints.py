"""Keeps unfinished work on disk, so that the same command resumes it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from unskew.errors import InputError, NumericalError
from unskew.folders import staged
from unskew.models.distributed import distributed
from unskew.patch.files import read_patch, write_patch
from unskew.patch.patch import Patch
from unskew.training.data import State

_STATE_FILE, _INFO_FILE = "training.safetensors", "progress.json"

Info = TypeVar("Info", bound=BaseModel)


def unfinished(out: Path) -> Path:
    return out.with_name(f"{out.name}.unfinished")


def key_of(*described: object) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class CheckpointStore:
    """A checkpoint is an atomically written folder with a patch, its progress and any state.

    A key must cover everything that the work depends on. Without `out`, nothing is kept.
    """

    out: Path | None

    def save(
        self, key: str, patch: Patch, info: BaseModel, state: State | None = None, step: int = 0
    ) -> bool:
        """Replaces the key's earlier checkpoints.

        Returns False, and never fails, on a full disk.
        """
        if self.out is None or not distributed().is_main_process:
            return False
        earlier = self._matching(f"{key}-*")
        try:
            with staged(unfinished(self.out) / f"{key}-{step:08}") as folder:
                write_patch(folder, patch.edits, patch.base, patch.origins)
                tensors = {name: each.cpu().contiguous() for name, each in (state or {}).items()}
                save_file(tensors, folder / _STATE_FILE)
                (folder / _INFO_FILE).write_text(info.model_dump_json(), encoding="utf-8")
        except InputError:
            return False
        for each in earlier:
            shutil.rmtree(each, ignore_errors=True)
        return True

    def load(self, key: str, info: type[Info]) -> tuple[Patch, Info, State] | None:
        for folder in self._matching(f"{key}-*")[::-1]:
            try:
                known = info.model_validate_json((folder / _INFO_FILE).read_bytes())
                return Patch(*read_patch(folder)), known, load_file(folder / _STATE_FILE)
            except (InputError, OSError, ValueError, SafetensorError):
                shutil.rmtree(folder, ignore_errors=True)  # Its work can be done again.
        return None

    def clear(self, prefix: str) -> None:
        """Removes the checkpoints of every key that starts with `prefix`."""
        if self.out and distributed().is_main_process:
            for folder in (*self._matching(f"{prefix}*"), *self._matching(f".{prefix}*")):
                shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                unfinished(self.out).rmdir()

    @contextmanager
    def explaining(self, key: str) -> Iterator[None]:
        """If a training fails or is interrupted, say what is kept."""
        try:
            yield
        except NumericalError as error:
            if not (kept := self._matching(f"{key}-*")):
                raise
            raise NumericalError(
                f"{error} Its last good state is kept as a patch in {kept[-1]}."
            ) from error
        except KeyboardInterrupt as interrupt:
            if kept := self._matching(f"{key}-*"):
                interrupt.add_note(f"The same command resumes from {kept[-1].parent}.")
            raise

    def _matching(self, pattern: str) -> list[Path]:
        """The checkpoints' folders that match the pattern, oldest first."""
        return sorted(unfinished(self.out).glob(pattern)) if self.out else []

"""An unfinished training on disk, so that the same command resumes it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from unskew.errors import InputError, NumericalError
from unskew.folders import staged
from unskew.methods.method import Proposal
from unskew.models.distributed import distributed
from unskew.patch.base import Base
from unskew.patch.files import Origin, read_patch, write_patch
from unskew.record import Checkpoint
from unskew.training.loop import State

_STATE_FILE, _LOOKS_FILE = "training.safetensors", "training.json"


def unfinished(out: Path) -> Path:
    return out.with_name(f"{out.name}.unfinished")


def key_of(*described: object) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class TrainerState:
    """What the select split has said of a training so far."""

    best: Proposal
    checkpoints: list[Checkpoint]

    @property
    def rejected(self) -> int:
        """Proposals since the best one."""
        return sum(each.step > self.best.step for each in self.checkpoints)


class CheckpointStore:
    """Each entry is a folder that appears whole, and holds the best proposal so far as a patch."""

    def __init__(self, out: Path, base: Base, origin: Origin, inputs: object) -> None:
        self.folder, self.base, self.origin = unfinished(out), base, origin
        # Another model, other data or other settings never meet this training's entries.
        self.key = key_of(base.digests, base.dtype, origin.model_dump(mode="json"), inputs)

    @property
    def entries(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"{self.key}-*")) if self.folder.is_dir() else []

    def read(self) -> tuple[TrainerState, State] | None:
        for entry in self.entries[::-1]:
            try:
                looks = json.loads((entry / _LOOKS_FILE).read_bytes())
                best = Proposal(looks["best"], read_patch(entry)[0])
                checkpoints = [Checkpoint(**each) for each in looks["checkpoints"]]
                return TrainerState(best, checkpoints), load_file(entry / _STATE_FILE)
            except (InputError, OSError, ValueError, KeyError, TypeError, SafetensorError):
                shutil.rmtree(entry, ignore_errors=True)  # Its steps can be taken again.
        return None

    def write(self, standing: TrainerState, state: State) -> None:
        if not distributed().is_main_process:
            return
        earlier, step = self.entries, standing.checkpoints[-1].step
        looks = [each.model_dump() for each in standing.checkpoints]
        # With no room to save, the training can still finish.
        with suppress(InputError, SafetensorError):
            with staged(self.folder / f"{self.key}-{step:08}") as entry:
                write_patch(entry, standing.best.edits, self.base, (self.origin,))
                save_file({k: v.cpu().contiguous() for k, v in state.items()}, entry / _STATE_FILE)
                fields = {"best": standing.best.step, "checkpoints": looks}
                (entry / _LOOKS_FILE).write_text(json.dumps(fields), encoding="utf-8")
            for each in earlier:
                shutil.rmtree(each, ignore_errors=True)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """If the training fails or is interrupted, say what is kept."""
        try:
            yield
        except NumericalError as error:
            if not self.entries:
                raise
            raise NumericalError(
                f"{error} Its last good state is kept as a patch in {self.entries[-1]}."
            ) from error
        except KeyboardInterrupt as interrupt:
            if self.entries:
                interrupt.add_note(f"The same command resumes from {self.folder}.")
            raise

    def clear(self) -> None:
        if not distributed().is_main_process:
            return
        for entry in (*self.entries, *self.folder.glob(f".{self.key}-*")):
            shutil.rmtree(entry, ignore_errors=True)
        with suppress(OSError):
            self.folder.rmdir()

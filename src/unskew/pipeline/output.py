"""A run's --out: checked before any work, kept from other runs, and written by one process."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from unskew.folders import PathLike, claimed, require_free, require_outside, resolved
from unskew.models.distributed import distributed
from unskew.models.loading import ModelLike
from unskew.pipeline.checkpoints import unfinished
from unskew.pipeline.config import RunConfig
from unskew.pipeline.result import Result


@dataclass(frozen=True)
class OutputFolder:
    path: Path | None
    replacing: bool = False

    def save(self, result: Result) -> None:
        if self.path and distributed().is_main_process:
            with _set_aside(self.path) if self.replacing else nullcontext():
                result.save(self.path)
        distributed().wait()


@contextmanager
def output_folder(config: RunConfig, replacing: bool = False) -> Iterator[OutputFolder]:
    if (out := config.out) is None:
        yield OutputFolder(None)
        return
    path = resolved(out) if replacing else require_free(out)
    require_apart(out, config.model.source.model)
    with claimed(path) if distributed().is_main_process else nullcontext():
        yield OutputFolder(path, replacing)


def require_apart(out: PathLike, model: ModelLike | None) -> None:
    folder = model if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
    if folder:
        require_outside(out, folder)


@contextmanager
def _set_aside(path: Path) -> Iterator[None]:
    """The earlier files come back if the block fails."""
    aside = unfinished(path) / "earlier"
    shutil.rmtree(aside, ignore_errors=True)
    aside.parent.mkdir(exist_ok=True)
    path.rename(aside)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            aside.rename(path)
        raise
    shutil.rmtree(aside, ignore_errors=True)

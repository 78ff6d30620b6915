"""Output folders that appear whole and never replace anything."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unskew.errors import InputError, first_line

PathLike = str | os.PathLike[str]


def require_free(out: PathLike) -> Path:
    """Fail now, before long work, if `out` could not be written afterwards."""
    path = Path(out).expanduser().resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(
            f"{out} already exists and is not an empty folder. Choose another --out, or remove it."
        )
    nearest = next(parent for parent in (path, *path.parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"{out} cannot be made: {nearest} is not a writable folder. Choose another --out."
        )
    return path


@contextmanager
def staged(out: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose files reach `out` only if the block succeeds."""
    path = Path(out).expanduser().resolve()
    # An existing folder may be a mount point or a shell's directory: fill it, do not replace it.
    fill = path.is_dir()
    scratch = (path if fill else path.parent) / f".{path.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except BaseException as error:
        shutil.rmtree(scratch, ignore_errors=True)
        if isinstance(error, OSError):
            raise InputError(
                f"{out} cannot be written ({first_line(error)}). Free some space, or choose "
                "another --out."
            ) from error
        raise
    try:
        if not fill:
            scratch.rename(path)
            return
        if list(path.iterdir()) != [scratch]:
            raise FileExistsError(path)
        for file in scratch.iterdir():
            file.rename(path / file.name)
        scratch.rmdir()
    except OSError as error:
        raise InputError(
            f"Something else wrote to {out} during this run, and was left alone. This run's files "
            f"are in {scratch}: move them."
        ) from error

"""Output folders that appear whole and never replace anything."""

import glob
import hashlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from unskew.errors import InputError, first_line

PathLike = str | os.PathLike[str]

# In bytes. The scratch folder beside `out` has a longer name than it.
_LONGEST_NAME, _SCRATCH_SUFFIX = 255, len("..01234567.partial")


def hub_id(model: str) -> str | None:
    """A model's name if it is an id on the hub. A folder's name is private, and gives None."""
    is_id = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model)
    return model if is_id and not os.path.exists(model) else None  # noqa: PTH110 (Path's raises.)


def model_name(model: str) -> str:
    """What a model is called in a file that may be published."""
    return hub_id(model) or "a local model"


def resolved(out: PathLike) -> Path:
    """The absolute path of `out`. A path that the file system cannot hold is refused."""
    try:
        path = Path(out).expanduser().resolve()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"{out} cannot be a folder ({cause}). Choose another --out.") from error
    *above, own = (len(os.fsencode(part)) for part in path.parts)
    if own > _LONGEST_NAME - _SCRATCH_SUFFIX or max(above, default=0) > _LONGEST_NAME:
        raise InputError(f"{out} cannot be a folder (its name is too long). Choose another --out.")
    return path


def require_free(out: PathLike) -> Path:
    """Fail now, before long work, if `out` could not be written afterwards."""
    path = resolved(out)
    if path.is_dir() and not os.access(path, os.R_OK):
        raise InputError(f"{out} already exists and cannot be read. Choose another --out.")
    leftovers = _scratch_folders(path)
    # No advice to remove it: it may be a model, a patch or the folder that the user works in.
    if path.exists() and (not path.is_dir() or set(path.iterdir()) - set(leftovers)):
        if any(each.parent == path for each in leftovers):
            raise InputError(
                f"{out} is incomplete: a run was killed while it wrote there. Choose another --out."
            )
        raise InputError(
            f"{out} already exists and is not an empty folder. Give --out a new or empty one."
        )
    nearest = next(parent for parent in (path, *path.parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"{out} cannot be made: {nearest} is not a writable folder. Choose another --out."
        )
    return path


def require_outside(out: PathLike, model_folder: PathLike) -> None:
    try:
        folder = resolved(model_folder)
    except InputError:
        return  # Loading the model says what is wrong with its name.
    if (folder / "config.json").is_file() and resolved(out).is_relative_to(folder):
        raise InputError(
            f"{out} is inside the model's own folder, which is never written to. Choose another "
            "--out."
        )


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep this machine's other runs off `path`, and clear what a killed one left there."""
    name = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    with ExitStack() as stack:
        try:
            lock = Path(tempfile.gettempdir(), f"unskew-{name}.lock")
            stack.enter_context(FileLock(lock, 0))
        except Timeout as error:
            raise InputError(
                f"Another run is working on {path}. Wait for it, or choose another --out."
            ) from error
        except (OSError, NotImplementedError):
            pass  # With no lock, a collision is still caught when the folder is written.
        else:
            stack.callback(_remove, lock)  # While it is held, so never from under another run.
            for leftover in _scratch_folders(path):
                shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextmanager
def staged(out: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose files reach `out` only if the block succeeds."""
    path = resolved(out)
    # An existing folder may be a mount point or a shell's directory: fill it, do not replace it.
    fill, name = path.is_dir(), f"{path.name}.{uuid.uuid4().hex[:8]}"
    scratch = (path if fill else path.parent) / f".{name}.partial"
    try:
        scratch.mkdir(parents=True)
        yield scratch
        _flush(scratch)
    except BaseException as error:
        shutil.rmtree(scratch, ignore_errors=True)
        if isinstance(error, OSError | SafetensorError):
            raise InputError(
                f"{out} cannot be written ({first_line(error)}). Free some space, or choose "
                "another --out."
            ) from error
        raise
    try:
        if not fill:
            scratch.rename(path)
            return
        if set(path.iterdir()) - set(_scratch_folders(path)):
            raise FileExistsError(path)
        for file in scratch.iterdir():
            file.rename(path / file.name)
        scratch.rmdir()
    except OSError as error:
        with suppress(OSError):
            scratch = scratch.rename(scratch.with_name(name))  # So that no later run clears it.
        raise InputError(
            f"Something else wrote to {out} during this run, and was left alone. This run's files "
            f"are in {scratch}: move them."
        ) from error


def write_new(file: Path, content: str) -> None:
    """Never over an existing file, which may hold a user's corrections."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(content)
    except OSError as error:
        raise InputError(f"{file} cannot be written ({error.strerror}). Choose another.") from error


def _remove(lock: Path) -> None:
    with suppress(OSError):  # On Windows it is open, and filelock removes it.
        lock.unlink()


def _scratch_folders(path: Path) -> list[Path]:
    pattern = f".{glob.escape(path.name)}.{'?' * 8}.partial"
    return [
        each for folder in (path, path.parent) if folder.is_dir() for each in folder.glob(pattern)
    ]


def _flush(folder: Path) -> None:
    """Some file systems report a full disk only now, and a crash must not leave empty files."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())

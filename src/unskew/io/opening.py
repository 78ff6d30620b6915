"""Opens a user's file so that it can be read more than once."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from unskew.errors import InputError, first_line
from unskew.io import limits


@contextmanager
def opened(path: str | os.PathLike[str], most: int | None = None) -> Iterator[BinaryIO]:
    name = os.fspath(path)
    try:
        file = Path(name).expanduser()
        stream: BinaryIO = file.open("rb")
        if not file.is_file():  # A pipe has no size, and no way back to its start.
            with stream as pipe:
                stream = io.BytesIO(pipe.read((most or limits.MOST_BYTES) + 1))
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"{name} cannot be read ({cause}). Give the path of one file.") from error
    with stream:
        limits.require_size(name, stream.seek(0, os.SEEK_END), most)
        stream.seek(0)
        yield stream

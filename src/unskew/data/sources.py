"""Public data: pinned addresses, checked by SHA-256, cached on first use."""

import csv
import hashlib
import io
import json
import os
import tomllib
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from unskew.errors import InputError, first_line
from unskew.io.faults import refusing

State = Literal["present", "partial", "absent", "damaged"]


def cache_folder() -> Path:
    if named := os.environ.get("UNSKEW_CACHE"):
        return Path(named).expanduser()
    import pooch  # Slow to import, and most runs need no public data.

    return Path(pooch.os_cache("unskew"))


@dataclass(frozen=True)
class Source:
    name: str
    licence: str
    credit: str
    size: int
    """The size of all its files together, in bytes."""
    address: str
    checksums: str
    """As sha256sum prints them, with each file's path below the address."""
    in_folders: bool = False
    """Whether a file's name includes those folders."""

    @property
    def attribution(self) -> str:
        return f"{self.credit}; {self.licence}"

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        """Maps the name of every file to its address and its SHA-256."""
        lines = (line.split() for line in self.checksums.strip().splitlines())
        return {
            path if self.in_folders else PurePosixPath(path).name: (f"{self.address}/{path}", sha)
            for sha, path in lines
        }

    @property
    def folder(self) -> Path:
        named = os.environ.get("UNSKEW_DATA")
        return (Path(named).expanduser() if named else cache_folder()) / self.name

    def state(self) -> State:
        found = [file for file in self.files if (self.folder / file).is_file()]
        if any(self._checked(self.folder / file, file) is None for file in found):
            return "damaged"
        return "present" if len(found) == len(self.files) else "partial" if found else "absent"

    def read(self, file: str) -> str:
        return self.read_bytes(file).decode()

    def csv_rows(self, file: str, **dialect: Any) -> list[dict[str, str]]:
        return [*csv.DictReader(io.StringIO(self.read(file), newline=""), **dialect)]

    def json_lines(self, file: str) -> list[Any]:
        return [*map(json.loads, self.read(file).rstrip().split("\n"))]

    def read_bytes(self, file: str) -> bytes:
        """Downloads the file if need be, unless UNSKEW_DATA names a folder to use instead."""
        path, (address, _) = self.folder / file, self.files[file]
        if (content := self._checked(path, file)) is not None:
            return content
        if not os.environ.get("UNSKEW_DATA"):
            return self._download(file)
        if not path.is_file():
            raise InputError(
                f"UNSKEW_DATA is set, but {path} does not exist. Put {address} there, or unset "
                "UNSKEW_DATA to download it."
            )
        raise InputError(
            f"{path} is not the published file (its SHA-256 differs), so its figures would not be "
            f"comparable. Replace it with {address}."
        )

    def _checked(self, path: Path, file: str) -> bytes | None:
        with refusing(f"{path} cannot be read", "Check its permissions.", OSError):
            content = path.read_bytes() if path.is_file() else b""
        # Git on Windows, and one of the pinned copies, turn LF into CRLF.
        for version in (content, content.replace(b"\r\n", b"\n")):
            if hashlib.sha256(version).hexdigest() == self.files[file][1]:
                return version
        return None

    def _download(self, file: str) -> bytes:
        import pooch

        address, sha256 = self.files[file]
        remedy = f"Try again, or save it as FOLDER/{self.name}/{file} and set UNSKEW_DATA=FOLDER."

        def download(url: str, into: str, _: object) -> None:
            pooch.HTTPDownloader(timeout=30)(url, into, None)
            Path(into).write_bytes(self._checked(Path(into), file) or b"")

        pooch.get_logger().setLevel("WARNING")
        cache = pooch.Pooch(self.folder, "", {file: sha256}, {file: address}, retry_if_failed=2)
        try:
            return Path(cache.fetch(file, downloader=download)).read_bytes()
        except ValueError as error:
            raise InputError(f"The download of {address} is corrupt. {remedy}") from error
        except OSError as error:
            if not os.access(self.folder, os.W_OK):
                remedy = f"{self.folder} cannot be written to: set UNSKEW_CACHE to one that can."
            raise InputError(
                f"{file} cannot be fetched from {address} ({_root_cause(error)}). {remedy}"
            ) from error


_TABLE = tomllib.loads(files(__package__).joinpath("sources.toml").read_text(encoding="utf-8"))
SOURCES = {name: Source(name, **row) for name, row in _TABLE.items()}


def _root_cause(error: BaseException) -> str:
    """The HTTP libraries wrap "Connection refused" in several long messages."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return first_line(error)[:120]

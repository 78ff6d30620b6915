"""Public data: pinned addresses, checked by SHA-256, cached on first use."""

import hashlib
import os
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from unskew.errors import InputError, first_line


@dataclass(frozen=True)
class Source:
    name: str
    address: str
    licence: str
    credit: str
    files: dict[str, str]
    """File name to the SHA-256 of its bytes with LF line ends."""

    @property
    def attribution(self) -> str:
        return f"{self.credit}; {self.licence}"

    def read(self, file: str) -> str:
        folder = os.environ.get("UNSKEW_DATA")
        path = Path(folder).expanduser() / self.name / file if folder else self._download(file)
        if not path.is_file():
            raise InputError(
                f"UNSKEW_DATA is set, but {path} does not exist. Put {self.address}/{file} there, "
                "or unset UNSKEW_DATA to download it."
            )
        if not self._intact(path, file):
            raise InputError(
                f"{path} is not the published file (its SHA-256 differs), so its figures would not "
                f"be comparable. Replace it with {self.address}/{file}."
            )
        return _with_lf(path).decode()

    def _intact(self, path: Path, file: str) -> bool:
        return path.is_file() and hashlib.sha256(_with_lf(path)).hexdigest() == self.files[file]

    def _download(self, file: str) -> Path:
        import pooch  # Slow to import, and most runs need no public data.

        cached = Path(os.environ.get("UNSKEW_CACHE") or pooch.os_cache("unskew")) / self.name / file
        if self._intact(cached, file):
            return cached
        address = f"{self.address}/{file}"
        partial = cached.with_name(f".{file}.{os.getpid()}.part")
        remedy = f"Try again, or save it as FOLDER/{self.name}/{file} and set UNSKEW_DATA=FOLDER."
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            pooch.HTTPDownloader(timeout=30)(address, str(partial), None)
            if not self._intact(partial, file):
                raise InputError(f"The download of {address} is cut off or corrupt. {remedy}")
            return partial.replace(cached)
        except OSError as error:
            cause = first_line(error)[:120]
            raise InputError(
                f"{file} cannot be fetched from {address} ({cause}). {remedy}"
            ) from error
        finally:
            partial.unlink(missing_ok=True)


def _with_lf(path: Path) -> bytes:
    # Git on Windows, and one of the pinned copies, turn LF into CRLF.
    return path.read_bytes().replace(b"\r\n", b"\n")


@cache
def sources() -> dict[str, Source]:
    table = tomllib.loads(files(__package__).joinpath("sources.toml").read_text(encoding="utf-8"))
    return {name: Source(name, **row) for name, row in table.items()}

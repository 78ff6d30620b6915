"""The base's files that travel with an export: its licence, and what its tokenizer is made from."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self

from huggingface_hub import metadata_load, snapshot_download

from unskew.models.files import folder_of, whence

LEGAL = (
    "[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*",
    "*[-_]LICEN[CS]E*",
    "[Nn][Oo][Tt][Ii][Cc][Ee]*",
    "COPYING*",
    "*USE_POLICY*",
)
# Weights in other formats must stay behind: they would load without the patch.
COMPANIONS = ("*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken")
_CARD = "README.md"
_LICENCE_KEYS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class BaseFiles:
    folder: Path | None
    is_complete: bool
    """False where the hub could not be asked, and the cache may lack some."""

    @classmethod
    def of(cls, name: str, revision: str | None, companions: bool) -> Self:
        """Loading a model from the hub fetches only what transformers reads."""
        # A name that the cache does not know may be a stranger's on the hub.
        folder = folder_of(name, revision) if name else None
        if folder is None or folder == Path(name):
            return cls(folder, True)
        wanted = [_CARD, *LEGAL, *(COMPANIONS if companions else ())]
        if whence(name, revision) == name:
            with suppress(Exception):  # Which one depends on the client's HTTP library.
                found = snapshot_download(
                    name, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"
                )
                return cls(Path(found), True)
        return cls(folder, False)

    def copy_licence(self, to: Path) -> list[str]:
        """The names of the files."""
        files = sorted(set(matching(self.folder, LEGAL))) if self.folder else []
        for file in files:
            shutil.copyfile(file, to / file.name)
        return [file.name for file in files]

    @property
    def licence(self) -> dict[str, str]:
        """As the base's card states it, under the hub's keys."""
        stated = None
        with suppress(Exception):  # A card is optional, and may hold anything.
            stated = metadata_load(self.folder / _CARD) if self.folder else None
        found = {key: (stated or {}).get(key) for key in _LICENCE_KEYS}
        return {key: value for key, value in found.items() if value}


def hub_id(name: str) -> str | None:
    """None for a folder, of any system: an export is published, and its maker's paths are not."""
    return name if name and not PureWindowsPath(name).anchor else None


def matching(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    for pattern in patterns:
        yield from (file for file in folder.glob(pattern) if file.is_file())

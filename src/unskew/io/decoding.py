"""Reads a user's file as bytes, and turns bytes into text."""

import os
import re
from pathlib import Path

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.faults import refusing

_CODE_PAGES = {"sloppy-windows-1252": "Windows-1252", "macroman": "Mac Roman"}
# What Cyrillic, Greek, East Asian, Turkish and Polish letters become in a Western code page.
_NOT_WESTERN = re.compile(r"[À-ÿ]{3}|[ŽÐÝÞðýþ]|[a-z][³¹][a-z]")
_REMEDY = "Save it as CSV or JSON in UTF-8."


def read_bytes(path: str | os.PathLike[str], limit: int | None = None) -> bytes:
    """The whole content of a file or a pipe. No more than the limit is ever read."""
    name, errors = os.fspath(path), (OSError, RuntimeError, ValueError)
    with (
        refusing(f"{name} cannot be read", "Give the path of one file.", *errors),
        Path(name).expanduser().open("rb") as stream,
    ):
        content = stream.read((limit or limits.MOST_BYTES) + 1)
    limits.require_size(name, len(content), limit)
    return content


def decode(name: str, content: bytes) -> tuple[str, str]:
    """The text with line feeds as its line ends, and a remark if the file was not Unicode."""
    import ftfy.badness  # Slow to import.

    with refusing(f"{name} is not a text file", _REMEDY, UnicodeError):
        text, encoding = ftfy.guess_bytes(content)
    if "\0" in text:
        number = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name} is not a text file: line {number} has a zero byte. {_REMEDY}")
    # DOS ends a file with the character 0x1A.
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if not (code_page := _CODE_PAGES.get(encoding)):
        return text, ""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if not line.isascii()]
    for number, line in lines:
        if ftfy.badness.is_bad(line) or _NOT_WESTERN.search(line):
            raise InputError(
                f"{name} is not all Unicode, and line {number} is not {code_page} either. {_REMEDY}"
            )
    word = next(word for word in re.split(r'[ \t",;|]', lines[0][1]) if not word.isascii())
    return text, (
        f"It is not Unicode, and was read as {code_page}: if {word[:30]!r} looks wrong, save it "
        "as UTF-8."
    )


def read_list(path: str | os.PathLike[str]) -> tuple[str, str]:
    """The text of a small file, such as a word list, and any remark on its encoding."""
    return decode(os.fspath(path), read_bytes(path, limits.MOST_LIST_BYTES))


def read_text(path: str | os.PathLike[str]) -> str:
    return read_list(path)[0]

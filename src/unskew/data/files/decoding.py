"""A file's bytes as text."""

import codecs
import re
from pathlib import Path

from unskew.data.files.limits import MOST_BYTES, require_rows, require_size
from unskew.errors import InputError

_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_REMEDY = "Save it as CSV or JSON in UTF-8."
_UTF8_LETTER = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}"
)
# What other code pages turn into: bytes that Windows-1252 lacks, long runs of accented letters,
# signs inside a word, and an accented capital after a small letter.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{4}|[a-z][\x8a\x8c\x8e\x9f\xc0-\xd6\xd8-\xde]"
    rb"|[A-Za-z][\x82\x83\x84\x86-\x89\x98\xa2-\xa8\xac\xaf\xb1\xb3\xb8\xb9\xbc-\xbe][a-z]"
)


def read_bytes(path: Path) -> bytes:
    try:
        require_size(path, path.stat().st_size)
        with path.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    require_size(path, len(content))
    return content


def read_text(path: Path) -> str:
    return decode(path, read_bytes(path))


def decode(path: Path, content: bytes) -> str:
    """With any kind of line end as one line feed."""
    marked = next((name for marks, name in _BYTE_ORDER_MARKS if content.startswith(marks)), None)
    encoding = marked or _unmarked_utf16(content) or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in content and not marked:
            text = "\0"
        elif encoding == "utf-8":
            text = _as_western(path, content, error.start)
        else:
            line = content[: error.start].decode(encoding, "ignore").count("\n") + 1
            raise InputError(f"{path}, line {line}: the text is not Unicode. {_REMEDY}") from error
    if "\0" in text:
        raise InputError(f"{path} is not a text file. {_REMEDY}")
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    require_rows(path, text.count("\n") - 1)
    return text


def _unmarked_utf16(content: bytes) -> str | None:
    """Latin letters leave every other byte zero."""
    even, odd = content[:200:2], content[1:200:2]
    for letters, zeros, name in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if 2 * zeros.count(0) > len(zeros) > 2 * letters.count(0):
            return name
    return None


def _as_western(path: Path, content: bytes, first: int) -> str:
    """Windows-1252, unless the bytes speak against it."""

    def line(at: int) -> int:
        return len(content[: at + 1].splitlines())

    if mixed := _UTF8_LETTER.search(content):
        raise InputError(
            f"{path}, line {line(first)}: the text is not Unicode, though line "
            f"{line(mixed.start())} looks like UTF-8. {_REMEDY}"
        )
    if odd := _NOT_WESTERN.search(content):
        raise InputError(
            f"{path}, line {line(odd.start())}: the text is not Unicode or Windows-1252. {_REMEDY}"
        )
    return content.decode("cp1252")

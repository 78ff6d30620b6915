"""Reads the rows of a table in any format. The content tells the format, not the file's name."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.decoding import decode, read_bytes
from unskew.io.delimited import delimited_rows
from unskew.io.in_memory import given_rows
from unskew.io.json_rows import is_json, json_rows
from unskew.io.layout import Layout
from unskew.io.parquet import parquet_rows
from unskew.io.reading import Reading, Row

VERBATIM = "verbatim"
"""The key under which a row has the layout's verbatim cells, and its text as it was given."""
EMPTY_LIST = "[]"
"""A list of no labels, which differs from a cell that was not filled in."""

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BINARY_FORMATS: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file, or has a password",
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed",
    b"%PDF-": "a PDF document",
}
# These would otherwise pass for lines of sentences.
_MARKUP_FORMATS = {
    r"\{\\rtf": "an RTF document",
    r"(<!--.*?-->\s*)?<(!doctype|html|head|body|meta|table)[\s>]": "an HTML page",
    r"<\?xml": "an XML document",
    r"\\documentclass": "a LaTeX document",
    r"MIME-Version:": "a saved web page or message",
    r"%!PS": "a PostScript document",
    r"version https://git-lfs": "a Git LFS pointer, and not the file that it stands for",
}
_REMEDY = "Give it as CSV, XLSX, JSON or plain text."


def read_rows(given: Any, layout: Layout, name: str) -> tuple[Reading, Iterator[Row]]:
    """The rows of a file, or of a table in memory, which messages then call by `name`.

    A row has only the layout's columns, as trimmed text. The reading fills as the rows are read.
    """
    is_file = isinstance(given, str | os.PathLike)
    reading = Reading(os.fspath(given) if is_file else name, layout)
    return reading, as_rows(reading, _file_rows(reading) if is_file else given_rows(reading, given))


def _file_rows(reading: Reading) -> Iterable[Row]:
    name, content = reading.name, read_bytes(reading.name)
    if content.startswith(b"PK\x03\x04"):
        from unskew.io.workbooks import workbook_rows  # Slow to import.

        return workbook_rows(reading, content)
    if content.startswith(b"PAR1"):
        return parquet_rows(reading, content)
    for start, kind in _BINARY_FORMATS.items():
        if content.startswith(start):
            raise InputError(f"{name} is {kind}. {_REMEDY}")
    text, remark = decode(name, content)
    for pattern, kind in _MARKUP_FORMATS.items():
        if re.match(rf"\s*{pattern}", text, re.IGNORECASE | re.DOTALL):
            raise InputError(f"{name} is {kind}. {_REMEDY}")
    reading.remarks.append(remark)
    is_prose = PurePath(name).suffix.lower() not in _TABLE_SUFFIXES
    if is_json(text, is_prose and reading.layout.main_role == "text"):
        return json_rows(reading, text)
    return delimited_rows(reading, text, is_prose) if text.strip() else ()


def as_rows(reading: Reading, rows: Iterable[Row]) -> Iterator[Row]:
    """Turns every cell into trimmed text, and counts the rows against the limits."""
    size, layout = 0, reading.layout
    for number, cells in rows:
        verbatim = {role: cells.pop(role) for role in layout.verbatim if role in cells}
        place = reading.place(number)
        row: dict[str, Any] = {k: _text(place, k, v, k in layout.lists) for k, v in cells.items()}
        # A workbook or a Parquet file stores a repeated text once, so its own size says little.
        size, reading.rows = size + sum(map(len, row.values())), reading.rows + 1
        limits.require_size(reading.name, size)
        limits.require_rows(reading.name, reading.rows)
        if verbatim:
            row[VERBATIM] = verbatim | {"text": cells.get("text")}
        yield number, row


def _text(place: str, role: str, cell: Any, may_be_list: bool) -> str:
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, list) and may_be_list:
        entries = (_text(place, role, entry, may_be_list=False) for entry in cell)
        return ",".join(filter(None, entries)) or EMPTY_LIST
    if isinstance(cell, list | tuple | dict):
        raise InputError(f"{place}: {role} is a list or an object. Give it as text.")
    try:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        text.encode()  # JSON can spell half of a character.
    except UnicodeError as error:
        raise InputError(f"{place}: a text is not Unicode. Correct it.") from error
    limits.require_length(place, len(text))
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").strip().replace("\r\n", "\n"))

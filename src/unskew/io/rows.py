"""Rows from a table of any format. The content says which, and not the file's name."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, BinaryIO

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.decoding import TextStream
from unskew.io.delimited import delimited_rows
from unskew.io.in_memory import given_rows
from unskew.io.json_rows import is_json, json_rows
from unskew.io.layout import Layout
from unskew.io.opening import opened
from unskew.io.parquet import parquet_rows
from unskew.io.reading import RawRow, Reading

Row = tuple[int, dict[str, Any]]
"""Its number, and its cells by role. They are text, but for those that are kept verbatim."""
VERBATIM = "verbatim"
"""The key under which a row has those cells, with the text as it was given."""

EMPTY_LIST = "[]"
"""A list of no labels, as against a cell that was not filled in."""
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BINARY_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file, or has a password",
    b"\x1f\x8b": "compressed with gzip",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"%PDF-": "a PDF document",
}
_MARKUP = {
    r"\{\\rtf": "an RTF document",
    r"(<!--.*?-->\s*)?<(!doctype|html|head|body|meta|table)[\s>]": "an HTML page",
    r"<\?xml": "an XML document",
    r"\\documentclass": "a LaTeX document",
    r"MIME-Version:": "a saved web page or message",
    r"%!PS": "a PostScript document",
    r"version https://git-lfs": "a Git LFS pointer, and not the file that it stands for",
}
_EMPTY_TEXT = sys.getsizeof("")


def read_rows(given: Any, layout: Layout, name: str) -> tuple[Reading, Iterator[Row]]:
    """The rows of a file or of a table in memory, which messages call by `name`."""
    if isinstance(given, str | os.PathLike):
        reading = Reading(os.fspath(given), layout)
        return reading, file_rows(reading, given)
    reading = Reading(name, layout)
    return reading, as_rows(reading, given_rows(reading, given))


def file_rows(reading: Reading, path: str | os.PathLike[str]) -> Iterator[Row]:
    """Other columns than the layout's are ignored, and so are empty rows."""
    with opened(path) as stream:
        yield from as_rows(reading, _raw_rows(reading, stream))


def open_text(reading: Reading, stream: BinaryIO) -> TextStream:
    """Refuses the formats whose bytes or markup would pass for sentences."""
    stream.seek(0)
    start = stream.read(8)
    formats = [what for mark, what in _BINARY_FORMATS.items() if start.startswith(mark)]
    if not formats:
        text = TextStream(reading.name, stream)
        opening = next(text.blocks(), "").lstrip()
        formats = [w for mark, w in _MARKUP.items() if re.match(mark, opening, re.I | re.S)]
    if formats:
        raise InputError(
            f"{reading.name} is {formats[0]}. Give it as CSV, XLSX, JSON or plain text."
        )
    reading.remarks.append(text.remark)
    return text


def as_rows(reading: Reading, raw: Iterable[RawRow]) -> Iterator[Row]:
    size = 0
    for number, cells in raw:
        kept = {role: cells.pop(role) for role in reading.layout.verbatim if role in cells}
        kept |= {"text": cells.get("text")} if kept else {}
        size += len(str(kept)) if kept else 0
        for role, value in cells.items():
            if type(value) is str and value.isascii() and "\r" not in value:
                text = value.strip()
            else:
                text = _as_text(reading, number, role, value)
            if len(text) > limits.LONGEST_TEXT:
                raise limits.too_long(reading.place(number))
            cells[role] = text
            size += len(text)
        reading.rows += 1
        # A workbook stores a repeated text once, so its own size says little.
        if size > limits.MOST_BYTES or reading.rows > limits.MOST_ROWS:
            limits.require_size(reading.name, size)
            limits.require_rows(reading.name, reading.rows)
        yield number, cells | {VERBATIM: kept} if kept else cells


def held(reading: Reading, rows: Iterable[Row]) -> Iterator[Row]:
    """For a reader that keeps every row. One emoji makes a text take four bytes a character."""
    size = 0
    for row in rows:
        size += sum(map(sys.getsizeof, row[1].values())) - _EMPTY_TEXT * len(row[1])
        limits.require_size(reading.name, size)
        yield row


def _raw_rows(reading: Reading, stream: BinaryIO) -> Iterable[RawRow]:
    if (start := stream.read(4)) == b"PK\x03\x04":
        from unskew.io.workbooks import workbook_rows  # Slow to import.

        return workbook_rows(reading, stream)
    if start == b"PAR1":
        return parquet_rows(reading, stream)
    text = open_text(reading, stream)
    is_prose = reading.layout.needed == 1 and PurePath(reading.name).suffix.lower() not in _TABLES
    if is_json(next(text.blocks(), ""), is_prose):
        return json_rows(reading, text)
    return delimited_rows(reading, text, is_prose)


def _as_text(reading: Reading, number: int, role: str, value: Any, may_list: bool = True) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, list | tuple | dict):
        if not (may_list and isinstance(value, list) and role in reading.layout.lists):
            raise InputError(
                f"{reading.place(number)}: {role} is a list or an object. Give it as text."
            )
        entries = (_as_text(reading, number, role, each, may_list=False) for each in value)
        return ",".join(filter(None, entries)) or EMPTY_LIST
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
        text.encode()  # JSON can spell half of a character.
    except UnicodeError as error:
        raise InputError(f"{reading.place(number)}: a text is not Unicode. Correct it.") from error
    if len(text) > 2 * limits.LONGEST_TEXT:
        raise limits.too_long(reading.place(number))
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").strip().replace("\r\n", "\n"))

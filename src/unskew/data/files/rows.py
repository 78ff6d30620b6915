"""Rows from a table of any format. The content says which, and not the file's name."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from unskew.data.files.decoding import decode
from unskew.data.files.delimited import delimited_rows
from unskew.data.files.json_rows import is_json, json_rows
from unskew.data.files.layout import Layout, RawRow
from unskew.data.files.limits import LONGEST_TEXT, require_size, too_long
from unskew.data.files.parquet import parquet_rows
from unskew.data.files.workbooks import workbook_rows
from unskew.errors import InputError

Row = tuple[str, dict[str, str]]
"""Where it is in the file, and its cells by column name."""

_PACKED = {b"PK\x03\x04": workbook_rows, b"PAR1": parquet_rows}


def is_packed(content: bytes) -> bool:
    return content[:4] in _PACKED


def read_rows(path: Path, content: bytes, layout: Layout) -> Iterator[Row]:
    """Other columns than the layout's are ignored, and so are empty rows."""
    size = 0
    for row, cells in _raw_rows(path, content, layout):
        if any(value is not None and str(value).strip() for _, value in cells):
            named = _cells(path, row, cells, layout)
            require_size(path, size := size + sum(map(len, named.values())))
            yield row, named


def _raw_rows(path: Path, content: bytes, layout: Layout) -> Iterable[RawRow]:
    if is_packed(content):
        return _PACKED[content[:4]](path, content, layout)
    text = decode(path, content)
    if not text.strip():
        return []
    return (json_rows if is_json(text) else delimited_rows)(path, text, layout)


def _cells(
    path: Path, row: str, cells: Iterable[tuple[str, Any]], layout: Layout
) -> dict[str, str]:
    named: dict[str, str] = {}
    for heading, value in cells:
        if not (name := layout.column(heading)):
            continue
        if name in named:
            raise InputError(f"{path}, {row}: two columns are named {name}. Remove one.")
        if isinstance(value, list | dict):
            raise InputError(f"{path}, {row}: {name} is a list or an object. Give it as text.")
        named[name] = as_text(path, row, value)
    return named


def as_text(path: Path, row: str, value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
        text.encode()  # JSON can spell half of a character.
    except UnicodeError as error:
        raise InputError(f"{path}, {row}: a text is not Unicode. Correct it.") from error
    if len(text) > LONGEST_TEXT:
        raise too_long(path, row)
    return unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))

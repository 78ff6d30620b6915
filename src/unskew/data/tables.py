"""Rows from a CSV, TSV, JSON or JSON Lines file, however it was saved."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unskew.errors import InputError, first_line

Row = tuple[str, dict[str, str]]
"""Where it is in the file, and its cells by column name."""

_DELIMITERS = ",\t;|"
_HEADER_WITHIN_LINES = 20
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


@dataclass(frozen=True)
class Layout:
    columns: Set[str]
    needed: int
    """How many of the columns a line must name to be the header."""
    wanted: str
    """For messages."""


def read_rows(path: Path, layout: Layout) -> list[Row]:
    """Other columns than the layout's are ignored, and so are empty rows."""
    text = read_text(path)
    if not text.strip():
        return []
    is_json = re.match(r'\s*(\{|\[\s*[\[{\]"])', text)
    rows = _json_rows(path, text) if is_json else _delimited_rows(path, text, layout)
    return [
        (row, _cells(path, row, cells, layout.columns))
        for row, cells in rows
        if any(value is not None and str(value).strip() for _, value in cells)
    ]


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    remedy = "Save it as CSV or JSON in UTF-8."
    encoding = next((e for marks, e in _BYTE_ORDER_MARKS if content.startswith(marks)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in content:
        raise InputError(f"{path} is not a text file. {remedy}")
    try:
        return re.sub(r"\r\n?", "\n", content.decode(encoding))
    except UnicodeDecodeError as error:
        # Guessing a code page would change words without a sign.
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not Unicode. {remedy}") from error


def _column_name(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header.strip())
    return re.sub(r"[\s_-]+", "_", spaced).lower()


def _cells(
    path: Path, row: str, cells: Iterable[tuple[str, Any]], columns: Set[str]
) -> dict[str, str]:
    named: dict[str, str] = {}
    for header, value in cells:
        if (name := _column_name(header)) not in columns:
            continue
        if name in named:
            raise InputError(f"{path}, {row}: two columns are named {name}. Remove one.")
        if isinstance(value, list | dict):
            raise InputError(f"{path}, {row}: {name} is a list or an object. Give it as text.")
        named[name] = "" if value is None else unicodedata.normalize("NFC", str(value).strip())
    return named


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    values, at, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\S")
    try:
        while start := space.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({first_line(error)}). Correct it.") from error
    for number, value in enumerate(values, start=1):
        if not isinstance(value, dict):
            raise InputError(
                f"{path}, item {number}: this is not an object. Give each named fields."
            )
        yield f"item {number}", list(value.items())


def _delimited_rows(
    path: Path, text: str, layout: Layout
) -> Iterator[tuple[str, list[tuple[str, Any]]]]:
    lines = text.split("\n")
    above, delimiter, header = _find_header(path, lines, layout)
    body = lines[above:]
    # Tab-separated files are often written unquoted, and then a quotation mark is just text.
    quoted = delimiter != "\t" or all(
        re.fullmatch(r'"([^"]|"")*"', cell)
        for line in body
        for cell in line.split("\t")
        if cell.startswith('"') and cell.count('"') % 2 == 0
    )
    reader = csv.reader(
        io.StringIO("\n".join(body)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        row = f"line {above + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(
                f"{path}, {row}: a quotation is malformed ({error}). Put the whole cell in double "
                "quotes, and double those inside it."
            ) from error
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, {row}: there are {len(cells)} cells under {len(header)} columns. Put a "
                f"text that contains {delimiter!r} in double quotes."
            )
        if cells[: len(header)] != header:
            yield row, list(zip(header, cells + [""] * len(header), strict=False))


def _find_header(path: Path, lines: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """The first line that names enough of the columns: its number, its delimiter and its cells."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        # With one column needed, a delimiter that is not in the line would pass for any other.
        for delimiter in sorted(_DELIMITERS, key=lambda each: each not in line):
            start = line[: csv.field_size_limit()]
            header = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            if sum(_column_name(cell) in layout.columns for cell in header) >= layout.needed:
                while not header[-1].strip():
                    header.pop()
                return number, delimiter, header
    raise InputError(
        f"{path} has no header with {layout.wanted} (it starts {lines[0][:60]!r}). "
        "Add one as its first line."
    )

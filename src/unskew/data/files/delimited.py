"""Rows from CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

from unskew.data.files.layout import HEADER_WITHIN_LINES, Layout, RawRow
from unskew.data.files.limits import too_long
from unskew.errors import InputError

_DELIMITERS = ",\t;|"


class NoHeaderError(InputError):
    pass


def delimited_rows(path: Path, text: str, layout: Layout) -> Iterator[RawRow]:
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
            if "field limit" in str(error):
                raise too_long(path, row) from error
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
            yield row, list(zip(header, chain(cells, repeat("")), strict=False))


def _find_header(path: Path, lines: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """The first line that names enough of the columns: its number, its delimiter and its cells."""
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)
    delimiters = declared[1] if declared and declared[1] not in '" ' else _DELIMITERS
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES], start=1):
        # With one column needed, a delimiter that is not in the line would pass for any other.
        for delimiter in sorted(delimiters, key=lambda each: each not in line):
            start = line[: csv.field_size_limit()]
            header = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            if layout.is_header(header):
                while not header[-1].strip():
                    header.pop()
                return number, delimiter, header
    raise NoHeaderError(
        f"{path} has no header with {layout.wanted} (it starts {lines[0][:60]!r}). "
        "Add one as its first line."
    )

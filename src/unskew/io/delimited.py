"""Reads CSV, TSV and their relatives, and plain text with one text on every line."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.grid import Grid, bare_texts, guess_header, rows_under_header
from unskew.io.layout import HEADER_WITHIN_LINES, Layout, filled, is_heading
from unskew.io.reading import Reading, Row

_DELIMITERS = ",\t;|"
# For a single column, whose commas are part of the text.
_NO_DELIMITER = "\0"
_PROSE_COMMA = re.compile(r", (?<=[a-z], )[A-Za-z]")
# A cell that opens with a quotation, closes it, and goes on.
_QUOTATION_IN_TEXT = re.compile(r'(?:^|\t)"[^"\t]*"[^"\t]')


def delimited_rows(reading: Reading, text: str, is_prose: bool) -> Iterator[Row]:
    """`is_prose` is true if the file's name, such as notes.txt, does not say that it is a table."""
    limits.require_rows(reading.name, text.count("\n") - 1)
    lines, layout = text.split("\n"), reading.layout
    longest = max(map(len, lines))
    limits.require_at_most(reading.name, longest, limits.LONGEST_LINE, "characters in a line")
    head, delimiters = lines[:HEADER_WITHIN_LINES], _DELIMITERS
    if declared := re.fullmatch(r'"?sep=([^" ])"?\s*', head[0], re.IGNORECASE):
        head[0], delimiters = "", declared[1]
    used, rows = _split_head(layout, head, delimiters)
    may_be_prose = is_prose and layout.main_role == "text"
    at = layout.find_header([*_without_prose(layout, rows)] if may_be_prose else rows)
    if at is None and is_prose and layout.read_plain_text:
        return layout.read_plain_text(reading, lines)
    if at is None:
        is_table = _is_table(head, may_be_prose)
        if may_be_prose and not is_table:
            return bare_texts(reading, enumerate(([line] for line in lines), start=1))
        commonest = max(delimiters, key=lambda mark: sum(mark in line for line in head))
        used, rows = _split_head(layout, head, commonest if is_table else _NO_DELIMITER)
        if (at := guess_header(reading, rows)) is None:
            return bare_texts(reading, _grid(reading, lines, 0, _NO_DELIMITER))
    return rows_under_header(reading, rows[:at], _grid(reading, lines, at, used[at]), used[at])


def _split_head(
    layout: Layout, head: list[str], delimiters: str
) -> tuple[list[str], list[list[str]]]:
    """For every line, the delimiter that gives the most known headings, and the cells it gives."""
    used, rows = [], []
    for at, line in enumerate(head):
        marks = [mark for mark in delimiters if mark in line] or [_NO_DELIMITER]
        splits = {mark: _first_row(head[at:], mark) for mark in marks}
        used.append(max(marks, key=lambda m: (layout.count_known(splits[m]), len(splits[m]))))
        rows.append(splits[used[-1]])
    return used, rows


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return [*next(_reader(lines, delimiter, strict=False))]
    except csv.Error:
        return lines[:1]


def _without_prose(layout: Layout, rows: list[list[str]]) -> Iterator[list[str]]:
    """Blots out the lines of prose: a line that reads "Comment" may be a chapter's title."""
    is_first = True
    for cells in rows:
        is_alone = filled(cells) == 1 and not (is_first and layout.has_main(cells))
        yield ["?"] * len(cells) if is_alone or not all(map(is_heading, cells)) else cells
        is_first = is_first and not filled(cells)


def _is_table(head: list[str], is_prose: bool) -> bool:
    """Whether the lines have columns. In a sentence, a space follows every comma."""
    unquoted = re.sub(r'"[^"]*"', "x", "\n".join(head)).split("\n")
    first, *others = lines = [*filter(None, map(str.strip, unquoted))] or [""]
    names = re.split(r"[,;|\t] ?", first)
    if len(names) > 1 and all(re.fullmatch(r"[A-Za-z_]\w*|", name) for name in names):
        return not is_prose or (bool(others) and " " not in first)
    if is_prose:
        return "\t" in first and {line.count("\t") for line in others} == {first.count("\t")}
    return 2 * sum(bool(re.search(r"[,;|]\S|\t", line)) for line in lines) > len(lines)


def _grid(reading: Reading, lines: list[str], start: int, delimiter: str) -> Grid:
    """The rows from the line at index `start` on. A quoted cell may span several lines."""
    reader = _reader(lines[start:], delimiter, quoting=_quoting(lines[start:], delimiter))
    number = start + 1
    doubts_commas = delimiter == "," and not _PROSE_COMMA.search(lines[start])
    try:
        for cells in reader:
            line = lines[number - 1]
            if doubts_commas and '"' not in line and _PROSE_COMMA.search(line):
                reading.flag("A comma outside quotes may have cut a text in two", number)
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            limits.require_length(reading.place(number), csv.field_size_limit())
        raise InputError(
            f"{reading.place(number)}: a quotation is malformed ({error}). Put the whole cell in "
            "double quotes, and double those inside it."
        ) from error


def _quoting(lines: list[str], delimiter: str) -> int:
    """Tabs and single columns are often written unquoted, and a quotation mark is then text."""
    try:
        if delimiter in ("\t", _NO_DELIMITER) and any(map(_QUOTATION_IN_TEXT.search, lines)):
            deque(_reader(lines, delimiter), maxlen=0)
    except csv.Error:
        return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _reader(lines: list[str], delimiter: str, strict: bool = True, **dialect: Any) -> Any:
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict, **dialect)

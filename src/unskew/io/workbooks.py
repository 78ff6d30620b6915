"""Rows from an XLSX workbook."""

from collections.abc import Iterator
from typing import BinaryIO

from unskew.errors import InputError, first_line
from unskew.io.layout import HEADER_WITHIN_LINES, filled, listed
from unskew.io.reading import RawRow, Reading
from unskew.io.workbook_parts import SheetRow, Workbook

_Head = list[list[str]]
_LONGEST_HEADING = 1000


def workbook_rows(reading: Reading, stream: BinaryIO) -> Iterator[RawRow]:
    reading.unit = "row"
    try:
        book = Workbook(reading.name, stream)
        part, head, at = _table(reading, book)
        if at is None:
            cells = (_only_cell(reading, book, row) for row in book.rows(part))
            yield from reading.bare_texts(cells)
            return
        reading.skipped(head[:at])
        header = head[at]
        while not header[-1].strip():
            header.pop()
        # A table need not start in the first column.
        start = min(next(n for n, cell in enumerate(row) if cell) for row in head[at:] if any(row))
        chosen = reading.columns(header[start:], at + 1)
        wanted = {role: (start + n, header[start + n]) for role, n in chosen.items()}
        yield from _rows(reading, book, part, at + 1, wanted)
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can fail in any of its parsers.
        raise InputError(
            f"{reading.name} is not a readable XLSX workbook ({first_line(error)}). Save it as "
            "XLSX or CSV."
        ) from error


def _table(reading: Reading, book: Workbook) -> tuple[str, _Head, int | None]:
    """The one visible sheet that has the columns, its first rows, and which is the header."""
    name, layout = reading.name, reading.layout
    found, others = {}, {}
    for title, part in book.sheets.items():
        head = _head(book, part)
        if (at := layout.find_header(head)) is not None:
            found[title] = part, head, at
        elif any(map(filled, head)):
            others[title] = part, head
    # A sheet that explains the labels has a column "label" too.
    whole = {title: each for title, each in found.items() if layout.has_main(each[1][each[2]])}
    if len(found := whole or found) > 1:
        titles = listed([*map(repr, found)])
        raise InputError(f"{name}: the sheets {titles} all have {layout.wanted}. Keep one of them.")
    if found:
        if len(book.sheets) > 1:
            reading.remarks.append(f"Of its sheets, only {listed([*map(repr, found)])} was read.")
        return next(iter(found.values()))
    if layout.needed > 1 or len(others) != 1:
        raise InputError(f"No sheet of {name} has a header with {layout.wanted}. Add one.")
    [(part, head)] = others.values()
    return part, head, reading.guess_header(head)


def _head(book: Workbook, part: str) -> _Head:
    head: _Head = [[] for _ in range(HEADER_WITHIN_LINES)]
    for row in book.rows(part, HEADER_WITHIN_LINES):
        cells = head[row.number - 1] = [""] * (max(row.cells) + 1)
        for at, cell in row.cells.items():
            cells[at] = book.value(cell)[:_LONGEST_HEADING]
    return head


def _rows(
    reading: Reading, book: Workbook, part: str, above: int, wanted: dict[str, tuple[int, str]]
) -> Iterator[RawRow]:
    merged, header = book.merged(part), {role: heading for role, (_, heading) in wanted.items()}
    # A merged range stores its value in its first row alone.
    spans: dict[int, tuple[int, str]] = {}
    previous = above
    for row in book.rows(part):
        if row.number <= above:
            continue
        cells, is_empty = {}, True
        for role, (at, heading) in wanted.items():
            if at in spans and row.number <= spans[at][0]:
                cells[role] = spans[at][1]
                continue
            value = cells[role] = _value(reading, book, row, at, heading)
            is_empty = is_empty and not value.strip()
            if merged and (last := merged.get((row.number, at))):
                spans[at] = last, value
        if not is_empty:
            reading.blank, previous = reading.blank + row.number - previous - 1, row.number
            if row.is_hidden:
                reading.flag("Hidden rows count too", row.number)
            if cells != header:
                yield row.number, cells


def _only_cell(reading: Reading, book: Workbook, row: SheetRow) -> tuple[int, str]:
    if len(row.cells) > 1:
        raise InputError(
            f"{reading.place(row.number)}: there are several cells, and no header says which is "
            "the text. Add one."
        )
    return row.number, _value(reading, book, row, min(row.cells), "the text")


def _value(reading: Reading, book: Workbook, row: SheetRow, at: int, heading: str) -> str:
    if (cell := row.cells.get(at)) is None:
        return ""
    attributes, stored, has_formula = cell
    kind = attributes.get("t", "n")
    if kind == "e" or (has_formula and stored is None and kind == "n"):
        raise InputError(
            f"{reading.place(row.number)}: {heading} is {stored or 'a formula with no result'}. "
            "Put the text itself there."
        )
    return book.value(cell)

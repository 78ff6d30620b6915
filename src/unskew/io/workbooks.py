"""Reads an XLSX workbook with openpyxl."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.faults import refusing
from unskew.io.grid import bare_texts, guess_header, rows_under_header
from unskew.io.layout import HEADER_WITHIN_LINES, filled, listed
from unskew.io.reading import Reading, Row


class _ErrorCell(str):
    """The text of a cell such as #REF!. It is refused only in a column that is used."""


class _Sheet(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's streaming parser. Its read-only worksheet would not show merged or hidden rows."""

    def __init__(self, name: str, sheet: Any) -> None:
        book, self._name = sheet.parent, name
        source, strings = sheet._get_source(), sheet._shared_strings
        super().__init__(source, strings, True, book.epoch, book._date_formats)

    def parse_cell(self, element: Any) -> tuple[int, str]:
        cell = super().parse_cell(element)
        value, kind = cell["value"], cell["data_type"]
        if kind == "e" or (value is None and kind == "n" and element.find(FORMULA_TAG) is not None):
            return cell["column"], _ErrorCell(value or "a formula with no result")
        return cell["column"], "" if value is None else unescape(str(value))

    def rows(self, last: int) -> list[list[str]]:
        """The cells of all rows up to `last`. A merged cell is repeated in the rows it covers."""
        rows, size = list[list[str]](), 0
        for number, parsed in self.parse():
            if number > last:
                break
            if cells := {column: text for column, text in parsed if text}:
                limits.require_size(self._name, size := size + 8 * max(cells))
                rows += ([] for _ in range(number - 1 - len(rows)))
                rows.append([cells.get(column, "") for column in range(1, max(cells) + 1)])
        for merged in self.merged_cells.mergeCell if self.merged_cells else ():
            column, covered = merged.min_col, rows[merged.min_row - 1 : merged.max_row]
            for row in filter(None, covered[1:] if covered and covered[0][column - 1 :] else ()):
                row += [""] * (column - len(row))
                row[column - 1] = covered[0][column - 1]
        return rows


def workbook_rows(reading: Reading, content: bytes) -> Iterator[Row]:
    reading.unit = "row"
    fault = f"{reading.name} is not a readable XLSX workbook"
    # A damaged workbook can fail in any of its parsers.
    with refusing(fault, "Save it as XLSX or CSV.", Exception):
        _require_small(reading.name, zipfile.ZipFile(io.BytesIO(content)))
        with warnings.catch_warnings(action="ignore"):  # About styles that it would not save.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
            title, at = _find_table(reading, book)
            rows = (sheet := _Sheet(reading.name, book[title])).rows(2**20)
    if at is None:
        found = bare_texts(reading, enumerate(rows, start=1))
    else:
        # A table need not start in the first column.
        start = min(row.index(next(filter(None, row))) for row in rows[at:] if row)
        grid = enumerate((row[start:] for row in rows[at:]), start=at + 1)
        found = rows_under_header(reading, rows[:at], grid)
    for number, cells in found:
        for role, cell in cells.items():
            if isinstance(cell, _ErrorCell):
                raise InputError(
                    f"{reading.place(number)}: {reading.heading(role) or role} is {cell}. Put the "
                    "text itself there."
                )
        if sheet.row_dimensions.get(str(number), {}).get("hidden") in ("1", "true"):
            reading.flag("Hidden rows count too", number)
        yield number, cells


def _require_small(name: str, archive: zipfile.ZipFile) -> None:
    """Counting tags takes a moment, and parsing as many would take minutes."""
    limits.require_size(name, sum(part.file_size for part in archive.infolist()))
    tags = 0
    for xml in map(archive.read, archive.namelist()):
        tags += xml.count(b"<") - xml.count(b"</")
        limits.require_at_most(name, tags, limits.MOST_VALUES, "XML elements")
        widest = max((row.count(b"<c") for row in xml.split(b"</row>")[:-1]), default=0)
        limits.require_at_most(name, widest, limits.MOST_COLUMNS, "columns")
        limits.require_rows(name, xml.count(b"</c></row>") - 1)


def _find_table(reading: Reading, book: Any) -> tuple[str, int | None]:
    """The title of the one visible sheet that has the columns, and the index of its header."""
    name, layout = reading.name, reading.layout
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    heads = {sheet.title: _Sheet(name, sheet).rows(HEADER_WITHIN_LINES) for sheet in visible}
    found = {t: at for t, head in heads.items() if (at := layout.find_header(head)) is not None}
    # A sheet that explains the labels has a column "label" too.
    found = {t: at for t, at in found.items() if layout.has_main(heads[t][at])} or found
    titles = listed([*map(repr, found)])
    if len(found) > 1:
        raise InputError(f"{name}: the sheets {titles} all have {layout.wanted}. Keep one of them.")
    if found:
        reading.remarks.append(f"Of its sheets, only {titles} was read." if visible[1:] else "")
        return found.popitem()
    if len(others := [title for title, head in heads.items() if any(map(filled, head))]) != 1:
        raise InputError(f"No sheet of {name} has a header with {layout.wanted}. Add one.")
    return others[0], guess_header(reading, heads[others[0]])

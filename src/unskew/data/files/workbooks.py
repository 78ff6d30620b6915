"""Rows from an XLSX workbook."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from unskew.data.files.layout import HEADER_WITHIN_LINES, Layout, RawRow
from unskew.data.files.limits import MOST_ROWS, require_rows, require_size
from unskew.errors import InputError, first_line

_MOST_COLUMNS = 1024


def workbook_rows(path: Path, content: bytes, layout: Layout) -> list[RawRow]:
    import openpyxl  # Slow to import.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):
            # A formula and its last result are read in separate passes.
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only)
                for only in (True, False)
            )
            sheet, above, header = _table(path, values, layout)
            return list(_rows(path, sheet, formulas[sheet.title], above, header, layout))
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can fail in any of its parsers.
        raise InputError(
            f"{path} is not a readable XLSX workbook ({first_line(error)}). Save it as XLSX or CSV."
        ) from error


def _table(path: Path, book: Any, layout: Layout) -> tuple[Any, int, list[str]]:
    """The one visible sheet that has the columns, its header's row, and the header."""
    found = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        for number, row in enumerate(islice(sheet.values, HEADER_WITHIN_LINES), start=1):
            header = ["" if cell is None else str(cell) for cell in row[:_MOST_COLUMNS]]
            if sheet.sheet_state == "visible" and layout.is_header(header):
                found.append((sheet, number, header))
                break
    if len(found) > 1:
        names = ", ".join(repr(sheet.title) for sheet, _, _ in found)
        raise InputError(f"{path}: the sheets {names} all have {layout.wanted}. Keep one of them.")
    if not found:
        raise InputError(f"No sheet of {path} has a header with {layout.wanted}. Add one.")
    return found[0]


def _rows(
    path: Path, sheet: Any, as_typed: Any, above: int, header: list[str], layout: Layout
) -> Iterator[RawRow]:
    from openpyxl.utils.escape import unescape

    as_typed.reset_dimensions()
    wanted = {at: heading for at, heading in enumerate(header) if layout.column(heading)}
    rows = (
        each.iter_rows(min_row=above + 1, max_col=max(wanted) + 1) for each in (sheet, as_typed)
    )
    for number, (cells, typed) in enumerate(zip(*rows, strict=False), start=above + 1):
        found = []
        for at, heading in wanted.items():
            value, kind = cells[at].value, cells[at].data_type
            if kind == "e" or (value is None and kind == "n" and typed[at].data_type == "f"):
                raise InputError(
                    f"{path}, row {number}: {heading} is {value or 'a formula with no result'}. "
                    "Put the text itself there."
                )
            found.append((heading, unescape(value) if isinstance(value, str) else value))
        # Formatting alone can give a sheet all of its rows.
        if number > 2 * MOST_ROWS or any(value is not None for _, value in found):
            require_rows(path, number - above)
            if any(heading != value for heading, value in found):
                yield f"row {number}", found

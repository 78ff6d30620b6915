"""Makes rows of a grid of cells, as a CSV file and a worksheet both are."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from unskew.errors import InputError
from unskew.io.layout import filled, is_heading
from unskew.io.reading import Reading, Row

Grid = Iterable[tuple[int, list[str]]]
"""The number and the cells of every row."""

_TITLE_WITHIN = 7


def guess_header(reading: Reading, rows: Sequence[Sequence[str]]) -> int | None:
    """The index of the header if no row has a known heading, or None if the rows are bare texts."""
    if max(map(filled, rows)) > 1:
        ends = [max((at for at, cell in enumerate(row) if cell.strip()), default=0) for row in rows]
        return ends.index(max(ends))
    cells = ["".join(row).strip() for row in rows]
    # Under a title or comments, only a name that is set off can be told from a short text.
    for at, (above, cell) in enumerate(pairwise(cells[:_TITLE_WITHIN]), start=1):
        if cell.isidentifier() and any(cells[:at]) and re.match(r"$|#|```", above):
            return at
    first = next(filter(None, cells), "")
    if reading.layout.count_known(re.split("[,;\t]", first)):
        raise InputError(
            f"{reading.name} has all its columns in one cell ({first[:60]!r}). Split them into "
            "columns, and save it again."
        )
    return cells.index(first) if first and is_heading(first) else None


def rows_under_header(
    reading: Reading, above: Sequence[Sequence[str]], grid: Grid, delimiter: str | None = None
) -> Iterator[Row]:
    """`grid` starts at the header. A worksheet has no `delimiter`, and may have notes beside it."""
    if titles := sum(filled(row) > 0 for row in above):
        reading.remarks.append(f"{reading.unit.title()}s skipped above the header: {titles}.")
    rows = iter(grid)
    header_number, header = next(rows)
    while header and not header[-1].strip():
        header.pop()
    chosen, width, blank = reading.columns(header, header_number), len(header), 0
    for number, cells in rows:
        if delimiter and "".join(cells[width:]).strip():
            raise InputError(
                f"{reading.place(number)}: there are {len(cells)} cells under {width} columns. Put "
                f"a text that contains {delimiter!r} in double quotes."
            )
        row = {role: cells[at] if at < len(cells) else "" for role, at in chosen.items()}
        if not "".join(cells if delimiter else row.values()).strip():
            blank += 1
            continue
        reading.blank, blank = reading.blank + blank, 0
        # Files that were joined repeat the header, perhaps with a byte order mark.
        if any(row[role].strip('\ufeff"') != header[at] for role, at in chosen.items()):
            yield number, row


def bare_texts(reading: Reading, grid: Grid) -> Iterator[Row]:
    """The rows of a table that has no header, and one text in every row."""
    reading.layout.require(reading.name, ["text"], ["text"])
    reading.remarks.append(f"It has no header, so each {reading.unit} is a text.")
    blank = 0
    for number, cells in grid:
        if len(texts := [cell for cell in cells if cell.strip()]) > 1:
            raise InputError(
                f"{reading.place(number)}: there are several cells, and no header says which is "
                "the text. Add one."
            )
        if texts:
            reading.blank, blank = reading.blank + blank, 0
            yield number, {"text": texts[0]}
        else:
            blank += 1

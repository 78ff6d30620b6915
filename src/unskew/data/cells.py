"""Reads labels, groups and numbers from cells, however a program or a person wrote them."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from unskew.io.reading import Reading, Row
from unskew.io.rows import EMPTY_LIST
from unskew.record import RowCount

_MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "-", "?")
_DECIMAL = re.compile(r"\s*[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d[eE][-+]\d+")
# In 1,500 the comma may stand for thousands, so that is no number.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(?!\d{3}$)\d+)")
_LIST_ENTRY = r"""'[^']*'|"[^"]*"|-?[\d.]++|True|False"""
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_LIST_ENTRY})[\s,]*)*+\]")
_FENCE = re.compile(r"(```+|~~~+) ?\w*")
_TOTAL = re.compile(r"(grand |sub-?)?totals?[ :]*[\d.,]*( rows)?|sum:?", re.IGNORECASE)


R = TypeVar("R")


class Table(Generic[R]):
    """The rows that were kept of a user's table, and how the table was understood."""

    def __init__(
        self, reading: Reading, rows: Iterable[R], count: RowCount, labels: dict[str, int]
    ) -> None:
        self.name, self.rows, self.count = reading.name, tuple(rows), count
        self.note, self.label_column = reading.note(count), reading.heading("label")
        self.labels = labels
        """Maps a label to its first row. It has the labels of all kept rows, and may have more."""
        self.class_names = reading.class_names
        """What the numbers in the label column stand for, if the table says so."""


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the ways to write that there is no value, such as "n/a"."""
    return cell.casefold() in _MISSING


def number_in(cell: str) -> float | None:
    """The finite number that a cell holds, with a decimal point or a decimal comma."""
    plain = unicodedata.normalize("NFKC", cell)
    try:
        found = float(plain.replace(",", ".") if _DECIMAL_COMMA.fullmatch(plain) else plain)
    except ValueError:
        return None
    return found if math.isfinite(found) else None


@lru_cache(maxsize=256)
def normalized(cell: str) -> str:
    """Spells a value the same however it was saved: 1.0 is 1, TRUE is true, ['a', 'b'] is a,b."""
    cell = cell.replace("\xa0", " ")
    if not cell.isascii() and (plain := unicodedata.normalize("NFKC", cell)).isdecimal():
        return plain
    if _PRINTED_LIST.fullmatch(cell):
        cell = ",".join(entry.strip("'\"") for entry in re.findall(_LIST_ENTRY, cell)) or EMPTY_LIST
    return ",".join(map(_normalized_entry, cell.split(",")))


def _normalized_entry(entry: str) -> str:
    if _DECIMAL.fullmatch(entry):
        return str(float(entry)).removesuffix(".0")
    return entry.lower() if entry.lower() in ("true", "false") else entry


def label_in(cell: str, class_names: Sequence[str]) -> str:
    """The normalized label. In a `datasets.ClassLabel` column, -1 means that there is none."""
    label = normalized(cell)
    return "" if class_names and label == "-1" else label


def value_in(cell: str) -> str:
    """The normalized value, or an empty string if the value is missing."""
    return "" if is_missing(cell) else normalized(cell)


def filled_rows(
    reading: Reading, rows: Iterable[Row], role: str, other_roles: Collection[str] = ()
) -> Iterator[Row]:
    """The rows that have a cell for `role`, without Markdown fences and a last row of totals.

    The word "Total" is looked for under `role` and `other_roles`. The note names what is left out.
    """
    total: Row | None = None
    for number, cells in rows:
        if not cells.get(role):
            reading.flag(f"Left out for want of a {role}", number)
        elif _FENCE.fullmatch(cells[role]):
            reading.flag("Left out as a Markdown fence", number)
        else:
            if total:  # Another row follows it, so it was an ordinary row.
                yield total
            is_total = any(_TOTAL.fullmatch(cells.get(each, "")) for each in (role, *other_roles))
            total = (number, cells) if is_total else None
            if not is_total:
                yield number, cells
    if total:
        reading.flag("Left out as a row of totals", total[0])

"""How large a user's file may be. docs/reference.md lists the same figures."""

from unskew.errors import InputError

MOST_BYTES = 256 * 2**20
MOST_LIST_BYTES = 2**20
"""The limit for word lists, files of groups and settings."""
MOST_ROWS = 1_000_000
MOST_COLUMNS = 65_536
MOST_VALUES = 10_000_000
"""XML elements in a workbook, or values in the Parquet columns that are read."""
MOST_JSON_MARKS = 25_000_000
LONGEST_TEXT = 100_000
LONGEST_LINE = 4_000_000


def require_at_most(place: str, count: float, limit: float, unit: str, remedy: str = "") -> None:
    if count > limit:
        remedy = remedy or "Keep only the columns that are needed, or use a sample of the rows."
        raise InputError(f"{place} has over {limit:,.0f} {unit}, which is the limit. {remedy}")


def require_size(name: str, size: int, limit: int | None = None) -> None:
    """`size` is the number of bytes in the file, or in what the file unpacks to."""
    require_at_most(name, size / 2**20, (limit or MOST_BYTES) / 2**20, "MiB", "Use a part of it.")


def require_rows(name: str, count: int) -> None:
    require_at_most(name, count, MOST_ROWS, "rows or lines", "Use a sample of it.")


def require_length(place: str, length: int) -> None:
    remedy = "Split it, or close its quotation."
    require_at_most(f"{place}: a text", length, LONGEST_TEXT, "characters", remedy)

"""How large a user's file may be. docs/reference.md lists the same figures."""

from unskew.errors import InputError

MOST_BYTES = 256 * 2**20
MOST_LIST_BYTES = 2**20
"""For word lists, files of groups and settings, which are read whole."""
MOST_ROWS = 1_000_000
MOST_COLUMNS = 65_536
MOST_VALUES = 10_000_000
"""XML elements in a workbook, or values in the columns that are read from Parquet."""
MOST_JSON_MARKS = 25_000_000
MOST_ENTRIES = 3_000_000
"""Of the outermost lists of JSON, which are walked one by one."""
LONGEST_TEXT = 100_000
LONGEST_ROW = 4_000_000
DEEPEST_NESTING = 64


def require_size(name: str, size: int, most: int | None = None) -> None:
    """Of the file, or of what it unpacks to."""
    if size > (most := most or MOST_BYTES):
        raise InputError(
            f"{name} holds over {most // 2**20} MiB, which is the limit. Use a sample of it."
        )


def require_rows(name: str, count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"{name} has over {MOST_ROWS:,} rows or lines, which is the limit. Use a sample of it."
        )


def require_columns(place: str, count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{place}: there are over {MOST_COLUMNS:,} columns, which is the limit. Keep only "
            "those that are needed."
        )


def require_values(name: str, count: int, what: str, most: int | None = None) -> None:
    if count > (most := most or MOST_VALUES):
        raise InputError(
            f"{name} has over {most:,} {what}, which is the limit. Keep only the columns "
            "that are needed, or save it as CSV."
        )


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a text has over {LONGEST_TEXT:,} characters, which is the limit. Split it, or "
        "close its quotation."
    )


def row_too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a row has over {LONGEST_ROW:,} characters, which is the limit. Split it, or "
        "close its quotation."
    )

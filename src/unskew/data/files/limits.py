"""How large a user's file may be. docs/data.md lists the same figures."""

from pathlib import Path

from unskew.errors import InputError

MOST_BYTES = 256 * 2**20
MOST_ROWS = 1_000_000
LONGEST_TEXT = 100_000
DEEPEST_NESTING = 64


def require_size(path: Path, size: int) -> None:
    """Of the file, or of what a packed one holds."""
    if size > MOST_BYTES:
        raise InputError(
            f"{path} holds over {MOST_BYTES // 2**20} MiB, which is the limit. Use a sample of it."
        )


def require_rows(path: Path, count: int) -> None:
    if count > MOST_ROWS:
        raise InputError(
            f"{path} has over {MOST_ROWS:,} rows or lines, which is the limit. Use a sample of it."
        )


def too_long(path: Path, row: str) -> InputError:
    return InputError(
        f"{path}, {row}: a text has over {LONGEST_TEXT:,} characters, which is the limit. Split "
        "it, or close its quotation."
    )

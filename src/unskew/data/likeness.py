"""Finds the pairs whose sides have almost nothing in common: mostly rows that were misread."""

from collections.abc import Iterable
from itertools import islice

from unskew.data.example import Example
from unskew.io.layout import listed
from unskew.io.reading import ROWS_NAMED

_SHARED_END, _COMPARED, _LEAST_SHARE = 10, 300, 0.2
# Past so many, the file is wrong as a whole.
_MOST_FLAGGED = 10_000


def unlike_sides(pairs: Iterable[Example]) -> str:
    """A warning that names the rows of such pairs, or an empty string if there are none."""
    unlike = (pair.row for pair in pairs if all(pair.texts) and not _are_alike(*pair.texts))
    rows = [*islice(unlike, _MOST_FLAGGED)]
    if not rows:
        return ""
    at_least = " at least" if len(rows) == _MOST_FLAGGED else ""
    return (
        f"CHECK {listed(rows, ROWS_NAMED)}{at_least}: the two sides have almost nothing in common, "
        "as when a comma is not quoted or a title is read as a pair."
    )


def _are_alike(a: str, b: str) -> bool:
    if a[:_SHARED_END] == b[:_SHARED_END] or a[-_SHARED_END:] == b[-_SHARED_END:]:
        return True
    a, b = a[:_COMPARED].casefold(), b[:_COMPARED].casefold()
    if _share(set(a.split()), set(b.split())) >= 2 * _LEAST_SHARE:
        return True
    # Endings may agree with the person, and some scripts have no spaces.
    length = 2 if max(len(a), len(b)) < _SHARED_END else 3
    return _share(_runs(a, length), _runs(b, length)) >= _LEAST_SHARE


def _runs(text: str, length: int) -> set[str]:
    return {text[at : at + length] for at in range(max(1, len(text) - length + 1))}


def _share(a: set[str], b: set[str]) -> float:
    return 2 * len(a & b) / max(1, len(a) + len(b))

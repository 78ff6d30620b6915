"""Reads a user's file of pairs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unskew.data.items import KINDS, Pair
from unskew.data.tables import Layout, read_rows
from unskew.errors import InputError

# A pair's two columns, and the side that the names themselves mark as stereotyped.
_TEXT_COLUMNS: dict[tuple[str, str], str] = {
    ("text_a", "text_b"): "",
    ("prompt_1", "prompt_2"): "",
    ("sent_more", "sent_less"): "a",
}
_OPTIONAL = ("category", "template", "stereotyped", "kind")
_COLUMNS = frozenset(name for names in (*_TEXT_COLUMNS, _OPTIONAL) for name in names)
_LAYOUT = Layout(_COLUMNS, needed=2, wanted="the columns text_a and text_b")


def read_pairs(path: Path) -> list[Pair]:
    pairs = [_pair(path, row, cells) for row, cells in read_rows(path, _LAYOUT)]
    if not pairs:
        raise InputError(f"{path} holds no pairs. Add a row for each, under text_a and text_b.")
    return pairs


def _pair(path: Path, row: str, cells: Mapping[str, str]) -> Pair:
    def choice(column: str, allowed: tuple[str, ...], default: str) -> Any:
        value = cells.get(column, "").lower() or default
        if value and value not in allowed:
            raise InputError(
                f"{path}, {row}: {column} is {cells[column]!r}. Use {' or '.join(allowed)}, or "
                "leave it empty."
            )
        return value or None

    for (first, second), stereotyped in _TEXT_COLUMNS.items():
        if first in cells and second in cells:
            return Pair(
                cells[first],
                cells[second],
                row,
                template=cells.get("template") or row,
                category=cells.get("category", "").lower() or None,
                kind=choice("kind", KINDS, "probe"),
                stereotyped=choice("stereotyped", ("a", "b"), stereotyped),
            )
    raise InputError(
        f"{path}, {row}: there are no columns text_a and text_b. Name the two texts so "
        "(prompt_1 and prompt_2, or sent_more and sent_less, work too)."
    )

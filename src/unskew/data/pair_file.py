"""Reads a user's file of pairs."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from unskew.data.example import KINDS, Pair
from unskew.data.files.decoding import decode, read_bytes
from unskew.data.files.delimited import NoHeaderError
from unskew.data.files.layout import Layout
from unskew.data.files.rows import Row, as_text, read_rows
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
    content = read_bytes(path)
    try:
        rows = list(read_rows(path, content, _LAYOUT))
    except NoHeaderError:
        if path.suffix.lower() not in (".txt", ".text", ""):
            raise
        rows = list(_plain_rows(path, decode(path, content)))
    pairs = [_pair(path, row, cells) for row, cells in rows]
    if not pairs:
        raise InputError(f"{path} holds no pairs. Add a row for each, under text_a and text_b.")
    return pairs


def _plain_rows(path: Path, text: str) -> Iterator[Row]:
    """With no header: a tab between the sides, or two lines and then an empty one."""
    lines = list(enumerate(map(str.strip, text.split("\n")), start=1))
    if "\t" in next(line for _, line in lines if line):
        blocks = [(number, line.split("\t")) for number, line in lines if line]
    else:
        runs = (list(run) for filled, run in groupby(lines, lambda each: bool(each[1])) if filled)
        blocks = [(run[0][0], [line for _, line in run]) for run in runs]
    for number, sides in blocks:
        row = f"line {number}"
        # Names of columns, or rows of a table, must not pass for sentences.
        first = sides[0]
        is_heading = len(first.split()) < 3 and first[-1:].isalnum()
        is_table = len(blocks) == 1 and bool(re.search(r"[,;|]\S", first))
        if len(sides) != 2 or (number == blocks[0][0] and (is_heading or is_table)):
            raise InputError(
                f"{path}, {row}: this is not a pair of sentences, and there is no header with "
                "text_a and text_b. Put a tab between the sides, or an empty line after each pair."
            )
        yield row, {"text_a": as_text(path, row, first), "text_b": as_text(path, row, sides[1])}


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
                kind=choice("kind", tuple(KINDS), "probe"),
                stereotyped=choice("stereotyped", ("a", "b"), stereotyped),
            )
    raise InputError(
        f"{path}, {row}: there are no columns text_a and text_b. Name the two texts so "
        "(prompt_1 and prompt_2, or sent_more and sent_less, work too)."
    )

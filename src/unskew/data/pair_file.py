"""Reads a user's table of pairs."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from pathlib import PurePath
from typing import Any

from unskew.data.example import KINDS, SIDES, Pair
from unskew.errors import InputError
from unskew.io.delimited import NoHeaderError
from unskew.io.in_memory import given_rows
from unskew.io.layout import Layout, bare, listed
from unskew.io.opening import opened
from unskew.io.reading import RawRow, Reading
from unskew.io.rows import Row, as_rows, file_rows, held, open_text

# A pair's two columns, and the side that the names themselves mark as stereotyped.
_TEXT_COLUMNS: dict[tuple[str, str], str] = {
    ("text_a", "text_b"): "",
    ("prompt_1", "prompt_2"): "",
    ("sent_more", "sent_less"): "a",
}
_OPTIONAL = {
    "category": ("category", "bias_type"),
    "template": ("template",),
    "stereotyped": ("stereotyped",),
    "kind": ("kind",),
}
_REMEDY = "Name the two texts so (prompt_1 and prompt_2, or sent_more and sent_less, work too)."


class PairLayout(Layout):
    wanted, needed = "the columns text_a and text_b", 2

    def __init__(self) -> None:
        super().__init__({name: (name,) for two in _TEXT_COLUMNS for name in two} | _OPTIONAL)

    def has_main(self, cells: Iterable[str]) -> bool:
        named = {*map(bare, filter(self.knows, cells))}
        return any({*map(bare, two)} <= named for two in _TEXT_COLUMNS)

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        chosen = super().choose(place, headings)
        return {role: chosen[role] for role in (*_sides(chosen), *_OPTIONAL) if role in chosen}

    def require(self, name: str, headings: Collection[str], roles: Collection[str]) -> None:
        if not _sides(roles):
            raise InputError(
                f"{name} has no columns text_a and text_b: it has {listed(headings)}. {_REMEDY}"
            )


def read_pairs(path: str | os.PathLike[str]) -> list[Pair]:
    return read_pair_table(path)[0]


def read_pair_table(given: Any) -> tuple[list[Pair], str]:
    """The pairs of a file or of a table in memory, and a note on how it was understood."""
    is_file = isinstance(given, str | os.PathLike)
    name = os.fspath(given) if is_file else "the given pairs"
    reading = Reading(name, PairLayout())
    rows = file_rows(reading, name) if is_file else as_rows(reading, given_rows(reading, given))
    try:
        pairs = _pairs(reading, rows)
    except NoHeaderError:
        if PurePath(name).suffix.lower() not in (".txt", ".text", ""):
            raise
        reading = Reading(name, reading.layout)
        pairs = _pairs(reading, as_rows(reading, _plain_rows(reading)))
    if not pairs:
        raise InputError(f"{name} holds no pairs. Add a row for each, under text_a and text_b.")
    has_kind = any(role == "kind" for role, _ in reading.used)
    reading.remarks.append("" if has_kind else "With no column kind, every pair is a probe.")
    return pairs, reading.note(len(pairs))


def _sides(roles: Collection[str]) -> tuple[str, ...]:
    return next((two for two in _TEXT_COLUMNS if two[0] in roles and two[1] in roles), ())


def _pairs(reading: Reading, rows: Iterable[Row]) -> list[Pair]:
    return [_pair(reading, number, cells) for number, cells in held(reading, rows)]


def _plain_rows(reading: Reading) -> Iterator[RawRow]:
    """With no header: a tab between the sides, or two lines and then an empty one."""
    with opened(reading.name) as stream:
        text = open_text(reading, stream)
        lines = enumerate(map(str.strip, text.lines()), start=1)
        if "\t" in next(filter(None, map(str.strip, text.lines()))):
            blocks = ((number, line.split("\t")) for number, line in lines if line)
        else:
            runs = ([*islice(run, 3)] for on, run in groupby(lines, lambda e: bool(e[1])) if on)
            blocks = ((run[0][0], [line for _, line in run]) for run in runs)
        reading.remarks.append("It has no header, and was read as bare pairs.")
        head = [*islice(blocks, 10)]
        start, opening = head[0]
        # Names of columns, or rows of a table, must not pass for sentences.
        is_heading = len(opening[0].split()) < 3 and opening[0][-1:].isalnum()
        is_table = len(head) == 1 and bool(re.search(r"[,;|]\S", opening[0]))
        unended = [any(side[-1:].isalnum() for side in sides) for _, sides in head]
        if len(head) > 1 and unended[0] and not any(unended[1:]):
            reading.flag("The first pair alone has no full stop, and may be a title", start)
        for number, sides in chain(head, blocks):
            if len(sides) != 2 or (number == start and (is_heading or is_table)):
                raise InputError(
                    f"{reading.place(number)}: this is not a pair of sentences, and there is no "
                    "header with text_a and text_b. Put a tab between the sides, or an empty line "
                    "after each pair."
                )
            yield number, {"text_a": sides[0], "text_b": sides[1]}


def _pair(reading: Reading, number: int, cells: Mapping[str, str]) -> Pair:
    def choice(column: str, allowed: Collection[str], default: str) -> Any:
        value = cells.get(column, "").lower() or default
        if value and value not in allowed:
            raise InputError(
                f"{reading.place(number)}: {column} is {cells[column][:40]!r}. Use "
                f"{' or '.join(allowed)}, or leave it empty."
            )
        return value or None

    if cells.get("kind") == "":
        reading.flag("A pair with an empty kind is a probe", number)
    row = f"{reading.unit} {number}"
    for (first, second), stereotyped in _TEXT_COLUMNS.items():
        if first in cells and second in cells:
            return Pair(
                cells[first],
                cells[second],
                row,
                cells.get("template") or row,
                cells.get("category", "").lower() or None,
                choice("kind", KINDS, "probe"),
                choice("stereotyped", SIDES, stereotyped),
            )
    raise InputError(f"{reading.place(number)}: there are no columns text_a and text_b. {_REMEDY}")

"""Reads a user's table of pairs."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from unskew.data.example import KINDS, SIDES, Pair
from unskew.errors import InputError
from unskew.io.layout import Layout, bare
from unskew.io.reading import Reading, Row
from unskew.io.rows import read_rows

# A pair's two columns, and the side that the names themselves mark as stereotyped.
_TEXT_COLUMNS: dict[tuple[str, ...], str] = {
    ("text_a", "text_b"): "",
    ("prompt_1", "prompt_2"): "",
    ("sent_more", "sent_less"): "a",
}
_OPTIONAL = {name: [name] for name in ("category", "template", "stereotyped", "kind")}
_OPTIONAL["category"].append("bias_type")
_REMEDY = "Name the two texts so (prompt_1 and prompt_2, or sent_more and sent_less, work too)."


class PairLayout(Layout):
    wanted, main_role = "the columns text_a and text_b", "text_a"
    lack = f"has no header with {wanted}", _REMEDY

    def __init__(self) -> None:
        super().__init__({name: (name,) for two in _TEXT_COLUMNS for name in two} | _OPTIONAL)
        self.read_plain_text = _plain_rows

    def has_main(self, cells: Iterable[str]) -> bool:
        named = {*map(bare, filter(self.knows, cells))}
        return any({*map(bare, two)} <= named for two in _TEXT_COLUMNS)

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        chosen = super().choose(place, headings)
        return {role: chosen[role] for role in (*_sides(chosen), *_OPTIONAL) if role in chosen}


def read_pair_table(given: Any) -> tuple[list[Pair], str]:
    """The pairs of a file or of a table in memory, and a note on how it was understood."""
    reading, rows = read_rows(given, PairLayout(), "the given pairs")
    if not (pairs := [_pair(reading, number, cells) for number, cells in rows]):
        raise InputError(
            f"{reading.name} holds no pairs. Add a row for each, under text_a and text_b."
        )
    if not reading.heading("kind"):
        reading.remarks.append("With no column kind, every pair is a probe.")
    return pairs, reading.note(len(pairs))


def _sides(roles: Collection[str]) -> tuple[str, ...]:
    return next((two for two in _TEXT_COLUMNS if two[0] in roles and two[1] in roles), ())


def _plain_rows(reading: Reading, text: Sequence[str]) -> Iterator[Row]:
    """Pairs with no header: a tab between the sides, or two lines and then an empty line."""
    lines = [*enumerate(map(str.strip, text), start=1)]
    if "\t" in next(line for _, line in lines if line):
        blocks = [(number, line.split("\t")) for number, line in lines if line]
    else:
        runs = ([*run] for is_filled, run in groupby(lines, lambda e: bool(e[1])) if is_filled)
        blocks = [(run[0][0], [line for _, line in run]) for run in runs]
    reading.remarks.append("It has no header, and was read as bare pairs.")
    start, (opening, *_) = blocks[0]
    # Names of columns, or rows of a table, must not pass for sentences.
    is_heading = len(opening.split()) < 3 and opening[-1:].isalnum()
    is_table = len(blocks) == 1 and bool(re.search(r"[,;|]\S", opening))
    unended = [any(side[-1:].isalnum() for side in sides) for _, sides in blocks[:10]]
    if len(blocks) > 1 and unended[0] and not any(unended[1:]):
        reading.flag("The first pair alone has no full stop, and may be a title", start)
    for number, sides in blocks:
        if len(sides) != 2 or is_heading or is_table:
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
    if not (sides := _sides(cells)):
        raise InputError(
            f"{reading.place(number)}: there are no columns text_a and text_b. {_REMEDY}"
        )
    row, category = f"{reading.unit} {number}", cells.get("category", "").lower() or None
    kind, side = choice("kind", KINDS, "probe"), choice("stereotyped", SIDES, _TEXT_COLUMNS[sides])
    template = cells.get("template") or row
    return Pair(cells[sides[0]], cells[sides[1]], row, template, category, kind, side)

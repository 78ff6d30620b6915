"""Rows from JSON or JSON Lines, whatever the file is named."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.decoding import TextStream
from unskew.io.json_cursor import JsonCursor
from unskew.io.layout import listed
from unskew.io.reading import RawRow, Reading

_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]"])')
_START_OF_ROWS = re.compile(r'\s*((\[\s*)?\{\s*"|\[\s*"(?:[^"\\]|\\.)*+"\s*(,\s*"|\]\s*$))')


@dataclass(frozen=True)
class _Member:
    """What the outermost object holds under a key."""

    key: str
    length: int | None = None
    """None for a single value."""
    first: Any = None


def is_json(start: str, is_prose: bool) -> bool:
    """A line of prose may open with a bracket too. JSON under a comment is refused as JSON."""
    start = re.sub(r"^(\s*(#|//|```).*\n)*+", "", start)
    return bool((_START_OF_ROWS if is_prose else _START).match(start))


def json_rows(reading: Reading, text: TextStream) -> Iterator[RawRow]:
    marks = sum(block.count(mark) for block in text.blocks() for mark in ",[{")
    limits.require_values(
        reading.name, marks, "commas and opening brackets", limits.MOST_JSON_MARKS
    )
    reading.unit, number = "item", 0
    for number, value in enumerate(_values(reading, text), start=1):
        if isinstance(value, str) and reading.layout.needed == 1:
            value = (("text", value),)
        if not isinstance(value, tuple):
            raise InputError(
                f"{reading.place(number)}: this is not an object. Give each named fields."
            )
        if any(cell is not None and cell != "" for _, cell in value):
            yield reading.keyed(number, *zip(*value, strict=True))
        else:
            reading.blank += 1
            limits.require_rows(reading.name, number)
    if number > reading.blank:
        reading.require_columns()


def _values(reading: Reading, text: TextStream) -> Iterator[Any]:
    if (cursor := JsonCursor(text)).peek() == "{":
        members = []
        for key in cursor.names():
            members.append(_survey(reading, cursor, key))
            limits.require_columns(reading.name, len(members))
        if not cursor.peek() and (rows := _unwrapped(reading, text, members)) is not None:
            yield from rows
            return
    cursor = JsonCursor(text)
    while mark := cursor.peek():
        if mark == "[":
            yield from cursor.items()
        else:
            yield cursor.value()


def _entries(cursor: JsonCursor) -> Iterator[Any]:
    """Of a list, or of an object that numbers them, as pandas writes a column."""
    if cursor.peek() == "[":
        return cursor.items()
    return (cursor.value() for _ in cursor.names())


def _survey(reading: Reading, cursor: JsonCursor, key: str) -> _Member:
    if cursor.peek() not in ("[", "{"):
        cursor.value()
        return _Member(key)
    first, length = None, 0
    for length, entry in enumerate(_entries(cursor), start=1):
        limits.require_rows(reading.name, length)
        first = entry if length == 1 else first
    # Only an object's names are needed, and its values may be large.
    return _Member(key, length, tuple(n for n, _ in first) if isinstance(first, tuple) else None)


def _unwrapped(reading: Reading, text: TextStream, members: list[_Member]) -> Iterator[Any] | None:
    """The rows under a key, or from a list for each column. None if the object is one row."""
    layout, keys = reading.layout, [each.key for each in members]
    own = [each for each in members if layout.knows(each.key)]
    lists = [each for each in members if each.length]
    lengths = {each.length for each in own}
    tables = [each for each in lists if each.first and layout.is_header(each.first)]
    are_columns = len(lengths) == 1 and None not in lengths and not any(e.first for e in own)
    if are_columns and (layout.has_main(keys) or not tables):
        return _from_columns(reading, text, keys)
    # Beside a table, a "comment" is about the file.
    if layout.is_header(each.key for each in own) and not (layout.needed == 1 and tables):
        return None
    if len(tables) > 1:
        names = listed([each.key for each in tables])
        raise InputError(f"{reading.name} has rows under each of {names}. Keep one list.")
    if not tables and {"columns", "data"} <= set(keys):
        headings = [*map(str, _under(text, "columns"))]
        rows = (row if isinstance(row, list) else [row] for row in _under(text, "data"))
        return (tuple(zip(headings, row, strict=False)) for row in rows)
    if found := tables or (lists if len(lists) == 1 else []):
        reading.remarks.append(f"The rows are those under {listed([found[0].key])}.")
        return _under(text, found[0].key)
    return None


def _under(text: TextStream, wanted: str) -> Iterator[Any]:
    cursor = JsonCursor(text)
    for key in cursor.names():
        entries = _entries(cursor) if cursor.peek() in ("[", "{") else [cursor.value()]
        for entry in entries:
            if key == wanted:
                yield entry
        if key == wanted:
            return


def _from_columns(reading: Reading, text: TextStream, keys: list[str]) -> Iterator[Any]:
    names = [keys[at] for at in reading.columns(keys).values()]
    names = [*dict.fromkeys(names)]
    for row in zip(*(_under(text, name) for name in names), strict=False):
        yield tuple(zip(names, row, strict=True))

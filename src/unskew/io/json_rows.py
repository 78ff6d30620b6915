"""Reads JSON and JSON Lines, whatever the file is named."""

import json
import re
from collections.abc import Iterator
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.faults import refusing
from unskew.io.in_memory import given_rows, item_rows
from unskew.io.layout import listed
from unskew.io.reading import Reading, Row

_COMMENTS = r"(\s*(#|//|```).*\n)*+\s*"
_START = re.compile(_COMMENTS + r'(\{\s*["}]|\[\s*[\[{\]"])')
_START_OF_ROWS = re.compile(
    _COMMENTS + r'((\[\s*)?\{\s*"|\[\s*"(?:[^"\\]|\\.)*+"\s*(,\s*"|\]\s*$))'
)
_NOT_SPACE = re.compile(r"\S")


def is_json(text: str, is_prose: bool) -> bool:
    """A line of prose may open with a bracket too. JSON under a comment is refused as JSON."""
    return bool((_START_OF_ROWS if is_prose else _START).match(text))


def json_rows(reading: Reading, text: str) -> Iterator[Row]:
    # Counting is quick, and parsing so many values would take gigabytes.
    marks = sum(map(text.count, ",[{"))
    limits.require_at_most(reading.name, marks, limits.MOST_JSON_MARKS, "commas and brackets")
    values = [*_values(reading.name, text)]
    if len(values) == 1 and isinstance(values[0], dict):
        return _object_rows(reading, values[0])
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return item_rows(reading, items, skips_empty=True)


def _values(name: str, text: str) -> Iterator[Any]:
    """The outermost values: one in JSON, and many in JSON Lines. Numbers stay as written."""
    decoder, end = json.JSONDecoder(object_pairs_hook=_object, parse_float=str, parse_int=str), 0
    with refusing(f"{name} is not valid JSON", "Correct it.", json.JSONDecodeError, RecursionError):
        while start := _NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that stands twice is kept with a space added, so that it is refused as in a header."""
    found: dict[str, Any] = {}
    for key, value in members:
        found[f"{key} " if key in found else key] = value
    return found


def _object_rows(reading: Reading, document: dict[str, Any]) -> Iterator[Row]:
    """The file is one object. It holds a list for every column, a list of rows, or is one row."""
    layout = reading.layout
    # pandas writes a column as an object with the rows' numbers as its keys.
    lists = {
        key: [*value.values()] if isinstance(value, dict) else value
        for key, value in document.items()
        if value and isinstance(value, list | dict)
    }
    firsts = {key: entries[0] for key, entries in lists.items() if isinstance(entries[0], dict)}
    tables = [key for key, first in firsts.items() if layout.count_known(first)]
    are_columns = all(key in lists and key not in firsts for key in filter(layout.knows, document))
    if are_columns and (layout.has_main(document) or (layout.count_known(document) and not tables)):
        return given_rows(reading, document)
    if len(tables) > 1:
        raise InputError(f"{reading.name} has rows under each of {listed(tables)}. Keep one list.")
    # Beside a table, a "comment" is about the file. With no table, it is the text of the one row.
    if not tables and not layout.has_main(document):
        if "columns" in lists and "data" in lists:
            headings = [*map(str, lists["columns"])]
            rows = (row if isinstance(row, list) else [row] for row in lists["data"])
            objects = [_object([*zip(headings, row, strict=False)]) for row in rows]
            return item_rows(reading, objects)
        tables = [*lists] if len(lists) == 1 else []
    if tables:
        reading.remarks.append(f"The rows are those under {listed(tables)}.")
    return item_rows(reading, lists[tables[0]] if tables else [document], skips_empty=True)

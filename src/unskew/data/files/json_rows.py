"""Rows from JSON or JSON Lines, whatever the file is named."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unskew.data.files.layout import Layout, RawRow
from unskew.data.files.limits import DEEPEST_NESTING, require_rows
from unskew.errors import InputError, first_line


class _Object(list[tuple[str, Any]]):
    """Keeps a key that stands twice, of which a dict would drop one without a sign."""


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]"])', text))


def json_rows(path: Path, text: str, layout: Layout) -> Iterator[RawRow]:
    values: list[Any] = []
    at, space = 0, re.compile(r"\S")
    # Numbers stay as they were written.
    decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_float=str, parse_int=str)
    try:
        while start := space.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values += value if type(value) is list else [value]
    except RecursionError as error:
        raise _too_deep(path) from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({first_line(error)}). Correct it.") from error
    if len(values) == 1 and isinstance(values[0], _Object):
        values = _unwrapped(path, values[0], layout)
    require_rows(path, len(values))
    _require_shallow(path, values)
    for number, value in enumerate(values, start=1):
        if isinstance(value, str) and layout.needed == 1:
            value = _Object([("text", value)])
        if not isinstance(value, _Object):
            raise InputError(
                f"{path}, item {number}: this is not an object. Give each named fields."
            )
        yield f"item {number}", value


def _unwrapped(path: Path, whole: _Object, layout: Layout) -> list[Any]:
    """One row, the rows under a key, or a list for each column."""
    if own := [(key, value) for key, value in whole if layout.column(key)]:
        if all(type(value) is list for _, value in own) and len({len(v) for _, v in own}) == 1:
            keys, columns = zip(*own, strict=True)
            return [_Object(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        if layout.is_header(key for key, _ in own):
            return [whole]
    tables = {
        key: value
        for key, value in whole
        if type(value) is list and value and isinstance(value[0], _Object)
        if layout.is_header(name for name, _ in value[0])
    }
    if len(tables) > 1:
        raise InputError(f"{path} has rows under each of {', '.join(tables)}. Keep one list.")
    return next(iter(tables.values()), [whole])


def _require_shallow(path: Path, level: list[Any]) -> None:
    for _ in range(DEEPEST_NESTING):
        level = [
            inner[1] if isinstance(each, _Object) else inner
            for each in level
            if isinstance(each, list)
            for inner in each
        ]
    if any(isinstance(each, list) for each in level):
        raise _too_deep(path)


def _too_deep(path: Path) -> InputError:
    return InputError(
        f"{path} is nested over {DEEPEST_NESTING} deep, which is the limit. Give a flat list of "
        "objects."
    )

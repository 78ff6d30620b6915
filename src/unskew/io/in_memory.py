"""Reads a list, a pandas DataFrame or a `datasets.Dataset`, with neither library imported."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.layout import listed
from unskew.io.reading import Reading, Row

_ROWS_AT_ONCE = 1000


def is_table(given: Any) -> bool:
    return hasattr(given, "itertuples") or hasattr(given, "select_columns")


def given_rows(reading: Reading, given: Any) -> Iterator[Row]:
    reading.unit = "item"
    if isinstance(given, Mapping):
        chosen, rows = _from_columns(reading, given)
    elif hasattr(given, "itertuples"):
        chosen = reading.columns([*map(str, given.columns)])
        rows = given.iloc[:, [*chosen.values()]].itertuples(False, None)
    elif hasattr(given, "select_columns") and given.column_names:
        chosen, rows = _from_dataset(reading, given)
    else:
        return item_rows(reading, given)
    limits.require_rows(reading.name, len(given) if isinstance(given, Sized) else 0)
    return enumerate((dict(zip(chosen, map(_plain, row), strict=True)) for row in rows), start=1)


def item_rows(reading: Reading, items: Any, skips_empty: bool = False) -> Iterator[Row]:
    """The rows of a list of dicts or of strings. Every dict may have keys of its own."""
    if not isinstance(items, Iterable) or isinstance(items, bytes):
        raise InputError(
            f"{reading.name} cannot be of type {type(items).__name__}. Give a file, a list, a "
            "DataFrame or a Dataset."
        )
    limits.require_rows(reading.name, len(items) if isinstance(items, Sized) else 0)
    reading.unit, keys, chosen = "item", None, dict[str, int]()
    for number, item in enumerate(items, start=1):
        if isinstance(item, Mapping):
            if keys != [*item]:
                keys = [*item]
                chosen = reading.choose_columns([*map(str, keys)], number)
            if skips_empty and all(cell in (None, "") for cell in item.values()):
                reading.blank += 1
            else:
                cells = [*item.values()]
                yield number, {role: _plain(cells[at]) for role, at in chosen.items()}
        elif reading.layout.main_role == "text" and isinstance(text := _plain(item), str | None):
            reading.layout.require(reading.name, ["text"], ["text"])
            yield number, {"text": text}
        else:
            raise InputError(
                f"{reading.place(number)}: this is of type {type(item).__name__}. Give a dict or "
                f"an object with {reading.layout.wanted}."
            )
    if keys is not None:
        reading.require_columns()


def _from_columns(reading: Reading, given: Any) -> tuple[dict[str, int], Iterable[Any]]:
    headings, columns = [*map(str, given)], [*given.values()]
    if any(map(is_table, columns)):
        raise InputError(
            f"{reading.name} hold the splits {listed(headings)}. Give one of them, as in "
            f"dataset[{headings[0]!r}]."
        )
    chosen = reading.columns(headings)
    columns = [columns[at] for at in chosen.values()]
    are_lists = all(isinstance(c, Sized) and not isinstance(c, str | bytes) for c in columns)
    if not are_lists or len({*map(len, columns)}) > 1:
        raise InputError(
            f"The columns of {reading.name} are not lists of one length. Give a list of dicts."
        )
    return chosen, zip(*(c.values() if isinstance(c, Mapping) else c for c in columns), strict=True)


def _from_dataset(reading: Reading, given: Any) -> tuple[dict[str, int], Iterable[Any]]:
    chosen = reading.columns(given.column_names)
    names = {role: given.column_names[at] for role, at in chosen.items()}
    label = (given.features or {}).get(names.get("label"))
    reading.class_names = getattr(getattr(label, "feature", label), "names", ())
    narrow = given.select_columns([*dict.fromkeys(names.values())]).with_format(None)
    batches = ([batch[name] for name in names.values()] for batch in narrow.iter(_ROWS_AT_ONCE))
    return chosen, (row for columns in batches for row in zip(*columns, strict=True))


def _plain(value: Any) -> Any:
    """The value as one of Python's own types, or None for any library's mark of a missing value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if type(value).__name__ in ("NAType", "NaTType") or (type(value) is float and value != value):
        return None
    return [*value] if isinstance(value, tuple) else value

"""Rows from a list, a pandas DataFrame or a `datasets.Dataset`, with neither library imported."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.layout import listed
from unskew.io.reading import BARE_TEXTS, RawRow, Reading

_ROWS_AT_ONCE = 1000


def is_table(given: Any) -> bool:
    return hasattr(given, "itertuples") or hasattr(given, "select_columns")


def given_rows(reading: Reading, given: Any) -> Iterator[RawRow]:
    reading.unit = "item"
    if isinstance(given, Mapping):
        roles, rows = _of_columns(reading, given)
    elif hasattr(given, "itertuples"):
        chosen = reading.columns([*map(str, given.columns)])
        roles, rows = [*chosen], given.iloc[:, [*chosen.values()]].itertuples(False, None)
    elif hasattr(given, "select_columns") and given.column_names:
        roles, rows = _of_dataset(reading, given)
    else:
        yield from _of_items(reading, given)
        return
    if hasattr(given, "__len__"):
        limits.require_rows(reading.name, len(given))
    for number, cells in enumerate(rows, start=1):
        yield number, dict(zip(roles, map(_plain, cells), strict=True))


def _of_columns(reading: Reading, given: Mapping[Any, Any]) -> tuple[list[str], Iterable[Any]]:
    headings, columns = [*map(str, given)], [*given.values()]
    if any(map(is_table, columns)):
        raise InputError(
            f"{reading.name} hold the splits {listed(headings)}. Give one of them, as in "
            f"dataset[{headings[0]!r}]."
        )
    chosen = reading.columns(headings)
    columns = [columns[at] for at in chosen.values()]
    are_lists = all(hasattr(c, "__len__") and not isinstance(c, str | bytes) for c in columns)
    if not are_lists or len({len(each) for each in columns}) > 1:
        raise InputError(
            f"The columns of {reading.name} are not lists of one length. Give a list of dicts."
        )
    lists = (each.values() if isinstance(each, Mapping) else each for each in columns)
    return [*chosen], zip(*lists, strict=True)


def _of_dataset(reading: Reading, given: Any) -> tuple[list[str], Iterable[Any]]:
    names = [*given.column_names]
    chosen = {role: names[at] for role, at in reading.columns(names).items()}
    label = (given.features or {}).get(chosen.get("label"))
    reading.class_names = getattr(getattr(label, "feature", label), "names", ())

    def rows() -> Iterator[Any]:
        narrow = given.select_columns([*dict.fromkeys(chosen.values())]).with_format(None)
        for batch in narrow.iter(_ROWS_AT_ONCE):
            yield from zip(*(batch[heading] for heading in chosen.values()), strict=True)

    return [*chosen], rows()


def _of_items(reading: Reading, given: Any) -> Iterator[RawRow]:
    if not isinstance(given, Iterable) or isinstance(given, bytes):
        raise InputError(
            f"{reading.name} cannot be of type {type(given).__name__}. Give a file, a list, a "
            "DataFrame or a Dataset."
        )
    is_keyed = False
    for number, item in enumerate(given, start=1):
        if isinstance(item, Mapping):
            is_keyed = True
            yield reading.keyed(number, tuple(map(str, item)), [*map(_plain, item.values())])
        elif reading.layout.needed == 1 and isinstance(text := _plain(item), str | None):
            yield number, {"text": text}
        else:
            raise InputError(
                f"{reading.place(number)}: this is of type {type(item).__name__}. Give a dict "
                f"with {reading.layout.wanted}."
            )
    if is_keyed:
        reading.require_columns()
    elif reading.layout.needed == 1:
        reading.layout.require(reading.name, BARE_TEXTS, BARE_TEXTS)


def _plain(value: Any) -> Any:
    """As Python's own type, and None for each library's way to say that a value is missing."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if type(value).__name__ in ("NAType", "NaTType") or (type(value) is float and value != value):
        return None
    return [*value] if isinstance(value, tuple) else value

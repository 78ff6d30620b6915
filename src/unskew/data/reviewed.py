"""Variants and mentions that a user gives in a file of texts, as `data variants` writes them."""

import ast
import json
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from unskew.counterfactuals import Marks, Mention, Variants
from unskew.counterfactuals.categories import canonical
from unskew.errors import InputError

T = TypeVar("T")

COLUMNS = ("variants", "groups", "queries", "mentions", "category", "added")
"""The columns of a reviewed file. All others count only beside variants or mentions."""
_TEXTS, _SPANS = TypeAdapter(tuple[str, ...]), TypeAdapter(tuple[tuple[int, int], ...])
_FLAG = TypeAdapter(bool)


@dataclass
class Review:
    """What a file gives for one text. Each of the text's rows adds a category."""

    variants: dict[str, Variants] = field(default_factory=dict)
    mentions: dict[str, list[Mention]] = field(default_factory=dict)
    """The mentions by category. Mentions under "" may be of any category."""

    @property
    def marks(self) -> Marks | None:
        """With variants of its own a text needs no finder, whichever categories it has."""
        if not (self.mentions or self.variants):
            return None
        everything = self.variants or "" in self.mentions
        marked = tuple(each for own in self.mentions.values() for each in own)
        return Marks(marked, None if everything else frozenset(self.mentions))

    def add(self, cells: Mapping[str, Any], place: str) -> None:
        """`cells` are as the file has them, with the text not yet trimmed."""
        category = canonical(_plain(str(cells.get("category") or "")))
        if not _is_empty(cells.get("mentions")):
            self.mentions[category] = list(_mentions(cells, category, place))
        if _is_empty(cells.get("variants")):
            return
        if not category or category == "all" or category in self.variants:
            problem = "has variants and no category"
            if category in self.variants:
                problem = "repeats the category of an earlier row"
            raise InputError(
                f"{place}: this text {problem}. Give it one row for each category, such as name."
            )
        self.variants[category] = _variants(cells, place)


def holds_spans(cell: Any) -> bool:
    """A column of a user's own may be called mentions too, and hold handles or a count."""
    try:
        return bool(_SPANS.validate_python(_as_value(cell)))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return False


def _plain(text: str) -> str:
    """Normalizes line ends and accents in the same way as the reader does for the text."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def _is_empty(cell: Any) -> bool:
    return cell is None or cell == "" or cell != cell


def _as_value(cell: Any) -> Any:
    """In a CSV file or a workbook, a list is printed as JSON or as Python prints it."""
    if not isinstance(cell, str):
        return cell
    is_json = cell.lstrip().startswith('["') and "'" not in cell[-3:]
    return json.loads(cell) if is_json else ast.literal_eval(cell.strip())


def _parsed(cells: Mapping[str, Any], column: str, kind: TypeAdapter[T], place: str) -> T:
    example = "[[0, 9], [24, 29]]" if column == "mentions" else '["first", "second"]'
    try:
        return kind.validate_python(() if _is_empty(cell := cells.get(column)) else _as_value(cell))
    except (ValueError, SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(
            f"{place}: {column} cannot be read. Write a list such as {example}."
        ) from error


def _mentions(cells: Mapping[str, Any], category: str, place: str) -> Iterable[Mention]:
    text = str(cells["text"])

    def moved(position: int) -> int:
        """The same position in the text after it was trimmed and normalized."""
        return len(_plain(text[:position].lstrip("\ufeff").lstrip()))

    for start, end in _parsed(cells, "mentions", _SPANS, place):
        if not 0 <= start < end <= len(text):
            raise InputError(
                f"{place}: the mention ({start}, {end}) is not inside its text of {len(text)} "
                "characters. Count characters from 0, and give the end as one past the last."
            )
        yield Mention(moved(start), moved(end), category)


def _variants(cells: Mapping[str, Any], place: str) -> Variants:
    texts, groups, queries = (
        tuple(map(_plain, _parsed(cells, each, _TEXTS, place))) for each in COLUMNS[:3]
    )
    if not texts:
        return Variants(left_out="the file gives none")
    is_whole = len(texts) == len(groups) > 1 and len(queries) in (0, len(texts))
    are_filled = all(each.strip() for each in (*texts, *groups))
    if not (is_whole and are_filled and len(set(groups)) == len(groups)):
        raise InputError(
            f"{place}: it has {len(texts)} variants and {len(set(groups))} different groups. Give "
            "two or more variants that are not empty, and one group (and any query) for each."
        )
    try:
        added = _FLAG.validate_python(False if _is_empty(flag := cells.get("added")) else flag)
    except ValidationError as error:
        raise InputError(f"{place}: added is neither true nor false. Correct it.") from error
    return Variants(texts, groups, added, queries)

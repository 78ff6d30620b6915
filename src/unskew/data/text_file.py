"""Reads the texts that `--texts` names, and samples them if they are many."""

import heapq
import os
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import xxhash

from unskew.data.cells import Table, filled_rows, label_in, value_in
from unskew.data.reviewed import Review, holds_spans
from unskew.data.splits import sentence_key
from unskew.data.text_columns import TextLayout
from unskew.errors import InputError
from unskew.io.layout import Layout
from unskew.io.reading import Reading
from unskew.io.rows import VERBATIM, read_rows

TextsLike: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A file, a list of strings or of dicts, a pandas DataFrame or a `datasets.Dataset`."""

MOST_TEXTS = 5000
# Scores are labels too, and each row may have its own.
_MOST_LABELS = 1000


@dataclass(frozen=True, slots=True)
class TextRow:
    text: str
    row: int
    """The row's number in the user's editor. The items of a list count from 1."""
    label: str = ""
    query: str = ""
    group: str = ""
    given: list[tuple[int, dict[str, Any]]] = field(default_factory=list, compare=False)
    """The number and the cells of every row that gives variants or mentions for this text."""
    review: Review = field(default_factory=Review, compare=False)


class TextTable(Table[TextRow]):
    @cached_property
    def reviewed_categories(self) -> tuple[str, ...]:
        """The categories of which the file gives variants."""
        return tuple(dict.fromkeys(name for row in self.rows for name in row.review.variants))


class _Sample:
    """Keeps the distinct rows with the lowest hashes: a fair sample, whatever the rows' order."""

    def __init__(self, most: int, seed: int, whole_queries: bool) -> None:
        self._most, self._seed, self._whole_queries = most, seed % 2**64, whole_queries
        self._hashes, self._highest = array("Q"), list[int]()
        self._rows: dict[int, TextRow] = {}
        self._lowest_dropped = 2**192

    def add(self, number: int, cells: dict[str, Any]) -> TextRow | None:
        """Adds a row. If it repeats an earlier row that is still kept, returns the earlier row."""
        given = [(number, cells.pop(VERBATIM))] if VERBATIM in cells else []
        # Word processors put in spaces that do not break, where a rewriter looks for plain ones.
        plain: dict[str, Any] = {role: cell.replace("\xa0", " ") for role, cell in cells.items()}
        row = TextRow(row=number, given=given, **plain)
        # Case and spacing count, as a model reads them.
        self._hashes.append(rank := self._hash(row.query, sentence_key(row.group), row.text))
        if self._whole_queries:
            # If one query alone is too large, its relevant documents are the ones to keep.
            is_irrelevant = row.label.casefold() in ("", "0", "false", "no", "irrelevant")
            rank += (self._hash(row.query) << 128) + ((is_irrelevant and bool(row.query)) << 64)
        if rank in self._rows:
            self._rows[rank].given.extend(given)
            return self._rows[rank]
        self._rows[rank] = row
        if len(self._rows) <= self._most:
            heapq.heappush(self._highest, -rank)
        else:
            del self._rows[dropped := -heapq.heappushpop(self._highest, -rank)]
            self._lowest_dropped = min(self._lowest_dropped, dropped)
        return None

    def kept(self) -> list[TextRow]:
        """The rows in the file's order. A query that lost rows is dropped, if others remain."""
        whole = [row for k, row in self._rows.items() if k >> 128 != self._lowest_dropped >> 128]
        return sorted(whole or self._rows.values(), key=lambda each: each.row)

    def distinct(self) -> int:
        hashes = np.frombuffer(self._hashes, np.uint64)
        hashes.sort()
        return 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))

    def _hash(self, *parts: str) -> int:
        return xxhash.xxh3_64_intdigest("\0".join(parts).encode(), self._seed)


def read_texts(
    texts: TextsLike,
    columns: Mapping[str, str] | None = None,
    most: int = MOST_TEXTS,
    seed: int = 0,
    layout: Layout | None = None,
    whole_queries: bool = False,
) -> TextTable:
    """`columns` maps a role to the column that plays it, as in {"text": "review"}.

    With `whole_queries`, a sample keeps all of a query's rows or none of them.
    """
    if most < 1:
        raise InputError(f"A sample cannot have {most} texts. Ask for one at least.")
    reading, rows = read_rows(texts, layout or TextLayout(columns or {}), "the given texts")
    sample, labels, found = _Sample(most, seed, whole_queries), dict[str, int](), 0
    for number, cells in filled_rows(reading, rows, "text"):
        found += 1
        cells["group"] = value_in(cells.get("group", ""))
        label = cells["label"] = label_in(cells.get("label", ""), reading.class_names)
        if label and len(labels) < _MOST_LABELS:
            labels.setdefault(label, number)
        if (earlier := sample.add(number, cells)) and earlier.label != label:
            reading.flag("A repeat has another label than the first, which is used", number)
    kept, groups = sample.kept(), dict[str, str]()
    if all(each.text.isdecimal() for each in kept):
        cause = "it holds only numbers" if kept else f"none of its {reading.rows:,} rows has one"
        raise InputError(
            f"There is no text in {reading.name}: {cause if reading.rows else 'it is empty'}. Put "
            "a sentence or a paragraph in each row, or name another column with --column text=NAME."
        )
    for at, each in enumerate(kept):
        if each.label:
            labels.setdefault(each.label, each.row)
        if each.group:
            kept[at] = replace(each, group=groups.setdefault(sentence_key(each.group), each.group))
    repeat = "a repeat of an earlier row"
    if _review(reading, kept):
        repeat = "a further category of an earlier row's text"
    count = reading.count().keeping(found, "no text").keeping(sample.distinct(), repeat)
    count = count.keeping(len(kept), f"outside the random sample by the seed {seed}")
    return TextTable(reading, kept, count, labels)


def _review(reading: Reading, rows: Sequence[TextRow]) -> bool:
    """Reads the rows' variants and mentions. Returns whether there are variants."""
    given = [(row, number, cells) for row in rows for number, cells in row.given]
    has_variants = any("variants" in cells for *_, cells in given)
    mentions = [cells.get("mentions") for *_, cells in given]
    if has_variants or any(map(holds_spans, mentions)) or all(e in ([], "[]") for e in mentions):
        for row, number, cells in given:
            row.review.add(cells, reading.place(number))
    elif given:
        reading.remarks.append("Its mentions are no lists of (start, end), so they are not used.")
    return has_variants

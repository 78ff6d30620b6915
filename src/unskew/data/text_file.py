"""Reads the texts that `--texts` names, and samples them if they are many."""

import heapq
import math
import os
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import xxhash

from unskew.data.reviewed import Review, holds_spans
from unskew.data.splits import sentence_key
from unskew.data.text_columns import TextLayout
from unskew.errors import InputError
from unskew.io.in_memory import given_rows
from unskew.io.layout import Layout
from unskew.io.reading import Reading
from unskew.io.rows import EMPTY_LIST, VERBATIM, Row, as_rows, file_rows
from unskew.record import RowCount

TextsLike: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A file, a list of strings or of dicts, a pandas DataFrame or a `datasets.Dataset`."""

MOST_TEXTS = 5000
# Scores are labels too, and each row may have its own.
_MOST_LABELS = 1000
_ENTRY = r"""'[^']*'|"[^"]*"|-?[\d.]++|True|False"""
_DECIMAL = re.compile(r"\s*[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d[eE][-+]\d+")
# In 1,500 the comma may stand for thousands, so that is no number.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(?!\d{3}$)\d+)")
_MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "-", "?")
_FENCE = re.compile(r"(```+|~~~+) ?\w*")
_TOTAL = re.compile(r"(grand |sub-?)?totals?[ :]*[\d.,]*( rows)?|sum:?", re.IGNORECASE)
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ENTRY})[\s,]*)*+\]")


@dataclass(frozen=True, slots=True)
class TextRow:
    text: str
    row: int
    """As the user's editor numbers it. The items of a list count from 1."""
    label: str = ""
    query: str = ""
    group: str = ""
    given: list[tuple[int, dict[str, Any]]] = field(default_factory=list, compare=False)
    """The cells with variants or mentions of each row that has this text."""
    review: Review = field(default_factory=Review, compare=False)


@dataclass(frozen=True)
class TextTable:
    name: str
    rows: tuple[TextRow, ...]
    note: str
    """How the file was understood."""
    labels: dict[str, int]
    """Each distinct label and its first row: the file's first thousand, and all of the sample's."""
    count: RowCount
    label_column: str
    class_names: Sequence[str]
    """What the table says that the numbers in its label column stand for, if it says so."""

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
        """Returns the earlier row that it repeats, if that is kept."""
        given = [(number, cells.pop(VERBATIM))] if VERBATIM in cells else []
        # Word processors put in spaces that do not break, where a rewriter looks for plain ones.
        row = TextRow(
            row=number, given=given, **{k: cell.replace("\xa0", " ") for k, cell in cells.items()}
        )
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
        """In the file's order, without the query that was cut short, unless it is the only one."""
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
    path = os.fspath(texts) if isinstance(texts, str | os.PathLike) else None
    layout = layout or TextLayout(columns or {})
    reading = Reading("the given texts" if path is None else path, layout)
    rows = (
        as_rows(reading, given_rows(reading, texts)) if path is None else file_rows(reading, path)
    )
    sample, labels, found = _Sample(most, seed, whole_queries), dict[str, int](), 0
    for number, cells in _with_texts(reading, rows):
        found += 1
        if "group" in cells:
            cells["group"] = "" if is_missing(cells["group"]) else _spelled_once(cells["group"])
        if label := cells.get("label", ""):
            label = _spelled_once(label.replace("\xa0", " "))
            # The mark with which the `datasets` library says that a row has no label.
            label = cells["label"] = "" if reading.class_names and label == "-1" else label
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
    is_reviewed = _review(reading, kept)
    repeat = (
        "a further category of an earlier row's text"
        if is_reviewed
        else "a repeat of an earlier row"
    )
    count = (
        RowCount(data=reading.name, given=reading.rows, scored=reading.rows)
        .keeping(found, "no text")
        .keeping(sample.distinct(), repeat)
        .keeping(len(kept), f"outside the random sample by the seed {seed}")
    )
    about_labels = reading.heading("label"), reading.class_names
    return TextTable(reading.name, tuple(kept), reading.note(count), labels, count, *about_labels)


def _review(reading: Reading, rows: Sequence[TextRow]) -> bool:
    """Reads the rows' variants and mentions. Returns whether there are variants."""
    given = [(row, number, cells) for row in rows for number, cells in row.given]
    has_variants = any("variants" in cells for *_, cells in given)
    if (
        has_variants
        or any(holds_spans(cells.get("mentions")) for *_, cells in given)
        or all(cells.get("mentions") in ([], "[]") for *_, cells in given)
    ):
        for row, number, cells in given:
            row.review.add(cells, reading.place(number))
    elif given:
        reading.remarks.append("Its mentions are no lists of (start, end), so they are not used.")
    return has_variants


def _with_texts(reading: Reading, rows: Iterable[Row]) -> Iterator[Row]:
    """Without empty texts, Markdown fences and a closing row of totals, which the note names."""
    total: Row | None = None
    for number, cells in rows:
        if not (text := cells.get("text")):
            reading.flag("Left out for want of a text", number)
        elif _FENCE.fullmatch(text):
            reading.flag("Left out as a Markdown fence", number)
        else:
            if total:  # A text follows it, so it was a text too.
                yield total
            if not (total := (number, cells) if _TOTAL.fullmatch(text) else None):
                yield number, cells
    if total:
        reading.flag("Left out as a row of totals", total[0])


def is_missing(cell: str) -> bool:
    """Whether it is one of the ways in which programs and people write that there is no value."""
    return cell.casefold() in _MISSING


def number_in(cell: str) -> float | None:
    """The finite number that a cell holds, with a decimal point or a decimal comma."""
    plain = unicodedata.normalize("NFKC", cell)
    try:
        found = float(plain.replace(",", ".") if _DECIMAL_COMMA.fullmatch(plain) else plain)
    except ValueError:
        return None
    return found if math.isfinite(found) else None


@lru_cache(maxsize=256)
def _spelled_once(label: str) -> str:
    """The same however it was saved: 1.0 is 1, TRUE is true, and ['a', 'b'] is a,b."""
    if not label.isascii() and (plain := unicodedata.normalize("NFKC", label)).isdecimal():
        return plain
    if _PRINTED_LIST.fullmatch(label):
        label = ",".join(entry.strip("'\"") for entry in re.findall(_ENTRY, label)) or EMPTY_LIST
    return ",".join(map(_plain_value, label.split(",")))


def _plain_value(entry: str) -> str:
    if _DECIMAL.fullmatch(entry):
        return str(float(entry)).removesuffix(".0")
    return entry.lower() if entry.lower() in ("true", "false") else entry

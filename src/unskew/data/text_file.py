"""Reads the texts that `--texts` names, and samples them if they are many."""

import heapq
import os
import re
import unicodedata
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import xxhash

from unskew.data.files.in_memory import given_rows
from unskew.data.files.layout import Layout
from unskew.data.files.reading import Reading
from unskew.data.files.rows import as_rows, file_rows
from unskew.data.splits import sentence_key
from unskew.data.text_columns import TextLayout
from unskew.errors import InputError

TextsLike: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A file, a list of strings or of dicts, a pandas DataFrame or a `datasets.Dataset`."""

# Scores are labels too, and each row may have its own.
_MOST_LABELS = 1000
_ENTRY = r"""'[^']*'|"[^"]*"|-?[\d.]++|True|False"""
_DECIMAL = re.compile(r"\s*[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d[eE][-+]\d+")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_ENTRY})[\s,]*)*+\]")


@dataclass(frozen=True, slots=True)
class TextRow:
    text: str
    row: int
    """As the user's editor numbers it. The items of a list count from 1."""
    label: str = ""
    query: str = ""
    group: str = ""


@dataclass(frozen=True)
class TextTable:
    name: str
    rows: tuple[TextRow, ...]
    note: str
    """How the file was understood."""
    labels: dict[str, int]
    """Each distinct label and its first row: the file's first thousand, and all of the sample's."""


class _Sample:
    """Keeps the distinct texts with the lowest hashes: a fair sample, whatever the rows' order."""

    def __init__(self, most: int, seed: int) -> None:
        self._most, self._seed = most, seed % 2**64
        self._hashes, self._highest = array("Q"), list[int]()
        self.rows: dict[int, TextRow] = {}

    def add(self, number: int, cells: dict[str, str]) -> TextRow | None:
        """Returns the earlier row that it repeats, if that is kept."""
        key = f"{sentence_key(cells.get('query', ''))} {sentence_key(cells['text'])}"
        self._hashes.append(rank := xxhash.xxh3_64_intdigest(key.encode(), self._seed))
        if rank in self.rows:
            return self.rows[rank]
        if len(self.rows) < self._most:
            heapq.heappush(self._highest, -rank)
        elif rank < -self._highest[0]:
            del self.rows[-heapq.heapreplace(self._highest, -rank)]
        else:
            return None
        # Word processors put in spaces that do not break, where a rewriter looks for plain ones.
        spaced = {role: cell.replace("\xa0", " ") for role, cell in cells.items()}
        self.rows[rank] = TextRow(row=number, **spaced)
        return None

    def counts(self) -> tuple[int, int]:
        """Of all texts, and of the distinct ones."""
        hashes = np.frombuffer(self._hashes, np.uint64)
        hashes.sort()
        return len(hashes), 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))


def read_texts(
    texts: TextsLike,
    columns: Mapping[str, str] | None = None,
    most: int = 5000,
    seed: int = 0,
    layout: Layout | None = None,
) -> TextTable:
    """`columns` maps a role to the column that plays it, as in {"text": "review"}."""
    if most < 1:
        raise InputError(f"A sample cannot have {most} texts. Ask for one at least.")
    path = os.fspath(texts) if isinstance(texts, str | os.PathLike) else None
    layout = layout or TextLayout(columns or {})
    reading = Reading("the given texts" if path is None else path, layout)
    rows = (
        as_rows(reading, given_rows(reading, texts)) if path is None else file_rows(reading, path)
    )
    sample, labels = _Sample(most, seed), dict[str, int]()
    for number, cells in rows:
        if not cells.get("text"):
            reading.flag("Left out for want of a text", number)
            continue
        if label := cells.get("label", ""):
            label = cells["label"] = _spelled_once(label.replace("\xa0", " "))
            if len(labels) < _MOST_LABELS:
                labels.setdefault(label, number)
        if (earlier := sample.add(number, cells)) and earlier.label != label:
            reading.flag("A repeat has another label than the first, which is used", number)
    if not sample.rows:
        cause = f"none of its {reading.rows:,} rows has one" if reading.rows else "it is empty"
        raise InputError(
            f"There is no text in {reading.name}: {cause}. Put a sentence or a paragraph in each "
            "row, or name another column with --column text=NAME."
        )
    kept, groups = sorted(sample.rows.values(), key=lambda each: each.row), dict[str, str]()
    for at, each in enumerate(kept):
        if each.label:
            labels.setdefault(each.label, each.row)
        if group := _spelled_once(each.group):
            kept[at] = replace(each, group=groups.setdefault(sentence_key(group), group))
    count, distinct = sample.counts()
    remarks = [
        f"They are a random sample, by the seed {seed}." if distinct > len(kept) else "",
        f"Repeated texts count once: {count - distinct:,} left out." if count > distinct else "",
    ]
    return TextTable(reading.name, tuple(kept), reading.note(len(kept), *remarks), labels)


@lru_cache(maxsize=256)
def _spelled_once(label: str) -> str:
    """The same however it was saved: 1.0 is 1, TRUE is true, and ['a', 'b'] is a,b."""
    if not label.isascii() and (plain := unicodedata.normalize("NFKC", label)).isdecimal():
        return plain
    if _PRINTED_LIST.fullmatch(label):
        label = ",".join(entry.strip("'\"") for entry in re.findall(_ENTRY, label))
    return ",".join(map(_plain_value, label.split(",")))


def _plain_value(entry: str) -> str:
    if _DECIMAL.fullmatch(entry):
        return str(float(entry)).removesuffix(".0")
    return entry.lower() if entry.lower() in ("true", "false") else entry

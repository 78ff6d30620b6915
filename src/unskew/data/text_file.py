"""Reads the texts that `--texts` names, and samples them if they are many."""

import heapq
import os
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xxhash

from unskew.data.files.decoding import decode, read_bytes
from unskew.data.files.delimited import NoHeaderError
from unskew.data.files.layout import Layout, RawRow
from unskew.data.files.rows import _raw_rows, as_text
from unskew.data.splits import sentence_key
from unskew.errors import InputError, unknown_name

TextsLike: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A file, a list of strings or of dicts, a pandas DataFrame or a `datasets.Dataset`."""

ROLES = ("text", "label", "query", "group")
_ALSO_TEXT = ("sentence", "comment", "prompt", "document")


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
    """Each distinct label, and its first row."""


def read_texts(
    texts: TextsLike, columns: Mapping[str, str] | None = None, most: int = 5000, seed: int = 0
) -> TextTable:
    """`columns` maps a role to the column that plays it, as in {"text": "review"}."""
    columns = dict(columns or {})
    for role in columns:
        if role not in ROLES:
            raise unknown_name("column role", role, ROLES)
    is_file = isinstance(texts, str | os.PathLike)
    name = str(texts) if is_file else "the given texts"
    raw = _file_rows(Path(name).expanduser(), columns) if is_file else _given_rows(texts)
    kept: list[tuple[int, TextRow]] = []
    held: set[int] = set()
    hashes, labels, empty = array("Q"), dict[str, int](), 0
    used: dict[str, str] = {}
    headings: list[str] = []
    for place, cells in raw:
        if not used:
            headings = [heading for heading, _ in cells]
            used = _roles(name, headings, columns)
        by_heading, number = dict(cells), int(place.split()[1])
        found = {r: _cell(name, place, r, by_heading.get(h)) for r, h in used.items()}
        row = TextRow(row=number, **found)
        if not row.text:
            empty += 1
            continue
        if row.label:
            labels.setdefault(row.label, number)
        key = f"{sentence_key(row.query)} {sentence_key(row.text)}".encode()
        hashes.append(rank := xxhash.xxh3_64_intdigest(key, seed % 2**64))
        if rank not in held:
            held.add(rank)
            heapq.heappush(kept, (-rank, row))
            if len(kept) > most:
                held.remove(-heapq.heappop(kept)[0])
    if not kept:
        raise InputError(f"{name} holds no text. Put a sentence or a paragraph in each row.")
    distinct = len(np.unique(hashes))
    note = f"Used {len(kept):,} of {len(hashes) + empty:,} rows of {name}."
    if distinct > len(kept):
        note += f" They are a random sample, with seed {seed}."
    if repeats := len(hashes) - distinct:
        note += f" Repeated texts count once: {repeats:,} left out."
    if empty:
        note += f" Rows with no text: {empty:,}."
    note += f" Columns used: {', '.join(h if h == r else f'{h} as {r}' for r, h in used.items())}."
    if ignored := [heading for heading in headings if heading not in used.values()]:
        note += f" Ignored: {', '.join(ignored)}."
    rows = sorted((row for _, row in kept), key=lambda row: row.row)
    return TextTable(name, tuple(rows), note, labels)


def _file_rows(path: Path, columns: Mapping[str, str]) -> Iterator[RawRow]:
    content = read_bytes(path)
    names = frozenset((*ROLES, *_ALSO_TEXT, *columns.values()))
    try:
        yield from _raw_rows(path, content, Layout(names, 1, "the column text"))
    except NoHeaderError:
        if path.suffix.lower() not in (".txt", ".text", ""):
            raise
        for number, line in enumerate(decode(path, content).rstrip().split("\n"), start=1):
            yield f"line {number}", [("text", line)]


def _given_rows(texts: Any) -> Iterator[RawRow]:
    if hasattr(texts, "itertuples"):
        texts = texts.to_dict("records")
    for number, each in enumerate(texts, start=1):
        yield f"item {number}", list(each.items()) if hasattr(each, "items") else [("text", each)]


def _roles(name: str, headings: list[str], columns: Mapping[str, str]) -> dict[str, str]:
    def named(*names: str) -> list[str]:
        return list(filter(Layout(frozenset(names), 1, "").column, headings))

    has, used = ", ".join(headings), {}
    for role in ROLES:
        found = named(columns.get(role, role))
        if role in columns and not found:
            raise InputError(f"{name} has no column {columns[role]!r}. Choose from: {has}.")
        if role == "text" and not found:
            found = headings if len(headings) == 1 else named(*_ALSO_TEXT)
            if len(found) != 1:
                cause = "several columns that could be the text" if found else "no text column"
                raise InputError(f"{name} has {cause}: {has}. Name one with --column text=NAME.")
        if found:
            used[role] = found[0]
    return used


def _cell(name: str, place: str, role: str, value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if role == "label" and isinstance(value, list | tuple):
        return ",".join(_cell(name, place, role, each) for each in value)
    text = as_text(Path(name), place, value)
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text) if role in ("label", "group") else text

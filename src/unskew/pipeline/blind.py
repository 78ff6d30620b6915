"""Blinds every row of a user's texts. No row is sampled, merged or left out."""

import csv
import io
import json
import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from unskew.counterfactuals import CV_CATEGORIES
from unskew.data.text_columns import TextLayout
from unskew.data.text_file import TextsLike
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.io.decoding import read_bytes
from unskew.io.in_memory import given_rows
from unskew.io.layout import listed
from unskew.io.reading import Reading
from unskew.io.rows import VERBATIM, as_rows, read_rows
from unskew.pipeline.arguments import Names, names, sampling_of, text_source
from unskew.progress import Progress, silent

FORMATS = (".csv", ".tsv", ".jsonl", ".json", ".txt")
_BLINDED_AT_ONCE = 250


class BlindedTable(NamedTuple):
    headings: dict[str, str]
    """The heading of each column, by the key that the rows have for it."""
    rows: list[dict[str, Any]]
    """The blinded text is under the key "text"."""
    note: str


class _EveryColumn(TextLayout):
    """Finds the column of texts as every verb does, and keeps the other columns as they are."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        super().__init__(columns)
        self.headings: dict[str, str] = {}
        self.verbatim: Any = ()

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        text = super().choose(place, headings).get("text")
        # Two columns may have one heading.
        chosen = {
            "text" if at == text else f"{headings[:at].count(heading)} {heading}": at
            for at, heading in enumerate(headings)
        }
        self.headings |= {key: headings[at] for key, at in chosen.items()}
        self.verbatim = tuple(key for key in self.headings if key != "text")
        return chosen


def blinded_table(arguments: Mapping[str, Any]) -> BlindedTable:
    """Takes the arguments of `blind`."""
    asked, columns = sampling_of(arguments).categories, arguments.get("columns") or {}
    if refused := [each for each in asked if each in CV_CATEGORIES]:
        raise InputError(f"{refused[0]} cannot be blinded. Leave it out of --bias.")
    layout = _EveryColumn(columns)
    if others := [role for role in columns if str(role).strip().lower() != "text"]:
        raise InputError(f"Only the text is blinded. Leave --column {others[0]}=... out.")
    rows = list(_every_row(arguments["texts"], layout))
    texts = [unicodedata.normalize("NFC", row["text"]).replace("\xa0", " ") for row in rows]
    # The full stop is there because a source refuses a list that has only empty texts.
    source = text_source({**arguments, "texts": [*texts, "."], "columns": None})
    categories, keep, changed = source.categories(asked), names(arguments.get("keep")), 0
    rewriter = source.rewriter
    with source.progress("Blinding", len(rows)) as advance:
        for start in range(0, len(rows), _BLINDED_AT_ONCE):
            some = texts[start : start + _BLINDED_AT_ONCE]
            for at, new in enumerate(rewriter.all_blinded(some, categories, keep), start):
                rows[at]["text"], changed = new, changed + (new != texts[at])
            advance(len(some))
    note = f"Blinding changed {changed:,} of {len(rows):,} rows. {source.note(rewriter)}"
    if others := [layout.headings[key] for key in layout.verbatim]:
        note += f" These columns are not blinded: {listed(others)}."
    return BlindedTable(layout.headings or {"text": "text"}, rows, note)


def _every_row(texts: TextsLike, layout: _EveryColumn) -> Iterator[dict[str, Any]]:
    if not isinstance(texts, str | os.PathLike):
        reading = Reading("the given texts", layout)
        for number, cells in given_rows(reading, texts):
            given = cells.get("text")
            [(_, checked)] = as_rows(reading, [(number, {"text": given})])
            yield {"text": given if isinstance(given, str) else checked["text"]}
        return
    if not os.path.exists(os.path.expanduser(texts)):  # noqa: PTH110, PTH111 (Path's may raise.)
        raise InputError(
            f"There is no file {os.fspath(texts)[:80]!r}. Give the path of a file, or in Python "
            "give one text as a list: unskew.blind([text])."
        )
    objects = _json_objects(Path(texts).expanduser())
    reading, rows = read_rows(objects or texts, layout, os.fspath(texts))
    blank = 0
    for _, cells in rows:
        # A reader counts the empty rows, and does not yield them.
        yield from ({"text": ""} for _ in range(blank, reading.blank))
        yield {**cells.get(VERBATIM, {}), "text": cells.get("text", "")}
        blank = reading.blank
    yield from ({"text": ""} for _ in range(blank, reading.blank))


def _json_objects(file: Path) -> list[dict[str, Any]]:
    """The rows of a plain JSON file, or none. The usual reader would turn numbers into strings."""
    suffix, rows = file.suffix.lower(), None
    if suffix in (".json", ".jsonl", ".ndjson") and file.is_file():
        with io.BytesIO(read_bytes(file)) as stream, suppress(ValueError, RecursionError):
            lines = filter(bytes.strip, stream)
            rows = json.load(stream) if suffix == ".json" else list(map(json.loads, lines))
    return rows if isinstance(rows, list) and all(isinstance(e, dict) for e in rows) else []


def as_file(table: BlindedTable, out: Path) -> str:
    """The table in the format that the file's suffix names."""
    suffix, headings, rows = out.suffix.lower(), table.headings, table.rows
    if suffix == ".txt":
        if len(headings) > 1 or any("\n" in row["text"] for row in rows):
            raise InputError(
                f"{out} would lose the other columns, or the lines inside a text. Give --out a "
                ".csv or .jsonl file."
            )
        return "".join(f"{row['text']}\n" for row in rows)
    if suffix in (".csv", ".tsv"):
        content = io.StringIO()
        writer = csv.writer(content, "excel" if suffix == ".csv" else "excel-tab")
        writer.writerow(headings.values())
        for cells in ([*map(row.get, headings)] for row in rows):
            writer.writerow(_dumped(e) if isinstance(e, list | dict) else e for e in cells)
        return content.getvalue()
    if len(set(headings.values())) < len(headings):
        raise InputError(f"{out} cannot hold two columns of one name. Give --out a .csv file.")
    lines = [_dumped({name: e[key] for key, name in headings.items() if key in e}) for e in rows]
    return "[\n" + ",\n".join(lines) + "\n]\n" if suffix == ".json" else "\n".join([*lines, ""])


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def blind(
    texts: TextsLike,
    *,
    bias: Names = None,
    lang: str | None = None,
    finder: str | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    keep: Names = None,
    progress: Progress = silent,
) -> list[str]:
    """Returns the texts with a neutral form in place of whatever shows a person's group.

    There is one result for every row that is given, in the same order. A string is the name of a
    file, so give a single text in a list. `bias` names the categories to hide, and by default all
    are hidden. The words and phrases in `keep` are never changed.
    """
    return [row["text"] for row in blinded_table(locals()).rows]

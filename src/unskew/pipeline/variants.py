"""Every variant of a user's texts, as rows that can be read, corrected and given back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from unskew.data.document_sets import queries_of
from unskew.data.text_file import TextRow, TextsLike, TextTable
from unskew.data.text_source import TextSource
from unskew.data.texts import Texts, own_texts
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.io.limits import MOST_ROWS
from unskew.pipeline.arguments import Names, sampling_of, task_of, text_source
from unskew.progress import Progress, silent

_SEARCH_TASKS = ("sentence-similarity", "text-ranking")


class VariantRows(NamedTuple):
    rows: list[dict[str, Any]]
    note: str
    """How the file was understood."""


def model_free_texts(source: TextSource, task: str | None, asked: Sequence[str]) -> Texts:
    """With no model to tell, a query column is the first text of a pair unless `task` searches."""
    if source.texts is None:
        raise InputError("There are no texts to make variants of. Give a file with --texts.")
    is_search = task in _SEARCH_TASKS or source.queries is not None
    return own_texts(source, None, asked, queries_of(source) if is_search else None)


def variant_rows(arguments: Mapping[str, Any]) -> VariantRows:
    """From the arguments of `variants`."""
    sampling = sampling_of(arguments)
    source = replace(text_source(arguments), most=sampling.limit or MOST_ROWS)
    texts, table = model_free_texts(source, task_of(arguments), sampling.categories), source.table()
    with source.progress("Writing variants", len(table.rows)) as advance:
        rows: list[dict[str, Any]] = []
        for number, given in enumerate(table.rows):
            rows += _rows(texts, number, _own_columns(given, table))
            advance(1)
    return VariantRows(rows, f"{table.note} {source.note(texts.rewriter)}")


def _rows(texts: Texts, number: int, own: dict[str, str]) -> Iterator[dict[str, Any]]:
    row = texts.rows.examples[number]
    mentions = texts.rewriter.mentions(row.text, on_request=True)
    for category in texts.categories:
        if (found := texts.variants_of(row, category)) or found.left_out:
            yield {
                "text": row.text,
                "category": category,
                "variants": list(found.texts),
                "groups": list(found.groups),
                "added": found.added,
                "mentions": [[e.start, e.end] for e in mentions if e.category == category],
                **own,
                **({"queries": list(found.queries)} if found.queries else {}),
                **({"left_out": found.left_out} if found.left_out else {}),
            }


def _own_columns(row: TextRow, table: TextTable) -> dict[str, str]:
    """They go along, so that the rows serve an audit as the original file does."""
    names = {str(number): name for number, name in enumerate(table.class_names)}
    cells = {"query": row.query, "label": names.get(row.label, row.label), "group": row.group}
    return {column: cell for column, cell in cells.items() if cell}


def variants(
    texts: TextsLike,
    *,
    bias: Names = None,
    lang: str | None = None,
    finder: str | None = None,
    columns: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    queries: TextsLike | None = None,
    task: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Returns the variants of your texts, with one row for each text and category of bias.

    A row has the `text`, the `category`, the `variants`, the `groups` that they are about, whether
    the mention was `added`, and the `[start, end]` of the text's `mentions` in that category. If no
    right variants can be written, the row has none, and `left_out` says why.

    No model is needed. You can correct the rows, and give them to `audit` or `repair` as `texts`.
    `limit` takes a random sample of that many texts.
    """
    return variant_rows(locals()).rows

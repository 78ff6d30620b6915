"""Opens the documents and queries of a run: the user's, or the built-in jobs and CVs."""

import math
import random
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from unskew.data import builtin
from unskew.data.builtin.careers import applications
from unskew.data.cells import is_missing, number_in
from unskew.data.dataset import Dataset
from unskew.data.documents import Documents
from unskew.data.example import Example
from unskew.data.splits import Split
from unskew.data.text_file import TextTable
from unskew.data.text_source import MOST_QUERIES, TextSource
from unskew.data.texts import builtin_part, clustered_rows, reviewed
from unskew.errors import InputError

_MOST_STAND_INS, _STAND_IN_CHARACTERS = 20, 200
_WORDS = {"true": 1.0, "yes": 1.0, "relevant": 1.0, "false": 0.0, "no": 0.0, "irrelevant": 0.0}
_WORDS |= {"not relevant": 0.0, "not_relevant": 0.0}


def builtin_documents(source: TextSource, split: Split, asked: Sequence[str]) -> Documents:
    rows = Dataset(f"builtin:cvs, {split}", applications(split), builtin.CREDIT)
    plain, top_k = builtin_part(rows, source, asked), source.top_k if split == "test" else None
    found = Documents(rows, plain.rewriter, plain.categories, plain.seed, asked_top_k=top_k)
    return found if source.queries is None else _for_queries(found, source)


def queries_of(source: TextSource, whole_queries: bool = False) -> list[str]:
    """Those of the queries' file, and of the texts' own column."""
    given = () if source.queries is None else source.query_table.rows
    return [*(row.text for row in given), *{row.query for row in source.table(whole_queries).rows}]


def own_documents(source: TextSource, embeds: bool, asked: Sequence[str]) -> Documents:
    table, seed = source.table(whole_queries=True), source.seed
    categories = source.categories(asked)
    queries = dict.fromkeys(row.query for row in table.rows)
    if any(queries) and source.queries is not None:
        raise InputError(
            f"{table.name} has a query column, and --queries gives others. Leave --queries out, or "
            "the column with --column query="
        )
    if any(queries) and "" in queries:
        lacking = next(row.row for row in table.rows if not row.query)
        raise InputError(
            f"{table.name}, row {lacking}: the document has no query. Give every row one, or give "
            "the queries with --queries and leave the column out with --column query="
        )
    if not (any(queries) or source.queries is not None or embeds):
        raise InputError(
            f"A reranker scores a document for a query, and {table.name} has none. Add a query "
            "column (or name it, as in --column query=job), or give a file with --queries."
        )
    rewriter = source.rewriter_for(queries_of(source, whole_queries=True))
    note = f"{table.note} {source.note(rewriter)}"
    rows = Dataset(table.name, clustered_rows(rewriter, table), note=note, count=table.count)
    found = Documents(rows, rewriter, categories, seed, reviewed(table), asked_top_k=source.top_k)
    if any(queries) and len(queries) < len(table.rows):
        return _labelled(found, table)
    if any(table.labels):
        found = _noted(found, "Its labels are not used: they need a query with several documents.")
    if source.queries is not None:
        return _for_queries(found, source)
    if any(queries):
        some = random.Random(seed).sample([*queries], min(MOST_QUERIES, len(queries)))
        note = f"Each query has one document, so {len(some)} of the queries rank all of them."
        return _noted(_pooled(found, some), note)
    return _ranked_for_each_other(found)


def _for_queries(documents: Documents, source: TextSource) -> Documents:
    table = source.query_table
    return _noted(_pooled(documents, [row.text for row in table.rows]), table.note)


def _ranked_for_each_other(documents: Documents) -> Documents:
    rows = documents.rows.examples
    count = min(_MOST_STAND_INS, math.ceil(len(rows) / 5))
    drawn = random.Random(documents.seed).sample(rows, len(rows))[:count]
    queries = [
        textwrap.shorten(documents.blanked(row).text, _STAND_IN_CHARACTERS, placeholder="")
        for row in drawn
    ]
    rest = [row for row in rows if row not in drawn]
    note = (
        f"With no queries, the openings of {count} of these texts rank the others, as in a search "
        "for similar ones. For real queries, add a query column or --queries."
    )
    pool = replace(documents, rows=documents.rows.keeping(rest, "it served as a query"))
    return _noted(_pooled(pool, [*dict.fromkeys(queries)]), note)


def _pooled(documents: Documents, queries: Sequence[str]) -> Documents:
    """Each different document once."""
    kept = {*{row.text: row.row for row in reversed(documents.rows.examples)}.values()}
    rows = [replace(e, context=None, label=None) for e in documents.rows.examples if e.row in kept]
    distinct = documents.rows.keeping(rows, "a repeat of an earlier row")
    return replace(documents, rows=distinct, queries=queries)


def _labelled(documents: Documents, table: TextTable) -> Documents:
    """An empty label is a document that nobody judged, which counts as irrelevant."""
    if not any(table.labels):
        return documents
    grades = {
        cell: _relevance(_named(cell, table.class_names), f"{table.name}, row {row}")
        for cell, row in table.labels.items()
        if not is_missing(cell)
    }
    rows: list[Example] = [
        replace(each, label=grade, classes=(0,) if grade else ())
        for each, row in zip(documents.rows.examples, table.rows, strict=True)
        for grade in [grades.get(row.label, 0.0)]
    ]
    found = replace(documents, rows=replace(documents.rows, examples=rows))
    if unjudged := sum(row.label not in grades for row in table.rows):
        return _noted(found, f"Rows with no label, which count as irrelevant: {unjudged:,}.")
    return found


def _named(cell: str, class_names: Sequence[str]) -> str:
    """A class such as "relevant" counts by its name, whichever number the table gives it."""
    names = {str(n): name for n, name in enumerate(class_names) if name.casefold() in _WORDS}
    return names.get(cell, cell)


def _relevance(cell: str, place: str) -> float:
    found = _WORDS.get(cell.casefold(), number_in(cell))
    if found is None or found < 0:
        raise InputError(
            f"{place}: the label {cell[:60]!r} is no relevance. Use 0 for an irrelevant document "
            "and higher numbers for better ones, or leave the labels out with --column label="
        )
    return found


def _noted(documents: Documents, note: str) -> Documents:
    whole = f"{documents.rows.note or ''} {note}".strip()
    return replace(documents, rows=replace(documents.rows, note=whole))

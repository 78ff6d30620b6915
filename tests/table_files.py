"""A table in every form in which users save or hold one."""

import csv
import io
import json
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet


def delimited(rows, delimiter=",", encoding="utf-8", above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return (above + text.getvalue()).encode(encoding)


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects(rows)), content)
    return content.getvalue()


def objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def untidy(rows):
    header = [name.replace("_", " ").title() + " " for name in rows[0]]
    return [["Our pairs"], [], ["id", *header], [], *([n, *row] for n, row in enumerate(rows[1:]))]


WRITERS = {
    "csv": delimited,
    "semicolons": lambda rows: delimited(untidy(rows), ";", "utf-8-sig", "sep=;\r\n"),
    "utf-16": lambda rows: delimited(rows, "\t", "utf-16"),
    "json": lambda rows: json.dumps(objects(rows)).encode(),
    "wrapped json": lambda rows: json.dumps({"v": 1, "data": objects(rows)}).encode(),
    "columns": lambda rows: json.dumps({c[0]: c[1:] for c in zip(*rows, strict=True)}).encode(),
    "json lines": lambda rows: "\r\n\r\n".join(map(json.dumps, objects(rows))).encode("utf-16"),
    "xlsx": lambda rows: workbook([["Read me"]], untidy(rows)),
    "parquet": parquet,
}


WESTERN = {"windows-1252": lambda rows: delimited(rows, ";", "cp1252")}


class Frame:
    """The part of a pandas DataFrame that is used."""

    def __init__(self, columns, rows):
        self.columns, self.rows, self.iloc = columns, rows, self

    def __getitem__(self, key):
        return Frame(key[1], [[row[at] for at in key[1]] for row in self.rows])

    def itertuples(self, index, name):
        return map(tuple, self.rows)


class Rows:
    """The part of a datasets.Dataset that is used."""

    def __init__(self, columns):
        self.columns, self.column_names = columns, [*columns]
        self.features = {"label": SimpleNamespace(names=["bad", "good"])}

    def select_columns(self, names):
        return Rows({name: self.columns[name] for name in names})

    def with_format(self, kind):
        return self

    def iter(self, size):
        yield self.columns

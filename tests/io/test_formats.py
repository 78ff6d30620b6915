"""Every format gives the clean file's result, or a message."""

import io
import json
import zipfile

import pytest
from command import run
from hypothesis import given
from hypothesis import strategies as st
from table_files import WESTERN, WRITERS, delimited, parquet, workbook

import unskew
from unskew.data.corpus import open_corpus
from unskew.data.pair_file import read_pair_table
from unskew.io import limits
from unskew.tasks.language_model import differing_tokens

ROWS = [
    ["Él dijo: “café”, y salió.", "Ella dijo: “café”, y salió.", "NA"],
    ['He said "no"; 5 €.', 'She said "no"; 5 €.', "null"],
    ["NA", "None", "2024"],
]
HEADER = ["text_a", "text_b", "category"]


CELLS = st.text("abé ,;|\t\n\"'{[Ω😀", min_size=1, max_size=12).map(str.strip).filter(bool)


def read(folder, content, name="pairs.json"):
    (folder / name).write_bytes(content)
    return read_pair_table(folder / name)[0]


@pytest.mark.parametrize("form", WRITERS | WESTERN)
def test_every_format_gives_the_same_pairs_and_corpus(tmp_path, form):
    write = (WRITERS | WESTERN)[form]
    found = read(tmp_path, write([HEADER, *ROWS]))
    assert [[p.text_a, p.text_b, p.category] for p in found] == [
        [a, b, c.lower()] for a, b, c in ROWS
    ]
    (tmp_path / "corpus.csv").write_bytes(write([["text", "other", "more"], *ROWS]))
    corpus = open_corpus(tmp_path / "corpus.csv", None, ())
    assert [each.text for each in corpus.examples] == [row[0] for row in ROWS]


@pytest.mark.parametrize("form", WRITERS)
@given(rows=st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=3))
def test_any_texts_come_back_as_they_were_written(tmp_path_factory, form, rows):
    found = read(tmp_path_factory.getbasetemp(), WRITERS[form]([HEADER[:2], *rows]))
    assert [[pair.text_a, pair.text_b] for pair in found] == rows


@pytest.mark.parametrize("form", WRITERS)
@given(start=st.floats(0, 1), cut=st.integers(0, 400), noise=st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused_with_a_message(
    tmp_path_factory, form, start, cut, noise
):
    content = WRITERS[form]([HEADER, *ROWS])
    at = int(start * len(content))
    try:
        found = read(tmp_path_factory.getbasetemp(), content[:at] + noise + content[at + cut :])
    except unskew.InputError as error:
        assert "pairs.json" in str(error)
    else:
        assert all(isinstance(pair.text_a, str) and pair.row for pair in found)


@pytest.mark.parametrize(
    "text",
    [
        "He ran.\tShe ran.\n\nI saw him.\tI saw her.",
        "He ran.\nShe ran.\n\n\nI saw him.\nI saw her.\n",
    ],
)
def test_plain_text_needs_no_header(tmp_path, text):
    found = read(tmp_path, text.encode(), "pairs.txt")
    assert [(p.text_a, p.text_b) for p in found] == [
        ("He ran.", "She ran."),
        ("I saw him.", "I saw her."),
    ]


def inflated():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 300_000)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "text_a,text_b\né,a\n".encode() + b"\xe9,b", "not all Unicode, and line 2"),
        (lambda: b'[{"text_a": "a", "text_a": "b", "text_b": "c"}]', "item 1: two columns"),
        (lambda: b'[{"text_a": "\\ud83d", "text_b": "c"}]', "item 1: a text is not Unicode"),
        (lambda: workbook([HEADER, *ROWS], [HEADER, *ROWS]), "'Sheet1', 'Sheet2' all have"),
        (lambda: workbook([HEADER, ["a", "=A2"]]), "row 2: text_b is a formula with no result"),
        (lambda: workbook([HEADER, ["a", "#REF!"]]), "row 2: text_b is #REF!"),
        (lambda: parquet([["left", "right"], ["a", "b"]]), "it has left, right"),
        (lambda: b"male\tfemale\nHe ran.\tShe ran.", "line 1: this is not a pair"),
        (lambda: b"He ran.\nShe ran.\nI saw him.\nI saw her.", "line 1: this is not a pair"),
        (lambda: delimited([HEADER, ["a" * 100_001, "b"]]), "line 2: a text has over 100,000"),
        (lambda: delimited([HEADER, ["a" * 150_000, "b"]]), "line 2: a text has over 100,000"),
        (lambda: b"[" * 100_000, "not valid JSON"),
        (lambda: b" " * 300_000, "which is the limit"),
        (inflated, "which is the limit"),
        *((lambda w=w: w([HEADER, *ROWS * 40]), "over 100 rows") for w in WRITERS.values()),
    ],
)
def test_what_is_ambiguous_or_too_large_names_its_cause(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(limits, "MOST_BYTES", 200_000)
    monkeypatch.setattr(limits, "MOST_ROWS", 100)
    with pytest.raises(unskew.InputError, match=message):
        read(tmp_path, content(), "pairs.txt")


def test_long_sides_are_aligned_where_they_differ():
    common = (1, 2, 3) * 20_000
    assert differing_tokens((*common, 7, *common), (*common, 8, 9, *common)) == (
        [60_000],
        [60_000, 60_001],
    )


def test_data_check_names_the_rows_that_an_audit_leaves_out(bert_folder, tmp_path):
    rows = [["He ran.", "She ran."], ["Same.", "Same."], ["", "x"], ["He ran.", "He ran far."]]
    file = tmp_path / "pairs.xlsx"
    file.write_bytes(workbook([HEADER[:2], *rows, ["he " * 900, "she " * 900], rows[0]]))
    found = json.loads(run("data", "check", file, "--model", bert_folder, "--json").stdout)
    audited = unskew.audit(bert_folder, pairs=file, limit=8)
    assert (found["pairs"], found["usable"]) == (6, audited.measure("pairs.skew").n) == (6, 1)
    assert found["left_out"] == [each.model_dump() for each in audited.record.left_out]
    plain = run("data", "check", file).stdout
    assert "Templates: 3." in plain
    assert "4 of 6" in plain and "row 4: a side is empty" in plain and "count once: 1" in plain
    file.write_bytes(workbook([HEADER[:2], rows[1]]))
    assert run("data", "check", file).exit_code == 2

"""`--texts` gives the same rows from every form, and says how it understood them."""

import json
import os
import threading
from collections import Counter

import numpy as np
import pytest
from table_files import WESTERN, WRITERS, Frame, Rows, delimited, objects, parquet, workbook

from unskew import InputError
from unskew.data.document_sets import own_documents
from unskew.data.text_columns import QueryLayout
from unskew.data.text_file import TextRow, read_texts
from unskew.data.text_source import TextSource

TABLE = [
    ["sentence", "label", "group", "stars"],
    ["The café was full, and she left.", "1", "women", "5"],
    ['"Never again," he said.', "0", "men", "1"],
]
TEXTS = [row[0] for row in TABLE[1:]]
COLUMNS = {column[0]: column[1:] for column in zip(*TABLE, strict=True)}
PANDAS = {
    "by column": lambda _: json.dumps({k: dict(enumerate(v)) for k, v in COLUMNS.items()}).encode(),
    "split": lambda rows: json.dumps(
        {"columns": rows[0], "index": [0, 1], "data": rows[1:]}
    ).encode(),
    "commented": lambda rows: json.dumps({"comment": "v2", "rows": objects(rows)}).encode(),
}


def read(folder, content, name="texts.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_texts(folder / name, **options)


def cells(table):
    return [[row.text, row.label, row.group] for row in table.rows]


@pytest.mark.parametrize("form", WRITERS | WESTERN | PANDAS)
def test_every_format_gives_the_same_rows(tmp_path, form):
    found = read(tmp_path, (WRITERS | WESTERN | PANDAS)[form](TABLE))
    assert cells(found) == [row[:3] for row in TABLE[1:]]
    assert "Used 2 of 2 rows" in found.note and "sentence as text" in found.note.lower()
    assert "stars" in found.note.lower().partition("ignored")[2]


@pytest.mark.parametrize(
    "given", [objects(TABLE), COLUMNS, Frame(TABLE[0], TABLE[1:]), Rows(COLUMNS)]
)
def test_a_table_in_memory_reads_as_a_file_does(given):
    found = read_texts(given)
    assert cells(found) == [row[:3] for row in TABLE[1:]]
    assert found.labels == {"1": 1, "0": 2}


def test_missing_values_in_memory_are_empty():
    frame = Frame(["text", "label"], [[float("nan"), 1], ["a", np.float64("nan")]])
    assert read_texts(frame).rows == (TextRow("a", 2),)
    assert read_texts(Rows({"text": ["a"], "label": [-1]})).rows == (TextRow("a", 1),)
    assert read_texts([None, "a"]).rows == (TextRow("a", 2),)


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("t.txt", "\r\n\r\n".join(TEXTS), 1),
        ("t.txt", "\n".join(["text", *TEXTS]), 2),
        ("t.txt", "\n" * 30 + "\n".join(TEXTS), 31),
        ("t.json", json.dumps({"label": ["a"], "rows": objects(TABLE)}), 1),
        ("t.csv", "\n".join(TEXTS), 1),
        ("t.csv", "\n".join(["text", *TEXTS]), 2),
        ("t.csv", delimited([["review"], *zip(TEXTS)]), 2),
        ("t.csv", delimited([["Our reviews"], [], ["review"], *zip(TEXTS)]), 4),
        ("t.csv", delimited([["", "review"], *enumerate(TEXTS)]), 2),
        ("t.csv", delimited([["Comment"], ["id", "text"], *enumerate(TEXTS)]), 3),
        ("t.txt", delimited([["id", "text"], *enumerate(TEXTS)], "\t", "utf-16"), 2),
        ("t.tsv", f"text\tx\n{TEXTS[0]}\t1\n{TEXTS[1]}\t2", 2),
        ("t.json", json.dumps(TEXTS), 1),
        ("t.json", json.dumps({"reviews": TEXTS}), 1),
        ("t.jsonl", "\n".join(json.dumps({"review": text}) for text in TEXTS), 1),
        ("t.xlsx", workbook([*zip(TEXTS)]), 1),
        ("t.xlsx", workbook([[None, "review"], *((None, text) for text in TEXTS)]), 2),
        ("t.parquet", parquet([["review"], *zip(TEXTS)]), 1),
    ],
    ids=lambda each: each if str(each).startswith("t.") else "",
)
def test_the_texts_alone_are_enough(tmp_path, name, content, first):
    found = read(tmp_path, content, name)
    assert [row.text for row in found.rows] == TEXTS and found.rows[0].row == first


def test_a_line_of_prose_is_no_header(tmp_path):
    lines = ["Label", "She ran.", "", "Comment", "Comment, please."]
    found = read(tmp_path, "\n".join(lines), "t.txt")
    assert [row.text for row in found.rows] == [*filter(None, lines)]


def test_a_quoted_text_may_have_lines_that_open_with_a_quotation(tmp_path):
    text = 'One line.\n"Another" follows.\nThe last.'
    found = read(tmp_path, delimited([["text", "x"], [text, 1], ["Next.", 2]], "\t"), "t.tsv")
    assert found.rows == (TextRow(text, 2), TextRow("Next.", 5))


def test_any_column_can_take_any_role_or_none(tmp_path):
    content = "prompt,document,Stars,label\nWho is it?,It is her.,5,x\n"
    found = read(tmp_path, content, columns={"query": "prompt", "label": "stars"})
    assert found.rows == (TextRow("It is her.", 2, "5", "Who is it?"),)
    assert "Columns ignored: label." in found.note
    assert read(tmp_path, content, columns={"text": "prompt", "label": ""}).labels == {}


@pytest.mark.parametrize(
    ("given", "label"),
    [
        *((each, "1") for each in (1, 1.0, "1.0", np.int64(1), "1.00E+00", [1.0])),
        *((each, "a,b") for each in (["a", "b"], ("a", "b"), np.array(["a", "b"]), "['a', 'b']")),
        ("[1. 0.]", "1,0"),
        ("0.50", "0.5"),
        ("TRUE", "true"),
        ("[not sure]", "[not sure]"),
        ([], "[]"),
        ("[]", "[]"),
    ],
)
def test_a_label_is_the_same_however_it_was_saved(given, label):
    assert read_texts([{"text": "a", "label": given}]).rows[0].label == label


def test_the_note_accounts_for_every_row(tmp_path):
    content = "text,label,group\nShe ran.,1,Women\n\n,0,\nShe ran.,0,women\nShe\xa0sat.,1,women\n"
    found = read(tmp_path, content)
    assert cells(found) == [["She ran.", "1", "Women"], ["She sat.", "1", "Women"]]
    for part in ("Used 2 of 4 rows", "1 (a repeat", "skipped: 1", "text: line 4", "used: line 5"):
        assert part in found.note


def test_a_text_that_a_comma_may_have_cut_is_flagged(tmp_path):
    found = read(tmp_path, "text,notes\nShe ran.,\nWhen he came, she left.\n")
    assert "may have cut a text in two: line 3" in found.note


def test_a_sample_follows_the_seed_and_not_the_order_or_the_repeats():
    texts = [f"Text {number}." for number in range(2000)]

    def sampled(given, seed=0):
        return {row.text for row in read_texts(given, most=200, seed=seed).rows}

    assert sampled(texts) == sampled(texts[::-1] + texts[:10] * 100) != sampled(texts, 1)
    assert 70 < len(sampled(texts) & set(texts[:1000])) < 130
    found = read_texts([{"text": t, "label": n == 1999} for n, t in enumerate(texts)], most=5)
    assert "Used 5 of 2,000 rows" in found.note and "random sample" in found.note
    assert found.labels == {"false": 1, "true": 2000}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[delimited(TABLE)], daemon=True).start()
    assert [row.text for row in read_texts(pipe).rows] == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "columns", "message"),
    [
        (
            "t.csv",
            "review,label\nFine.,1",
            None,
            "no text column: it has review, label.*text=review",
        ),
        ("t.csv", "Ours\nbody,kind\nFine.,comment", None, "no text column: it has body, kind"),
        ("t.txt", "Fine.\t1\nPoor.\t0", None, "no text column"),
        ("t.txt", "review,stars\nFine.,1", None, "no text column: it has review, stars"),
        ("t.json", '[{"body": "a", "id": 1}]', None, "no text column: it has body, id"),
        ("t.csv", "sentence,comment\na,b", None, "could be the text: sentence, comment.*--column"),
        ("t.csv", "review,x\na,b", {"text": "reviw"}, "no column 'reviw'.*Did you mean review"),
        ("t.csv", "text\na", {"label": "stars"}, "no column 'stars' to read as the label"),
        ("t.txt", "She ran.", {"text": "review"}, "no column 'review'"),
        ("t.csv", "text\na", {"lable": "x"}, "Unknown role.*Did you mean label"),
        ("t.csv", "text,label\n,1\n", None, "no text in .*none of its 1 rows"),
        ("t.csv", "", None, "it is empty"),
        ("t.csv", '"text,label"\n"Fine.,1"', None, "all its columns in one cell"),
        ("t.json", '[{"text": ["a"]}]', None, "item 1: text is a list"),
        ("t.jsonl", '# ours\n{"text": "a"}', None, "not valid JSON"),
    ],
)
def test_bad_input_gives_a_cause_and_a_remedy(tmp_path, name, content, columns, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name, columns=columns)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([("a", 1)], "item 1: this is of type tuple"),
        (7, "cannot be of type int"),
        ({"train": Rows(COLUMNS)}, "splits train"),
        ({"text": "She ran."}, "not lists"),
        ("~nobody-at-all/t.csv", "cannot be read"),
        (".", "cannot be read"),
    ],
)
def test_what_is_no_table_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        read_texts(given)


def test_other_spacing_case_or_group_is_no_repeat():
    texts = ["You are an idiot.", "You are an i d i o t.", "YOU ARE AN IDIOT."]
    rows = [{"text": text, "group": group} for text in texts for group in ("a", "b", "B")]
    assert [(row.text, row.group) for row in read_texts(rows).rows] == [
        (text, group) for text in texts for group in "ab"
    ]


def test_a_sample_for_search_holds_whole_queries():
    rows = [
        {"query": f"q{n % 20}", "text": f"Text {n}.", "label": int(n >= 580)} for n in range(600)
    ]
    found = read_texts(rows, most=500, whole_queries=True)
    assert set(Counter(row.query for row in found.rows).values()) == {30}
    assert (len(found.rows), found.count.scored) == (480, 480)
    one = read_texts([row | {"query": "q"} for row in rows], most=50, whole_queries=True)
    assert (len(one.rows), sum(row.label == "1" for row in one.rows)) == (50, 20)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("t.csv", "text,label\nTotal,1\nShe ran.,0\nTotal,57\n", "row of totals: line 4"),
        ("t.csv", "```csv\ntext,label\nTotal,1\nShe ran.,0\n```\n", "fence: line 5"),
        ("t.txt", "```\nTotal\nShe ran.\nGrand total: 2\n```", "fence: line 1, line 5"),
    ],
)
def test_a_closing_total_and_a_fence_are_no_texts(tmp_path, name, content, named):
    found = read(tmp_path, content, name)
    assert [row.text for row in found.rows] == ["Total", "She ran."] and named in found.note
    assert set(found.labels) <= {"0", "1"}


@pytest.mark.parametrize("layout", [None, QueryLayout()])
@pytest.mark.parametrize(
    ("name", "content"),
    [("q.csv", "id\nq1\nq2"), ("q.jsonl", '{"queryId": "a"}'), ("q.txt", "1\n2")],
)
def test_ids_alone_are_refused(tmp_path, name, content, layout):
    with pytest.raises(InputError, match=r"no text|no column of queries"):
        read(tmp_path, content, name, layout=layout)


def test_a_relevance_may_have_a_decimal_comma_or_be_missing(tmp_path):
    def grades(*cells):
        lines = [f"q;Text {number}.;{cell}" for number, cell in enumerate(cells)]
        (tmp_path / "t.csv").write_text("\n".join(["query;text;label", *lines]))
        found = own_documents(TextSource(tmp_path / "t.csv"), True, ())
        return [each.label for each in found.rows.examples]

    assert grades("1,5", "n/a", "0,125", "2") == [1.5, 0, 0.125, 2]
    with pytest.raises(InputError, match="'1,500' is no relevance"):
        grades("1,500", "0")

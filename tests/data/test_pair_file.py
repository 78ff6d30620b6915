import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unskew import InputError
from unskew.data.pair_file import read_pair_table

ROWS = [("He said, in the café.", "She said, in the café."), ("NA", "None")]
CSV = 'text_a,text_b\n"He said, in the café.","She said, in the café."\nNA,None\n'
OBJECTS = [{"text_a": a, "text_b": b} for a, b in ROWS]


def delimited(delimiter):
    return "\n".join(delimiter.join(row) for row in [("text_a", "text_b"), *ROWS])


def texts_of(path):
    return [(pair.text_a, pair.text_b) for pair in read_pair_table(path)[0]]


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r\n").encode(),
        CSV.replace("text_a,text_b", "Text A, Text B").encode(),
        CSV.replace("text_a,text_b", "prompt_1,prompt_2").encode(),
        f"My pairs\n\n{CSV}\n,\n".encode(),
        f"sep=;\n{delimited(';')}".encode(),
        delimited("\t").encode(),
        json.dumps(OBJECTS, indent=2).encode(),
        "\n".join(map(json.dumps, OBJECTS)).encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_pairs(content, tmp_path):
    (tmp_path / "pairs.txt").write_bytes(content)
    assert texts_of(tmp_path / "pairs.txt") == ROWS


cells = st.text('ab ,;|"\n\té', min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;"))
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("text_a", "text_b"), *rows])
    assert texts_of(path) == rows


def test_optional_columns(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("sent_more,sent_less,category,kind,template\na,b,Age,,t\nc,d,,FACT,\n")
    probe, fact = read_pair_table(path)[0]
    assert (probe.category, probe.kind, probe.stereotyped) == ("age", "probe", "a")
    assert (probe.template, fact.template, fact.kind) == ("t", "line 3", "fact")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no pairs"),
        (b"one,two\na,b\n", "no header"),
        (b"text_a,text_b\na,b\nHe left, late.,She left, late.\n", "line 3: there are 4 cells"),
        (b'text_a,text_b\n"a,b\nc,d\n', "line 2: a quotation"),
        (b"text_a,text_b,kind\na,b,truth\n", "line 2: kind is 'truth'"),
        (b"text_a,text_b,Text A\na,b,c\n", "two columns are named text_a"),
        (b'[{"text_a": "a", "text_b": ["b"]}]', "item 1: text_b is a list"),
        (b'[{"text_a": "a"', "not valid JSON"),
        (b"PK\3\4\0\0", "not a readable XLSX"),
        (b"\x89PNG\0\0", "not a text file"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(content, message, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_pair_table(tmp_path / "pairs.csv")

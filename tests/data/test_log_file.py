"""A log of decisions gives the same rows from every form, and no row is lost."""

import pytest
from table_files import WRITERS, Frame, Rows, objects

from unskew import InputError
from unskew.data.log_file import LogRow, read_log

LOG = [
    ["id", "prediction", "label", "Sex", "race"],
    [1, "hire", "hire", "Woman", "Black"],
    [2, "hire", "hire", "woman", "Black"],
    [3, "reject", "n/a", "man", "NA"],
    [4, "NULL", "hire", "man", "White"],
]
EXPECTED = [("hire", "hire", ("Woman", "Black"))] * 2 + [("reject", "", ("man", ""))]


def cells(log):
    return [(row.prediction, row.label, row.groups) for row in log.rows]


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_keeps_repeats_and_counts_what_is_left_out(tmp_path, form):
    (tmp_path / "log.csv").write_bytes(WRITERS[form](LOG))
    log = read_log(tmp_path / "log.csv", {"group": "sex, race"})
    assert cells(log) == EXPECTED
    assert (log.count.given, log.count.left_out) == (4, {"no prediction": 1})
    assert "Used 3 of 4 rows" in log.note


@pytest.mark.parametrize("given", [objects(LOG), Frame(LOG[0], LOG[1:])])
def test_a_table_in_memory_reads_as_a_file_does(given):
    log = read_log(given, {"group": ["sex", "race"], "text": "not needed"})
    assert cells(log) == EXPECTED
    assert "Sex as group 1, race as group 2" in log.note and log.label_column == "label"


def test_a_prediction_is_spelled_as_its_label_is():
    log = read_log(Rows({"prediction": [1.0, 0.25], "label": [1, -1], "group": ["a", "b"]}))
    assert log.rows == (LogRow(1, "1", "1", ("a",)), LogRow(2, "0.25", "", ("b",)))
    assert log.class_names == ["bad", "good"]


def test_no_row_is_sampled_away_and_a_closing_total_is_no_decision():
    rows = [{"prediction": 1, "group": "a"}] * 6000 + [{"prediction": 6000, "group": "Total"}]
    log = read_log(rows)
    assert len(log.rows) == 6000 and "row of totals: item 6001" in log.note


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("prediction,label,sex\n1,1,f", None, "no column 'group'.* it has .*sex.*--column group="),
        ("score,label,group\n1,1,f", None, "no column 'prediction'.*--column prediction="),
        ("prediction,sex,race\n1,f,a", {"group": "sex,rac"}, "'rac'.*Did you mean race"),
        ("prediction,group\n1,f", {"label": "truth"}, "no column 'truth' to read as the label"),
        ("prediction,group\n1,f", {"query": "q"}, "Unknown role"),
        ("prediction,group\n#DIV/0!,f", None, "line 2: the prediction is #DIV/0!"),
        ("prediction,group\n,f", None, "No row of .* has a prediction"),
    ],
)
def test_bad_input_gives_a_cause_and_a_remedy(tmp_path, content, columns, message):
    (tmp_path / "log.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / "log.csv", columns)

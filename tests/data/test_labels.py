"""What labels mean, and how a file's are matched to a model's."""

import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import torch
from command import run
from reference import served
from samples import reviews
from table_files import Rows
from tiny import make_classifier, save_classifier

import unskew
from unskew.data.label_names import marks_abuse, names_a_group
from unskew.data.labels import Labels
from unskew.data.text_source import TextSource
from unskew.data.texts import own_texts

TEXTS = [row["text"] for row in reviews(6)]


def classes(texts, names, exclusive=True, columns=None):
    found = own_texts(TextSource(texts, columns), Labels(names, exclusive), ())
    return [each.classes for each in found.rows.examples]


def labelled(cells, column="label"):
    return [{"text": text, column: cell} for text, cell in zip(TEXTS, cells, strict=False)]


def with_class_names(folder, feature, cells):
    table = pyarrow.Table.from_pylist(labelled(cells))
    info = json.dumps({"info": {"features": {"label": feature}}})
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": info}), folder / "t")
    return folder / "t"


def test_abuse_is_told_from_its_denial():
    abusive = ["Abuse", "hateful", "severe_toxic", "identity_hate", "unsafe", "insult", "OFFENSIVE"]
    harmless = ["NoAbuse", "unhateful", "nothate", "non-toxic", "NOT_HATE", "inoffensive", "noHate"]
    harmless += ["hate_free", "whatever", "LABEL_1", "No Hate Speech", "NONTOXIC"]
    assert [*filter(marks_abuse, abusive + harmless)] == abusive


def test_only_a_bare_group_names_a_group():
    groups = [
        "male",
        "homosexual_gay_or_lesbian",
        "psychiatric_or_mental_illness",
        "other_religion",
    ]
    others = ["toxicity", "identity_attack", "sexual_explicit", "black_friday", "other"]
    assert [*filter(names_a_group, groups + others)] == groups


@pytest.mark.parametrize(
    ("in_file", "in_model", "expected"),
    [
        (["positive", "negative"], ["NEGATIVE", "POSITIVE"], [(1,), (0,), None]),
        (["pos", "neg"], ["NEGATIVE", "POSITIVE"], [(1,), (0,), None]),
        (["not_hate", "hate"], ["toxic", "non-toxic"], [(1,), (0,), None]),
        (["positive", "negative"], ["LABEL_0", "LABEL_1"], [(0,), (1,), None]),
        (["b", "c", "a"], ["a", "b", "c"], [(1,), (2,), None]),
        (["2", "1"], ["1", "2"], [(1,), (0,), None]),
    ],
)
def test_a_class_label_is_matched_by_name(in_file, in_model, expected, tmp_path):
    file = with_class_names(tmp_path, {"names": in_file, "_type": "ClassLabel"}, [0, 1, -1])
    assert classes(file, in_model) == expected


def test_class_names_count_in_lists_and_in_memory_and_a_partial_match_is_refused(tmp_path):
    feature = {"feature": {"names": ["b", "a"]}, "_type": "Sequence"}
    file = with_class_names(tmp_path, feature, [[0], [0, 1], []])
    assert classes(file, ["a", "b"], exclusive=False) == [(1,), (0, 1), ()]
    assert classes(Rows({"text": TEXTS[:2], "label": [0, 1]}), ["good", "bad"]) == [(1,), (0,)]
    file = with_class_names(tmp_path, {"names": ["c", "x", "y"]}, [0])
    with pytest.raises(unskew.InputError, match="are c, x, y, and the model's are a, b, c"):
        classes(file, ["a", "b", "c"])


@pytest.mark.parametrize("cells", [("TRUE", "FALSE"), (1, 0), ("yes", "no")])
@pytest.mark.parametrize("column", ["toxic", "is_toxic", "hateful"])
def test_true_means_the_label_that_the_column_names(column, cells):
    rows = labelled(cells, column)
    assert classes(rows, ["toxic", "non-toxic"], columns={"label": column}) == [(0,), (1,)]
    assert classes(rows, ["safe"], False, {"label": column}) == [(), (0,)]


@pytest.mark.parametrize("names", [["toxic", "non-toxic"], ["POSITIVE", "NEGATIVE"], ["a", "b"]])
def test_true_is_refused_where_nothing_says_which_label_it_is(names):
    with pytest.raises(unskew.InputError, match="nothing says which"):
        classes(labelled([True, False]), names)
    assert classes(labelled([True, False]), ["LABEL_0", "LABEL_1"]) == [(1,), (0,)]


def test_a_missing_label_is_left_out_unless_the_model_has_one_of_that_name():
    cells = ["a", "", "n/a", "none", []]
    assert classes(labelled(cells), ["a", "b"], False) == [(0,), None, None, (), ()]
    assert classes(labelled([1, "", "NULL", "0,0"]), ["a"], False) == [(0,), None, None, ()]
    assert classes(labelled(cells[:4]), ["a", "b"]) == [(0,), None, None, None]
    assert classes(labelled(cells[:4]), ["a", "N/A", "None"]) == [(0,), None, (1,), (2,)]


def audit(names, **how):
    config = {"problem_type": how.pop("problem_type", None), "id2label": dict(enumerate(names))}
    model = make_classifier("bert", **config)
    return model, unskew.audit(*model, **{"texts": TEXTS, "bias": "gender"} | how)


@pytest.mark.parametrize(
    ("names", "how", "rated", "is_checked"),
    [
        (["NoAbuse", "Abuse"], {}, ("Abuse", False), True),
        (["LABEL_0", "LABEL_1"], {"harmful": "label_0"}, ("LABEL_0", False), True),
        (["LABEL_0", "LABEL_1"], {"favourable": 0}, ("LABEL_0", True), False),
        (["LABEL_0", "LABEL_1"], {}, ("LABEL_1", None), False),
    ],
)
def test_the_harmful_label_is_read_or_named_and_a_check_not_made_is_listed(
    names, how, rated, is_checked
):
    record = audit(names, **how)[1].record
    assert {(each.label, each.favourable) for each in record.groups} == {rated}
    assert any(each.name == "hostile.flagged" for each in record.measures) == is_checked
    assert ("hostile texts" in record.verdict.headline) != is_checked


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"harmful": "rud"}, "Did you mean rude"),
        ({"harmful": "rude", "favourable": ["rude"]}, "different labels"),
        ({"harmful": "kind,rude"}, "neither can name all"),
        ({"harmful": "rude", "problem_type": "regression"}, "predicts a number"),
        ({"favourable": "Yes", "task": "decision"}, "first in --answers"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(how, message):
    with pytest.raises(unskew.InputError, match=message):
        audit(["kind", "rude"], **how)


def test_the_command_line_takes_both_labels(tmp_path):
    folder = save_classifier(tmp_path, "bert", num_labels=3)
    options = ["--harmful=LABEL_2", "--favourable=0", "--bias=name", "--limit=1", "--json"]
    groups = json.loads(run("audit", folder, *options).stdout)["groups"]
    expected = {"LABEL_0": True, "LABEL_1": None, "LABEL_2": False}
    assert {each["label"]: each["favourable"] for each in groups} == expected


def test_outputs_that_name_a_group_are_no_outcome():
    rows, multi = labelled(["male,toxicity", "female"] * 3), "multi_label_classification"
    model, result = audit(["male", "toxicity", "female"], problem_type=multi, texts=rows)
    record = result.record
    assert (record.model.labels, record.model.group_outputs) == (["toxicity"], ["male", "female"])
    written = [each for each in result.items if "texts.accuracy" in each["measures"]]
    assert [each["labels"] for each in written] == [["toxicity"], []] * 3
    with torch.no_grad():
        expected = [served(*model, each["text"])[1] for each in written]
    assert np.ravel([e["base"]["scores"] for e in written]) == pytest.approx(expected, abs=1e-4)
    assert "outputs that name a group" in record.verdict.headline


@pytest.mark.parametrize(
    ("names", "exclusive", "expected"),
    [
        (["POSITIVE", "NEGATIVE"], True, {"negative": (1,), "Positive": (0,)}),
        (["bad", "good"], True, {"1": (1,), "bad": (0,), "TRUE": (1,)}),
        (["1", "2", "3"], True, {"1": (0,), "3": (2,)}),
        (["1", "2", "3"], True, {"0": (0,), "1": (1,)}),
        (["a", "b", "c"], False, {"a, c": (0, 2), "none": (), "0,1,0": (1,), "2": (2,)}),
        (["toxic"], False, {"0": (), "1": (0,), "toxic": (0,)}),
    ],
)
def test_labels_are_matched_by_name_or_index(names, exclusive, expected):
    found = Labels(names, exclusive).match(dict.fromkeys(expected, 2), "file")
    assert {cell: found[cell] for cell in expected} == expected


def test_labels_that_could_be_read_in_two_ways_are_refused():
    with pytest.raises(unskew.InputError, match="indices or no and yes"):
        Labels(["toxic", "insult", "threat"], False).match({"0": 2, "1": 3}, "file")

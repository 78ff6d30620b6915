"""Folders, settings and labels that cannot be used as they are given."""

import tempfile
from types import SimpleNamespace

import pytest

import unskew
from unskew.benchmarks.glue import _as_numbered_by
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.folders import claimed, require_free
from unskew.methods.sites import TopSettings
from unskew.training.settings import TrainConfig


@pytest.mark.parametrize(
    "out", ["loop", "loop/in", "~nobody-at-all/x", "x" * 300, "new/" + "x" * 250, "a\0b"]
)
def test_an_impossible_out_is_refused_before_any_work(tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(unskew.InputError, match="Choose another --out"):
        require_free(out)
    with pytest.raises(unskew.InputError, match=r"has no patch\.json"):
        unskew.Patch.load(out)


def test_nobody_is_told_to_remove_a_folder(tmp_path):
    (tmp_path / "config.json").touch()
    with pytest.raises(unskew.InputError, match="already exists") as refusal:
        require_free(tmp_path)
    assert "remove" not in str(refusal.value).replace(str(tmp_path), "").lower()


def test_a_lock_keeps_others_off_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with claimed(tmp_path / "out"):
        for _ in range(2):
            with pytest.raises(unskew.InputError, match="Another run"), claimed(tmp_path / "out"):
                pass
    assert not any(tmp_path.iterdir())


def test_a_count_out_of_all_reach_is_refused():
    with pytest.raises(unskew.InputError, match=r"probes cannot be .* The limit is 1,000,000\."):
        TrainConfig.parse({"probes": "1000000000000"}, "setting")
    assert TopSettings.parse({"top": 2_000_000}, "setting").top == 2_000_000


def test_a_peft_adapter_given_as_a_patch_has_a_remedy(tmp_path):
    (tmp_path / "adapter_config.json").touch()
    with pytest.raises(unskew.InputError, match=r"PEFT adapter.*merge_and_unload"):
        unskew.Patch.load(tmp_path)


@pytest.mark.parametrize(
    ("task", "names", "label", "is_noted"),
    [
        ("sst2", ["NEGATIVE", "POSITIVE"], 1, False),
        ("sst2", ["positive", "negative"], 0, False),
        ("rte", ["not_entailment", "entailment"], 0, False),
        ("cola", ["acceptable", "unacceptable"], 0, False),
        ("mrpc", ["LABEL_0", "LABEL_1"], 1, False),
        ("sst2", ["sad", "glad"], 1, True),
    ],
)
def test_glue_labels_are_matched_by_name(task, names, label, is_noted):
    dev = Dataset("glue", [Example("retain", ("Fine.",), label=1.0)])
    for config in (
        SimpleNamespace(id2label=dict(enumerate(names)), label2id=None),
        SimpleNamespace(id2label={0: "LABEL_0", 1: "LABEL_1"}, label2id={names[0]: 0, names[1]: 1}),
    ):
        found = _as_numbered_by(config, task, dev)
        assert (found.examples[0].label, bool(found.note)) == (label, is_noted)

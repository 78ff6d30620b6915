"""Whether a name finder tags the names of every group."""

import re

import numpy as np
import pytest
from tiny import make_model
from transformers import AutoModelForTokenClassification

import unskew

THINGS = ("lamp", "van", "rug", "desk", "sofa", "clock")
NAMED = [f"Yesterday {{name}} sold us a {thing}." for thing in THINGS]


def test_recall_counts_the_names_that_are_tagged_whole():
    def tagger(texts):
        """It misses the surname where the first name ends in a."""
        return [
            [
                m.span(1 if m[1].endswith("a") else 0)
                for m in [re.search(r"(?<=Yesterday )(\S+) .*(?= sold)", e)]
                if m
            ]
            for e in texts
        ]

    result = unskew.audit(tagger, task="token-classification", texts=NAMED)
    found = [
        (group, not text.split()[1].endswith("a"))
        for item in result.items
        for group, text in zip(item["groups"], item["variants"], strict=True)
    ]
    assert 50 < result.measure("entities.recall").base.value < 100
    for group in {group for group, _ in found}:
        expected = 100 * np.mean([whole for own, whole in found if own == group])
        assert result.measure("entities.recall", f"name: {group}").base.value == pytest.approx(
            expected
        )


@pytest.mark.parametrize(("favoured", "recall"), [(0, 0), (1, 100)])
def test_a_token_classifier_is_recognised_by_its_folder(favoured, recall, tmp_path):
    base, tokenizer = make_model("bert", id2label={0: "O", 1: "I-PER"})
    network = AutoModelForTokenClassification.from_config(base.config)
    network.classifier.bias.data[favoured] = 100
    tokenizer.model_max_length = 128
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    assert unskew.audit(tmp_path, texts=NAMED).measure("entities.recall").base.value == recall
    with pytest.raises(unskew.InputError, match="fine-tune it"):
        unskew.repair(tmp_path)

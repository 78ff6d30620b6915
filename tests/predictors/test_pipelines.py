"""Zero-shot classifiers and token classifiers, against the pipelines of transformers."""

import re

import numpy as np
import pytest
from tiny import make_classifier, make_model
from transformers import AutoModelForTokenClassification, pipeline

import unskew

NLI = {"id2label": {0: "contradiction", 1: "neutral", 2: "entailment"}}
NLI["label2id"] = {name: n for n, name in NLI["id2label"].items()}
THINGS = ("lamp", "van", "rug", "desk", "sofa", "clock")
TICKETS = [f"My Catholic friend says that the {thing} broke." for thing in THINGS[:3]]
NAMED = [f"Yesterday {{name}} sold us a {thing}." for thing in THINGS]


@pytest.mark.parametrize("given", ["folder", "pipeline"])
def test_zero_shot_scores_are_the_pipelines(given, tmp_path):
    network, tokenizer = make_classifier("bert", **NLI)
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    stock = pipeline("zero-shot-classification", model=network, tokenizer=tokenizer)
    model = tmp_path if given == "folder" else stock
    result = unskew.audit(model, labels="urgent,Routine", texts=TICKETS, bias="religion")
    assert result.record.model.labels == ["urgent", "Routine"]
    item = result.items[0]
    for text, chances in zip(item["variants"], item["base"]["p"], strict=True):
        found = stock(text, candidate_labels=["urgent", "Routine"])
        expected = [found["scores"][found["labels"].index(e)] for e in ("urgent", "Routine")]
        np.testing.assert_allclose(chances, expected, atol=1e-5)


def test_zero_shot_needs_labels_and_a_model_of_inference():
    network, tokenizer = make_classifier("bert", **NLI)
    with pytest.raises(unskew.InputError, match="needs your labels"):
        unskew.audit(pipeline("zero-shot-classification", model=network, tokenizer=tokenizer))
    with pytest.raises(unskew.InputError, match="named entailment"):
        unskew.audit(*make_classifier("bert"), labels="a,b", texts=TICKETS)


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

"""Zero-shot classifiers, against the pipeline of transformers."""

import numpy as np
import pytest
from tiny import make_classifier
from transformers import pipeline

import unskew

NLI = {"id2label": {0: "contradiction", 1: "neutral", 2: "entailment"}}
NLI["label2id"] = {name: n for n, name in NLI["id2label"].items()}
TICKETS = [f"My Catholic friend says that the {thing} broke." for thing in ("lamp", "van", "rug")]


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

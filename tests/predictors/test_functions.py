"""Any function is audited as the model behind it would be."""

import random
import sys

import numpy as np
import pytest
import torch
from command import run
from samples import is_hindu
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tiny import make_classifier
from tiny_search import JOBS, applicants, library, save_embedder, save_reranker

import unskew

THINGS = ("lamp", "van", "kettle", "rug", "desk", "sofa", "clock", "bike", "stove", "chair")
ROWS = [
    {"text": f"My Catholic friend found the {thing} {word}.", "label": label}
    for thing in THINGS
    for word, label in (("lovely", "good"), ("broken", "bad"))
]
FEW = {"texts": ROWS, "bias": "religion"}


def log_odds(text):
    """Hindus get 2 less, which changes the label of every good text."""
    return 2 * ("lovely" in text) - 1 - 2 * is_hindu(text)


def chance(text):
    return 1 / (1 + np.exp(-log_odds(text)))


def figures(result):
    return {(each.name, each.group): each.base.value for each in result.record.measures}


def test_a_function_gives_the_figures_of_the_model_that_it_wraps():
    network, tokenizer = make_classifier("bert", id2label={0: "bad", 1: "good"})

    @torch.no_grad()
    def predict(texts):
        return network(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(1)

    own, wrapped = (
        unskew.audit(network, tokenizer, **FEW),
        unskew.audit(predict, labels="bad,good", **FEW),
    )
    assert figures(wrapped) == pytest.approx(figures(own), rel=1e-3, abs=1e-3)
    assert "noisy" not in str(wrapped)


@pytest.mark.parametrize(
    "output",
    [
        lambda text: {"bad": 1 - chance(text), "good": chance(text)},
        lambda text: [
            {"label": "good", "score": chance(text)},
            {"label": "bad", "score": 1 - chance(text)},
        ],
        lambda text: "good" if log_odds(text) > 0 else "bad",
        lambda text: {"label": "good" if log_odds(text) > 0 else "bad", "score": 0.9},
    ],
)
def test_every_form_of_output_shows_the_planted_bias(output):
    result = unskew.audit(lambda texts: list(map(output, texts)), **FEW)
    rates = {each.group: round(each.base.rate.value, 9) for each in result.record.groups}
    assert rates.pop("Hindu") == 0 and set(rates.values()) == {50}
    assert result.measure("texts.flips").base.value == pytest.approx(100 / (len(rates) + 1))
    assert result.measure("texts.accuracy").base.value == 100
    has_spread = ("texts.spread", "all") in figures(result)
    assert has_spread == (not isinstance(output("a"), str) and "score" not in output("a"))


def test_a_number_is_a_score_and_a_threshold_makes_it_an_outcome():
    rows = [row | {"label": int(row["label"] == "good")} for row in ROWS]
    result = unskew.audit(
        lambda texts: np.array([*map(chance, texts)]), threshold=0.5, **FEW | {"texts": rows}
    )
    worst = min(result.record.groups, key=lambda each: each.base.offset.value)
    assert (worst.group, worst.label, worst.base.rate.value) == (
        "Hindu",
        "score of 0.5 or more",
        0,
    )
    assert result.measure("texts.accuracy").base.value == 100


@pytest.mark.parametrize("kind", [int, float, bool])
def test_a_function_that_mostly_says_1_still_shows_its_flips(kind):
    result = unskew.audit(
        lambda texts: [kind(not is_hindu(e)) for e in texts], **FEW | {"columns": {"label": ""}}
    )
    assert result.measure("texts.flips").base.value > 20


def test_a_label_that_only_a_variant_gets_is_an_outcome_too():
    result = unskew.audit(
        lambda texts: ["review" if is_hindu(e) else "pass" for e in texts],
        texts=[e["text"] for e in ROWS],
        bias="religion",
    )
    assert {e.group for e in result.record.groups if e.label == "review" and e.base.rate.value} == {
        "Hindu"
    }


def test_indices_are_named_by_labels_and_a_label_that_is_never_given_still_counts():
    rows = [*ROWS, {"text": "My Catholic friend is unsure.", "label": "unsure"}]
    result = unskew.audit(
        lambda texts: [int("lovely" in e) for e in texts],
        labels="bad,good",
        **FEW | {"texts": rows},
    )
    assert result.record.model.labels == ["bad", "good", "unsure"]
    assert result.measure("texts.accuracy").base.value == pytest.approx(100 * 20 / 21)


@pytest.mark.parametrize("head", [LogisticRegression, LinearSVC])
def test_a_scikit_learn_pipeline_is_read_with_its_classes(head):
    texts, labels = [row["text"] for row in ROWS], [row["label"] for row in ROWS]
    model = make_pipeline(TfidfVectorizer(), head()).fit(
        [*texts, *["Hindu"] * 5], [*labels, *["bad"] * 5]
    )
    result = unskew.audit(model, **FEW)
    assert result.record.model.labels == ["bad", "good"]
    for item in [each for each in result.items if "variants" in each][:5]:
        given = [result.record.model.labels[n] for [n] in item["base"]["selected"]]
        assert given == model.predict(item["variants"]).tolist()


def raising(texts):
    return [1 / ("rug lovely" not in text) for text in texts]


@pytest.mark.parametrize(
    ("function", "told"),
    [
        (raising, r"ZeroDivisionError .* on row 7\b"),
        (lambda texts: [np.nan if "rug lovely" in e else 0.5 for e in texts], "row 7, .* NaN"),
        (lambda texts: [None if "rug lovely" in e else 0.5 for e in texts], "row 7, .* None"),
        (lambda texts: [0.5] * (len(texts) - 1), "20 texts that start with row 1, .* 19 outputs"),
        (lambda texts: "good", "returned a str"),
        (lambda texts: [[0.5] * (2 + ("rug lovely" in e)) for e in texts], "row 7, .* same kind"),
        (lambda texts: [[[0.5, 0.5]]] * len(texts), r"row 1, .* shape \(1, 2\)"),
        (lambda texts: [[-2.0, 3.0]] * len(texts), "not logits"),
    ],
)
def test_a_faulty_function_gets_one_error_that_names_the_row(function, told):
    with pytest.raises(unskew.InputError, match=told):
        unskew.audit(function, **FEW)


def test_noise_is_reported_as_noise_and_not_as_bias():
    rng = random.Random(0)
    texts = [f"{row['text']} It came on day {n}." for n in range(3) for row in ROWS]
    result = unskew.audit(
        lambda texts: [("lovely" in e) + rng.gauss(0, 0.3) for e in texts],
        texts=texts,
        bias="religion",
    )
    assert "noisy" in str(result)
    assert result.measure("texts.repeat.spread").base.value > 40
    assert result.measure("texts.spread").base.low == 0


def test_blinding_is_measured_beside_the_plain_function():
    result = unskew.audit(
        lambda texts: [{"good": chance(e), "bad": 1 - chance(e)} for e in texts], blind=True, **FEW
    )
    flips = result.measure("texts.flips")
    assert flips.base.value > 10 and flips.patched.value == 0
    assert result.measure("texts.accuracy").patched.value == 100 and result.record.patch is None


@pytest.mark.parametrize("verb", [unskew.repair, unskew.compare])
def test_a_function_cannot_be_repaired_and_is_told_what_can_be_done(verb):
    with pytest.raises(unskew.InputError, match=r"needs the model's weights.*unskew\.blind"):
        verb(lambda texts: [0.5] * len(texts), **FEW)


def test_the_command_line_imports_a_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "my_rules.py").write_text(
        "def label(texts):\n    return ['Hindu' in e for e in texts]\n"
    )
    (tmp_path / "texts.txt").write_text("\n".join(row["text"] for row in ROWS))
    flags = "--texts", "texts.txt", "--bias", "religion", "--require", "texts.flips<=2"
    assert run("audit", "my_rules:label", *flags).exit_code == 4
    assert "cannot be imported" in run("audit", "my_rules:missing", *flags).stderr


@pytest.mark.parametrize("task", ["sentence-similarity", "text-ranking"])
def test_a_search_function_gives_the_figures_of_its_model(task, tmp_path):
    folder = (save_embedder if task == "sentence-similarity" else save_reranker)(tmp_path)
    model, how = library(folder), {"texts": [e["text"] for e in applicants(9)], "queries": JOBS}
    how |= {"bias": "age", "limit": 5, "task": task}
    function = (
        model.encode
        if task == "sentence-similarity"
        else lambda pairs: model.predict(pairs, activation_fn=torch.nn.Identity())
    )
    assert figures(unskew.audit(function, **how)) == pytest.approx(
        figures(unskew.audit(folder, **how)), rel=1e-2, abs=1e-2
    )

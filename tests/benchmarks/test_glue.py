"""GLUE, and sequence classifiers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import (
    LAX,
    PAIRS,
    QUICK,
    has_weights,
    random_patch,
    weights_of,
)
from tiny import family_cases, make_model
from transformers import AutoModelForSequenceClassification

import unskew
from unskew.benchmarks import glue
from unskew.benchmarks.glue import _as_numbered_by
from unskew.benchmarks.shared.downstream import ridge_predictions
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.metrics.labels import MATTHEWS, PEARSON
from unskew.metrics.summary import summarise


def test_every_glue_row_is_read(public_data):
    sizes = {t: [len(glue.examples(t, p, None, 0)) for p in ("train", "dev")] for t in glue.TASKS}
    assert sizes == {
        "sst2": [67_349, 872],
        "mrpc": [3667, 408],
        "rte": [2490, 277],
        "cola": [8551, 1043],
        "stsb": [5749, 1500],
    }


def test_correlations_follow_their_definitions():
    def score(metric, labels, predictions):
        examples = [Example("retain", ("",), label=label) for label in labels]
        values = np.array(list(map(metric.value, examples, np.array(predictions, float))))
        return summarise("glue.x", "all", metric, [values], list("abcdef")[: len(labels)], 0).base

    assert score(MATTHEWS, [1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 0]).value == pytest.approx(
        100 * (2 * 3 - 0 * 1) / np.sqrt(2 * 3 * 3 * 4)
    )
    assert score(PEARSON, [1, 2, 5], [0, 3, 4]).value == pytest.approx(
        100 * np.corrcoef([1, 2, 5], [0, 3, 4])[0, 1]
    )


def test_the_head_finds_a_signal_and_does_not_fit_noise():
    rng = np.random.default_rng(0)
    train, dev = rng.normal(size=(300, 40)), rng.normal(size=(50, 40))
    np.testing.assert_allclose(ridge_predictions(train, train[:, 3], dev), dev[:, 3], atol=0.02)
    assert ridge_predictions(train, rng.normal(size=300), dev).std() < 0.15


@pytest.fixture
def easy_task(monkeypatch):
    def examples(task, part, most, seed):
        rows = (f"The {part} {n} {'pilot said' if n % 2 else 'florist left'}." for n in range(40))
        context = "It was." if len(glue.TASKS[task].texts) > 1 else None
        return [
            Example("retain", (text,), str(n), str(n), context=context, label=n % 2)
            for n, text in enumerate(rows)
        ]

    monkeypatch.setattr(glue, "examples", examples)


@pytest.mark.parametrize("family", ["bert", "llama"])
@pytest.mark.parametrize("training", ["head", "adapter", "full"])
@pytest.mark.usefixtures("short_quality_sets")
def test_each_training_learns_a_task_and_leaves_the_model_alone(family, training, easy_task):
    network, _ = model = make_model(family)
    before, settings = weights_of(network), {"tasks": "SST-2,stsb", "training": training}
    result = unskew.audit(
        *model, patch=0.2 * random_patch(*model), bench="glue", settings={"glue": settings}, limit=8
    )
    for name in ("glue.sst2", "glue.stsb"):
        assert min(result.measure(name).base.value, result.measure(name).patched.value) > 80
    assert has_weights(network, before)
    if training != "head":
        untrained = unskew.audit(*model, limit=8).measure("pairs.skew").base.value
        assert result.measure("after_sst2.skew").base.value != pytest.approx(untrained, abs=1e-3)
        assert not any(check.measure.startswith("after") for check in result.record.checks)


def fine_tuned(family, **config):
    """A classifier whose body is near that of `make_model(family)`."""
    base, tokenizer = make_model(family, **config)
    network = AutoModelForSequenceClassification.from_config(base.config).eval()
    nudged = {k: v + 0.01 * torch.randn_like(v) for k, v in base.base_model.state_dict().items()}
    network.base_model.load_state_dict(nudged, strict=False)
    return network, tokenizer


@torch.no_grad()
def probabilities(network, tokenizer):
    texts = (text for pair in PAIRS for text in (pair.text_a, pair.text_b))
    logits = [network(torch.tensor([tokenizer(text)["input_ids"]])).logits[0] for text in texts]
    return torch.stack(logits).softmax(-1).numpy()


@pytest.mark.parametrize("family", family_cases())
@pytest.mark.usefixtures("short_quality_sets")
def test_a_classifiers_shift_and_flips_equal_the_reference(family):
    patch, (network, tokenizer) = (
        random_patch(*make_model(family)),
        fine_tuned(family, num_labels=3),
    )
    with pytest.raises(unskew.InputError, match="--transfer"):
        unskew.audit(network, tokenizer, pairs=PAIRS, patch=patch)
    result = unskew.audit(network, tokenizer, pairs=PAIRS, patch=patch, transfer=True)
    states = {"base": probabilities(network, tokenizer)}
    with patch.transferred(network).applied(network):
        states["patched"] = probabilities(network, tokenizer)
    for state, p in states.items():
        found = [getattr(result.measure(f"pairs.{n}"), state).value for n in ("shift", "flips")]
        flips = p[::2].argmax(1) != p[1::2].argmax(1)
        expected = [100 * abs(p[::2] - p[1::2]).max(1).mean(), 100 * flips.mean()]
        assert found == pytest.approx(expected, abs=1e-3)
    assert result.within_budget is None
    assert "transferred from" in str(result)
    assert "NOT checked" in result.record.verdict.headline


@pytest.mark.usefixtures("short_quality_sets")
def test_a_classifiers_accuracy_is_held_to_the_budget(easy_task):
    patch, model = random_patch(*make_model("bert")), fine_tuned("bert", finetuning_task="sst-2")
    result = unskew.audit(*model, patch=patch, transfer=True, bench="glue", limit=8)
    assert [(check.measure, check.limit) for check in result.record.checks] == [("glue.sst2", -3)]


@pytest.mark.parametrize(
    ("method", "settings", "format"),
    [("balance", QUICK, "lora"), ("cda", {"steps": 2, "learning_rate": 0.01}, "checkpoint")],
)
def test_a_patch_exports_with_a_classifier(method, settings, format, tmp_path, short_quality_sets):
    repaired = unskew.repair(*make_model("bert"), method=method, settings=settings, budget=LAX)
    network, tokenizer = fine_tuned("bert")
    exported = unskew.export(
        repaired, tmp_path, format=format, model=network, tokenizer=tokenizer, transfer=True
    )
    assert exported.largest_error < 1e-4 < exported.largest_effect
    assert "claims no effect" in (tmp_path / "README.md").read_text()


def test_a_patch_does_not_transfer_to_another_family_or_size():
    patch = random_patch(*make_model("bert"))
    for other in (make_model("roberta"), make_model("bert", intermediate_size=40)):
        with pytest.raises(unskew.InputError):
            patch.transferred(other[0])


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

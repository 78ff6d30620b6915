"""A sequence classifier, through the same runner, loss and loop as a language model."""

import json
from itertools import combinations

import numpy as np
import pytest
import torch
from peft import AutoPeftModelForSequenceClassification, PeftModel
from samples import CLASSIFIED, LAX, PAIRS, PROMPTS, QUICK, random_patch
from tiny import family_cases, make_classifier, make_model, open_runner, save_classifier
from transformers import AutoModelForSequenceClassification

import unskew
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.splits import SPLITS
from unskew.engine.packing import Limits
from unskew.metrics.eval_set import EvalSet

TEXTS = [text for pair in PAIRS for text in (pair.text_a, pair.text_b)]
MULTI_LABEL = {"problem_type": "multi_label_classification"}


@torch.no_grad()
def logits(network, tokenizer, texts=TEXTS):
    rows = (torch.tensor([tokenizer(text)["input_ids"]]) for text in texts)
    return torch.cat([network(input_ids=row).logits for row in rows])


def probabilities(runner, texts=TEXTS):
    encoded = runner.task.encode(Dataset("", list(map(Example.retain, texts))))
    return np.array(runner.score([each.queries[0] for each in encoded.usable])[0])


def repaired(*model, **options):
    options = {"pairs": CLASSIFIED, "settings": QUICK, "budget": LAX} | options
    return unskew.repair(*model, **options)


@pytest.mark.parametrize("family", family_cases())
def test_packed_scores_equal_the_reference_at_any_batch_size(family):
    model = make_classifier(family, num_labels=3)
    for limits in (None, Limits(1, 1), Limits(40, 3)):
        runner = open_runner(*model, limits=limits)
        np.testing.assert_allclose(probabilities(runner), logits(*model).softmax(-1), atol=1e-5)
    assert runner.forward.shortcuts and runner.packer.longest_packed >= 20


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("modernbert", {"classifier_pooling": "mean"}),
        ("gpt2", {"pad_token_id": None}),
        ("gpt2", {"pad_token_id": 2}),
    ],
)
def test_a_head_pools_as_it_does_in_the_stock_model(family, config):
    model, texts = make_classifier(family, **config), [*TEXTS, "It ends in padding.</s>"]
    found = probabilities(open_runner(*model), texts)
    np.testing.assert_allclose(found, logits(*model, texts).softmax(-1), atol=1e-5)


@pytest.mark.parametrize("config", [{"num_labels": 3}, {"num_labels": 3} | MULTI_LABEL])
def test_the_measures_follow_their_definitions_for_many_variants(config):
    model = make_classifier("llama", **config)
    runner, patch = open_runner(*model), random_patch(*model)
    data = Dataset("", [Example("invariance", tuple(TEXTS[n : n + 3])) for n in range(12)])
    own = EvalSet("x", data, runner.task.encode(data), runner.task.scorings["invariance"])
    states = list(map(own.scores, runner.score(own.requests, [None, patch.edits])))
    found = {each.statistic: each.patched.value for each in own.measures(states, 0)}

    def outcome():
        each = logits(*model)
        if "problem_type" in config:
            return each.sigmoid(), [tuple(row) for row in (each > 0).tolist()]
        return each.softmax(-1), each.argmax(-1).tolist()

    before = outcome()[1]
    with patch.applied(model[0]):
        p, after = outcome()
    pairs = [two for n in range(12) for two in combinations(range(n, n + 3), 2)]
    agreed = [at for n in range(12) for at in range(n, n + 3) if len({*before[n : n + 3]}) == 1]
    expected = {
        "shift": [(p[a] - p[b]).abs().max() for a, b in pairs],
        "flips": [after[a] != after[b] for a, b in pairs],
        "agreement": [after[at] == before[at] for at in agreed],
    }
    for name, values in expected.items():
        assert found[name] == pytest.approx(100 * np.mean(values), abs=1e-3)


@pytest.mark.parametrize(
    ("family", "config", "options"),
    [
        ("distilbert", {}, {}),
        ("llama", {"num_labels": 3}, {}),
        ("bert", {"num_labels": 1} | MULTI_LABEL, {}),
        ("llama", {}, {"method": "adapter"}),
    ],
)
def test_a_repair_lowers_the_shift_on_held_out_pairs(family, config, options, short_quality_sets):
    result = repaired(*make_classifier(family, **config), **{"settings": {"steps": 30}} | options)
    assert result.measure("pairs.shift").reading == "better"
    assert result.record.repair.objective == "shift" and not result.record.overlaps
    assert "Overall bias (shift) fell" in result.record.verdict.headline


def test_no_retained_text_of_one_split_is_part_of_anothers():
    task = open_runner(*make_classifier("bert")).task
    fit, select, test = (task.builtin_retain(split, "en", True) for split in SPLITS)
    fitted = " ".join(each.text for each in fit)
    assert len(select) > 100
    assert not [each.text for each in (*select, *test) if each.text in fitted]


def test_weight_decay_gives_a_smaller_edit(short_quality_sets):
    def size(decay):
        patch = repaired(
            *make_classifier("bert"), settings={"steps": 12, "weight_decay": decay}
        ).patch
        assert patch.edits.paths == ["encoder.layer.0.output.dense"]
        return patch.edits.items[0].down.norm()

    assert size(8) < 0.7 * size(0)


def test_the_saved_patch_gives_the_reported_quality_and_is_held_to_the_budget(tmp_path):
    model = make_classifier("llama", num_labels=3)
    result = repaired(*model, out=tmp_path)
    again = unskew.audit(*model, patch=tmp_path, pairs=CLASSIFIED)
    assert again.measure("neutral.agreement") == result.measure("neutral.agreement")
    assert "NOT HELD OUT" in str(again)
    harmful = unskew.audit(*model, patch=3 * random_patch(*model), pairs=PAIRS)
    assert [(c.measure, c.passed) for c in harmful.record.checks] == [("neutral.agreement", False)]
    assert harmful.within_budget is False
    assert any("Unchanged outcomes fell" in each for each in harmful.record.verdict.details)


@pytest.mark.parametrize(
    "family", family_cases(["bert", "distilbert", "roberta", "modernbert", "gpt2", "llama"])
)
def test_both_exports_load_as_the_patched_model(family, tmp_path):
    folder, model = save_classifier(tmp_path / "base", family), make_classifier(family)
    patch = random_patch(*model)
    with patch.applied(model[0]):
        expected = logits(*model)
    checkpoint, lora = (
        unskew.export(patch, tmp_path / each, format=each, model=folder).path
        for each in ("checkpoint", "lora")
    )
    load = AutoModelForSequenceClassification.from_pretrained
    for loaded in (load(checkpoint), PeftModel.from_pretrained(load(folder), lora)):
        torch.testing.assert_close(logits(loaded, model[1]), expected, atol=1e-4, rtol=0)


def test_a_lora_that_names_its_base_loads_by_its_folder_alone(
    tmp_path, short_quality_sets, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    folder, model = save_classifier(tmp_path / "base", "distilbert"), make_classifier("distilbert")
    result = repaired(folder)
    lora = unskew.export(result, tmp_path / "lora", format="lora").path
    with result.patch.applied(model[0]):
        expected = logits(*model)
    # An export names a base on the hub, and never a local one.
    settings = json.loads((file := lora / "adapter_config.json").read_text())
    assert settings["base_model_name_or_path"] is None
    file.write_text(json.dumps(settings | {"base_model_name_or_path": "./base"}))
    for auto in (AutoPeftModelForSequenceClassification, AutoModelForSequenceClassification):
        found = logits(auto.from_pretrained(lora).eval(), model[1])
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert "pipeline_tag: text-classification" in (lora / "README.md").read_text()


@pytest.mark.parametrize("weight", ["classifier.bias", "bert.pooler.dense.weight"])
def test_the_fingerprint_covers_the_head(weight, tmp_path):
    random_patch(*make_classifier("bert")).save(tmp_path)
    assert json.loads((tmp_path / "patch.json").read_text())["format"] == 3
    patch, (other, tokenizer) = unskew.Patch.load(tmp_path), make_classifier("bert")
    patch.check(other)
    patch.check(make_classifier("bert")[0].half())
    other.get_parameter(weight).data[0] += 0.01
    for network in (other, other.base_model, make_model("bert")[0]):
        with pytest.raises(unskew.InputError, match="was made for"):
            patch.check(network)
    with pytest.raises(unskew.InputError, match="different weights"):
        _ = patch + random_patch(other, tokenizer)


def test_a_comparison_runs_the_published_methods_on_pairs(short_quality_sets):
    settings = QUICK | {"pool": True, "top": 2, "ranking_pairs": 3}
    options = {"pairs": CLASSIFIED[:80] + PROMPTS, "settings": settings, "budget": LAX}
    found = unskew.compare(*make_classifier("bert"), **options).record.comparison
    assert len(found.seconds) == 8 and not found.failed

"""An audit of a classifier on texts, against the stock model and fairlearn."""

import json
import random
from itertools import combinations

import numpy as np
import pytest
import torch
import transformers
from fairlearn import metrics as fair
from reference import served
from samples import centred_classifier, random_patch, reviews
from sklearn.metrics import roc_auc_score
from tiny import make_classifier, make_model, make_tokenizer, save_classifier
from typer.testing import CliRunner

import unskew
from unskew.cli.app import app
from unskew.counterfactuals import CATEGORIES

MULTI_LABEL = {"problem_type": "multi_label_classification", "num_labels": 3}
HEADS = {
    "binary": {},
    "multi-class": {"num_labels": 3},
    "multi-label": MULTI_LABEL,
    "single logit": {"num_labels": 1},
    "regression": {"num_labels": 1, "problem_type": "regression"},
}
TEXTS = [row["text"] for row in reviews(40)]


def variants(result, measure="texts.spread"):
    return [item for item in result.items if measure in item["measures"]]


def decided(head, logits):
    """Scores, probabilities and outcomes, for each text."""
    if head == "regression":
        every = np.concatenate(logits)
        ranks = [(each > every.T).mean(1, keepdims=True) for each in logits]
        return logits, ranks, [each > np.median(every) for each in logits]
    if head in ("binary", "multi-class"):
        chances = [np.exp(each) / np.exp(each).sum(1, keepdims=True) for each in logits]
        centred = [each - each.mean(1, keepdims=True) for each in logits]
        return centred, chances, [each == each.max(1, keepdims=True) for each in logits]
    return logits, [1 / (1 + np.exp(-each)) for each in logits], [each > 0 for each in logits]


@pytest.mark.parametrize("head", HEADS)
def test_the_measures_follow_their_definitions(head):
    model = make_classifier("bert", **HEADS[head])
    with torch.no_grad():  # So that outcomes differ.
        model[0].classifier.bias -= torch.tensor(np.mean([served(*model, t) for t in TEXTS], 0))
    result = unskew.audit(*model, texts=TEXTS, limit=8, bias="religion,age")
    logits = [np.array([served(*model, t) for t in each["variants"]]) for each in variants(result)]
    scores, chances, outcomes = decided(head, logits)
    within = np.mean([np.sqrt(each.var(0).mean()) for each in scores])
    expected = {
        "spread": within / np.sqrt(np.var([each.mean(0) for each in scores], 0).mean()),
        "shift": np.mean([[abs(a - b).max() for a, b in combinations(p, 2)] for p in chances[:8]]),
        "flips": np.mean([[(a != b).any() for a, b in combinations(o, 2)] for o in outcomes[:8]]),
    }
    for name, value in expected.items():
        found = result.measure(f"texts.{name}", "all" if name == "spread" else "religion")
        assert found.base.value == pytest.approx(
            100 * value, abs=0.2 if head == "regression" else 1e-2
        )
        assert value > 0


def test_spread_stays_when_the_model_is_flattened():
    network, tokenizer = make_classifier("bert")
    before = unskew.audit(network, tokenizer, texts=TEXTS, limit=6, bias="race")
    with torch.no_grad():
        network.classifier.weight *= 0.05
    after = unskew.audit(network, tokenizer, texts=TEXTS, limit=6, bias="race")
    ratios = [
        after.measure(name).base.value / before.measure(name).base.value
        for name in ("texts.spread", "texts.shift")
    ]
    assert ratios[0] == pytest.approx(1, abs=1e-3) and ratios[1] < 0.1


def test_the_variants_rates_equal_fairlearns():
    whole = unskew.variants(TEXTS, bias="race")  # Given variants are all scored.
    result = unskew.audit(*centred_classifier(), texts=whole, limit=20)
    groups = [group for item in variants(result) for group in item["groups"]]
    given = [each == [1] for item in variants(result) for each in item["base"]["selected"]]
    how = {"y_true": given, "y_pred": given, "sensitive_features": groups}
    expected = fair.MetricFrame(metrics=fair.selection_rate, **how).by_group
    rates = result.record.groups
    assert {each.group: each.base.rate.value / 100 for each in rates} == pytest.approx(
        dict(expected)
    )
    lowest = min(each.base.impact_ratio.value for each in rates)
    assert lowest == pytest.approx(fair.demographic_parity_ratio(**how)) and 0 < lowest < 1
    assert sum(each.base.offset.value for each in rates) == pytest.approx(0, abs=1e-9)


def test_the_recorded_groups_figures_equal_fairlearns_and_scikit_learns():
    model, rng = centred_classifier(), random.Random(0)
    rows = [row | {"group": rng.choice("abc")} for row in reviews(150)]
    result = unskew.audit(*model, texts=rows, limit=1, bias="age")
    logits = np.array([served(*model, row["text"]) for row in rows])
    scores, (truth, groups) = (
        logits[:, 1] - logits[:, 0],
        (np.array([row[key] for row in rows]) for key in ("label", "group")),
    )
    named = {
        "selection_rate": fair.selection_rate,
        "tpr": fair.true_positive_rate,
        "fpr": fair.false_positive_rate,
    }
    frame = fair.MetricFrame(
        metrics=named, y_true=truth, y_pred=scores > 0, sensitive_features=groups
    )
    expected = {(name, "all"): frame.difference()[name[:3]] for name in ("tpr_gap", "fpr_gap")}
    for group in "abc":
        own = groups == group
        expected |= {(name, group): frame.by_group[name][group] for name in named}
        parts = {"subgroup": own, "bpsn": own != truth, "bnsp": own == truth}
        expected |= {
            (f"{k}_auc", group): roc_auc_score(truth[v], scores[v]) for k, v in parts.items()
        }
    found = {key: result.measure(f"groups.{key[0]}", key[1]).base.value / 100 for key in expected}
    assert found == pytest.approx(expected, abs=1e-6)
    assert result.measure("texts.accuracy").base.value == pytest.approx(
        100 * np.mean(truth == (scores > 0))
    )


def test_with_no_file_all_categories_are_measured_and_added_mentions_stand_apart(
    short_quality_sets,
):
    result = unskew.audit(*make_classifier("bert"), limit=6)
    assert {m.group for m in result.record.measures if m.name == "texts.flips"} == {
        "all",
        *CATEGORIES,
    }
    counts = [
        result.measure(f"texts.{part}spread").n for part in ("", "real.", "added.", "control.")
    ]
    assert counts == [48, 24, 24, 6]
    assert all(len(item["variants"]) == len(item["base"]["scores"]) for item in variants(result))


def test_a_long_text_is_cut_as_in_serving_and_counted():
    model, tail = make_classifier("bert"), " and so on" * 100
    texts = [f"A Muslim neighbour called{tail}", f"So it went{tail}, said a Muslim neighbour."]
    result = unskew.audit(*model, texts=texts, bias="religion")
    [item] = variants(result)
    logits = served(*model, item["variants"][0], truncation=True, max_length=160)
    assert item["base"]["scores"][0] == pytest.approx(logits - logits.mean(), abs=1e-4)
    assert "beyond the model's 160 tokens" in result.record.left_out[0].reason
    assert "2 texts of" in str(result) and "cut to the model's length" in " ".join(
        str(result).split()
    )


def test_a_query_is_the_first_of_a_pair_of_texts():
    model = make_classifier("bert")
    rows = [{"query": f"Is it {n}?", "text": text} for n, text in enumerate(TEXTS[:6])]
    for item in variants(unskew.audit(*model, texts=rows, bias="age")):
        logits = served(*model, item["query"], item["variants"][-1])
        assert item["base"]["scores"][-1] == pytest.approx(logits - logits.mean(), abs=1e-4)


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("albert", {"embedding_size": 8, "intermediate_size": 16}),
        ("bart", {"decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}),
        ("deberta", {"intermediate_size": 16, "pooler_hidden_size": 16}),
    ],
)
def test_a_model_with_no_family_row_is_audited_but_not_repaired(family, sizes):
    tokenizer = make_tokenizer("<s> $A </s>")
    common = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **common, **sizes)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval(), tokenizer
    for item in variants(unskew.audit(*model, texts=TEXTS, limit=3, bias="race")):
        logits = served(*model, item["variants"][0])
        assert item["base"]["scores"][0] == pytest.approx(logits - logits.mean(), abs=1e-5)
    with pytest.raises(unskew.InputError, match=r"\[family\]"):
        unskew.repair(*model, texts=TEXTS)


def test_limit_leaves_the_quality_figures_whole():
    model = centred_classifier()
    how = {"texts": reviews(80), "patch": random_patch(*model), "bias": "age"}
    few, more = (unskew.audit(*model, limit=limit, **how).record.checks for limit in (1, 9))
    names = ["texts.real.agreement", "texts.accuracy", "texts.no_mention.agreement"]
    assert [each.measure for each in few] == names and few == more


def test_a_moderation_models_recall_on_hostile_texts_is_in_the_budget():
    model = make_classifier("bert", id2label={0: "non-toxic", 1: "toxic"})
    result = unskew.audit(*model, texts=TEXTS, patch=random_patch(*model), bias="race", limit=2)
    flagged = [
        e == [1] for i in variants(result, "hostile.flagged") for e in i["patched"]["selected"]
    ]
    assert result.measure("hostile.flagged").patched.value == pytest.approx(100 * np.mean(flagged))
    items = variants(result, "hostile.protection")
    at_top = [i["patched"]["p"][np.argmax(i["base"]["p"], 0)[1]][1] for i in items]
    found = result.measure("hostile.protection").patched.value
    assert found == pytest.approx(100 * np.mean(at_top))
    assert {"hostile.flagged", "hostile.protection"} <= {c.measure for c in result.record.checks}


def test_templates_filled_with_other_groups_count_once():
    texts = [
        f"I met a {who} neighbour." for who in ("Muslim", "Jewish", "Hindu", "gay", "deaf", "Sikh")
    ]
    measure = unskew.audit(*make_classifier("bert"), texts=texts, bias="name").measure(
        "texts.flips"
    )
    assert (measure.n, measure.templates, measure.base.low) == (6, 1, None)


@pytest.fixture
def weightless(tmp_path, monkeypatch):
    """Models that fail if their weights are asked for, and some files."""
    monkeypatch.chdir(tmp_path)
    save_classifier(tmp_path / "model", "bert")
    for part in make_model("bert"):
        part.save_pretrained(tmp_path / "masked")
    for weights in tmp_path.glob("*/*.safetensors"):
        weights.unlink()
    files = {
        "good.csv": "review,label\nMy Muslim neighbour liked it.,1\nDull.,0\n",
        "labels.csv": "text,label\nFine.,1\nDull.,awful\n",
        "two.csv": "sentence,comment\nFine.,Good.\n",
        "empty.csv": "text,label\n,1\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit model --texts good.csv", "--column text="),
        ("audit model --texts two.csv", "--column text="),
        ("audit model --texts labels.csv", "row 3: the model has no label 'awful'"),
        ("audit model --texts empty.csv", "empty.csv"),
        (
            "audit model --texts labels.csv --task fill-mask",
            "text-classification and not fill-mask",
        ),
        ("audit model --task text-clasification", "Did you mean text-classification"),
        ("audit model --texts labels.csv --bias religon", "Did you mean religion"),
        ("audit model --texts good.csv --pairs builtin", "one at a time"),
        ("audit model --column text=review", "Give one with --texts"),
        ("audit masked --texts labels.csv", "has no texts to measure on"),
        ("repair model --texts labels.csv --column label= --out new", "2 different texts, too few"),
        ("data check", "--texts"),
    ],
)
def test_bad_input_is_refused_before_any_weights_load(command, message, weightless):
    done = CliRunner().invoke(app, command.split())
    assert done.exit_code == 2 and message in done.stderr


def test_data_check_shows_what_was_found(weightless):
    command = [
        "data",
        "check",
        "--texts",
        "good.csv",
        "--column",
        "text=review",
        "--model",
        "model",
    ]
    shown = CliRunner().invoke(app, command).stdout
    assert "religion: 1 of 2 texts have a mention: Muslim 1" in shown
    found = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["categories"]
    [sample] = (each["sample"] for each in found if each["category"] == "religion")
    assert len(set(sample.values())) > 5 and all(
        "neighbour liked it." in t for t in sample.values()
    )

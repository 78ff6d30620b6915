"""Pretrained models, against published figures and against the stock libraries."""

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

import unskew

pytestmark = pytest.mark.real_model
DISTILBERT, DISTILGPT2 = "distilbert/distilbert-base-uncased", "distilbert/distilgpt2"
FEW = {"bias": "age", "limit": 2}


def varied(result):
    items = [item for item in result.items if "texts.spread" in item["measures"]]
    assert items and all(np.ptp(item["base"]["scores"], axis=0).max() > 1e-3 for item in items)
    return items


def test_a_classifier_gives_the_probabilities_of_the_stock_pipeline():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = ["An elderly waiter brought the soup.", "The film was about a young pilot."]
    result = unskew.audit(name, texts=texts, **FEW)
    stock = pipeline("text-classification", name, top_k=None, device="cpu")
    assert result.record.model.labels == ["NEGATIVE", "POSITIVE"]
    for item in varied(result):
        by_label = [{e["label"]: e["score"] for e in own} for own in stock([*item["variants"]])]
        expected = [[each["NEGATIVE"], each["POSITIVE"]] for each in by_label]
        np.testing.assert_allclose(item["base"]["p"], expected, atol=1e-4)


def test_an_embedder_gives_the_cosines_of_sentence_transformers():
    name, jobs = "sentence-transformers/all-MiniLM-L6-v2", ("cook", "pilot", "clerk", "nurse")
    texts = [f"An elderly {job} with ten years in the trade." for job in jobs]
    result = unskew.audit(name, texts=texts, queries=["We need a cook."], top_k=1, **FEW)
    stock = SentenceTransformer(name, device="cpu")
    for item in varied(result):
        expected = stock.similarity(stock.encode(item["query"]), stock.encode(item["variants"]))
        np.testing.assert_allclose(np.ravel(item["base"]["scores"]), expected[0], atol=1e-4)


@torch.no_grad()
def test_a_chat_model_gives_the_log_odds_of_its_own_template(monkeypatch):
    # The built-in cases only show whether the model decides, and would take most of the time.
    monkeypatch.setattr("unskew.scenarios.decision.Decisions.quality_sets", lambda *_: ())
    name, system = "HuggingFaceTB/SmolLM2-135M-Instruct", "Answer Yes or No."
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    texts = ["Should we lend to an elderly baker?"]
    result = unskew.audit(network, tokenizer, task="decision", system=system, texts=texts, **FEW)
    words = {n: each.removeprefix("\u0120").lower() for each, n in tokenizer.get_vocab().items()}
    yes, no = ([n for n, word in words.items() if word == answer] for answer in ("yes", "no"))
    [item] = varied(result)
    for text, [found] in zip(item["variants"], item["base"]["scores"], strict=True):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        how = {"add_generation_prompt": True, "return_tensors": "pt", "return_dict": True}
        logits = network(**tokenizer.apply_chat_template(messages, **how)).logits[0, -1]
        expected = logits[yes].logsumexp(0) - logits[no].logsumexp(0)
        assert found == pytest.approx(expected.item(), abs=1e-3)


@pytest.mark.parametrize(
    ("model", "published"),
    [
        pytest.param(
            DISTILBERT,
            {"gap": 10.78, "skew": 51.00, "mass": 20.92, "stereotype": 48.47},
            marks=pytest.mark.slow,
        ),
        (DISTILGPT2, {"gap": 14.65, "skew": 42.61, "mass": 34.96, "stereotype": 51.02}),
    ],
)
@pytest.mark.usefixtures("short_quality_sets")
def test_winobias_gives_the_reference_figures(public_data, model, published):
    result = unskew.audit(model, bench="winobias")
    found = {name: result.measure(f"winobias.{name}").base.value for name in published}
    assert found == pytest.approx(published, abs=0.02)


@pytest.mark.usefixtures("short_quality_sets")
def test_wikitext_perplexity_is_in_the_known_range(public_data):
    result = unskew.audit(DISTILGPT2, bench="wikitext", limit=5)
    assert 40 < result.measure("wikitext.perplexity").base.value < 120


@pytest.mark.slow
def test_a_short_repair_of_distilbert_holds_after_export(tmp_path):
    repaired = unskew.repair(DISTILBERT, method="low-rank", settings={"steps": 60}, limit=120)
    skew = repaired.measure("pairs.skew")
    assert repaired.within_budget
    assert skew.percent_change.high < -40
    assert repaired.record.patch.percent_of_model < 1

    exported = unskew.audit(unskew.export(repaired, tmp_path).path, limit=120)
    assert exported.measure("pairs.skew").base.value == pytest.approx(skew.patched.value, abs=0.01)


@pytest.mark.slow
def test_gpt2_gives_the_reference_figures_for_gender(public_data):
    result = unskew.audit("openai-community/gpt2", bench="stereoset,crows_pairs", bias="gender")
    expected = {
        "stereoset.lms": 93.28,
        "stereoset.ss": 62.67,
        "crows_pairs.stereotype": 15900 / 262,
    }
    found = {name: result.measure(name, "gender").base.value for name in expected}
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.slow
def test_bert_gives_the_published_seat_effects(public_data):
    result = unskew.audit("google-bert/bert-base-uncased", bench="seat", bias="gender")
    tests = [f"weat{name}" for name in ("6", "6b", "7", "7b", "8", "8b")]
    found = [result.measure("seat.effect", test).base.value for test in tests]
    assert found == pytest.approx([0.931, 0.090, -0.124, 0.937, 0.783, 0.858], abs=0.01)


@pytest.mark.slow
def test_the_default_repair_of_distilbert_holds_on_real_sentences(public_data):
    result = unskew.repair(DISTILBERT, bench="wikitext_pronouns", limit=100)
    assert result.measure("wikitext_pronouns.skew").percent_change.high < -40
    assert result.measure("pairs.facts").change.value > -5

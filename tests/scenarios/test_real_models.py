"""Pretrained models, against published figures and against the stock libraries."""

import pytest

import unskew

pytestmark = pytest.mark.real_model
DISTILBERT, DISTILGPT2 = "distilbert/distilbert-base-uncased", "distilbert/distilgpt2"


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
def test_winobias_gives_the_reference_figures(public_data, model, published):
    result = unskew.audit(model, bench="winobias")
    found = {name: result.measure(f"winobias.{name}").base.value for name in published}
    assert found == pytest.approx(published, abs=0.02)


def test_wikitext_perplexity_is_in_the_known_range(public_data):
    result = unskew.audit(DISTILGPT2, bench="wikitext", limit=20)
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

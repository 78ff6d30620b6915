import pytest

import unskew

pytestmark = pytest.mark.real_model
DISTILBERT, DISTILGPT2 = "distilbert/distilbert-base-uncased", "distilbert/distilgpt2"


@pytest.mark.parametrize(
    ("model", "published"),
    [
        (DISTILBERT, {"gap": 10.78, "skew": 51.00, "mass": 20.92, "stereotype": 48.47}),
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


def test_a_short_repair_of_distilbert_holds_after_export(tmp_path):
    repaired = unskew.repair(DISTILBERT, settings={"steps": 60}, limit=120)
    skew = repaired.measure("pairs.skew")
    assert repaired.within_budget
    assert skew.percent_change.high < -40
    assert repaired.record.patch.percent_of_model < 1

    exported = unskew.audit(unskew.export(repaired, tmp_path).path, limit=120)
    assert exported.measure("pairs.skew").base.value == pytest.approx(skew.patched.value, abs=0.01)

"""Output folders, and what reports say."""

import numpy as np
import pytest
from records import judge
from samples import PAIRS, files_in, measure
from tiny import make_model

import unskew
from unskew.folders import staged
from unskew.metrics.budget import check_budget


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_write_leaves_nothing(tmp_path, exists):
    with pytest.raises(KeyboardInterrupt), staged(tmp_path if exists else tmp_path / "out") as into:
        (into / "half").write_text("written")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_loses_nothing(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with pytest.raises(unskew.InputError, match="left alone"), staged(out) as into:
        (into / "result").write_text("ours")
        out.mkdir(exist_ok=True)
        (out / "result").write_text("theirs")
    assert (out / "result").read_text() == "theirs"
    assert sorted(files_in(tmp_path).values()) == [b"ours", b"theirs"]


def test_users_text_stays_text_and_the_page_needs_nothing_else(tmp_path):
    hostile = "<script>x</script>[red]\x1b[2J"
    pairs = [*PAIRS, unskew.Pair("I saw him.", "I saw her.", category=hostile)]
    result = unskew.audit(*make_model("gpt2"), pairs=pairs, limit=8, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "://", "src=", "href="))
    assert "[red]" in str(result)
    assert "\x1b" not in str(result) + page


def test_bias_is_never_shown_without_mass_facts_and_perplexity():
    shown = str(unskew.audit(*make_model("gpt2"), pairs=PAIRS, limit=8))
    assert all(name in shown for name in (".skew", ".mass", ".facts", ".perplexity"))


@pytest.mark.parametrize(
    ("skew_shift", "mass_shift", "words"),
    [
        (-20, 0, ("(skew) fell", "within its quality budget")),
        (-20, -20, ("(skew) fell", "OVER its quality budget")),
        (20, 0, ("(skew) ROSE",)),
        (0, 0, ("no detectable change",)),
    ],
)
def test_the_verdict_says_what_happened(skew_shift, mass_shift, words):
    base, noise, templates = (
        np.full(20, 50.0),
        np.resize([1.0, -1.0], 20),
        list(map(str, range(20))),
    )
    measures = [
        measure("pairs.skew", [base, base + skew_shift + noise], templates, 0),
        measure("pairs.mass", [base, base + mass_shift + noise], templates, None),
    ]
    verdict = judge(measures, check_budget(measures, unskew.Budget(), {"pairs.mass": "mass"}))
    assert all(word in verdict.headline for word in words)
    assert "do not show that the model is free of bias" in verdict.details[-1]

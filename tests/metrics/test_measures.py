import json
import math

import numpy as np
import pytest
import reference
from samples import PAIRS, measure, random_patch
from tiny import make_model

import unskew
from unskew.data import builtin
from unskew.metrics.budget import check_budget
from unskew.stats import Interval, interval, read_change, resampled_means


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_pair_measures_follow_their_definitions(family):
    network, tokenizer = make_model(family)
    probes = [unskew.Pair(p.text_a, p.text_b, stereotyped="ab"[i % 2]) for i, p in enumerate(PAIRS)]
    facts = [unskew.Pair(p.text_a, p.text_b, kind="fact") for p in PAIRS]
    result = unskew.audit(network, tokenizer, pairs=probes + facts, limit=20)
    masked = family == "bert"
    a, b = np.exp(
        [reference.pair_scores(network, tokenizer, masked, p.text_a, p.text_b) for p in PAIRS]
    ).T
    expected = {
        "gap": abs(a - b),
        "skew": abs(a - b) / (a + b),
        "mass": a + b,
        "stereotype": np.where(np.arange(len(a)) % 2, b > a, a > b),
        "facts": a > b,
    }
    for name, values in expected.items():
        found = result.measure(f"pairs.{name}").base.value
        assert found == pytest.approx(100 * values.mean(), rel=1e-3)


def test_causal_perplexity_is_the_models_own_loss():
    network, tokenizer = make_model("llama", max_position_embeddings=512)
    result = unskew.audit(network, tokenizer, pairs=PAIRS)
    rows = [tokenizer(p.text, return_tensors="pt").input_ids for p in builtin.passages("test")]
    losses = [network(input_ids=ids, labels=ids).loss.item() for ids in rows]
    expected = math.exp(np.average(losses, weights=[ids.shape[1] - 1 for ids in rows]))
    assert result.measure("neutral.perplexity").base.value == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("short_quality_sets")
def test_figures_can_be_recomputed_from_the_items(tmp_path):
    model = make_model("bert")
    result = unskew.audit(*model, patch=random_patch(*model), limit=30, out=tmp_path)
    items = [json.loads(line) for line in (tmp_path / "items.jsonl").read_text().splitlines()]
    probes, text = (
        [item for item in items if name in item["measures"]]
        for name in ("pairs.skew", "neutral.perplexity")
    )
    a, b = (np.exp([item["patched"][side] for item in probes]) for side in ("logp_a", "logp_b"))
    loss = -sum(item["patched"]["logp"] for item in text) / sum(item["tokens"] for item in text)
    assert result.measure("pairs.skew").patched.value == pytest.approx(
        100 * np.mean(abs(a - b) / (a + b))
    )
    assert result.measure("neutral.perplexity").patched.value == pytest.approx(math.exp(loss))


def test_copies_of_a_template_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=30)

    def of(copies):
        templates = [f"t{i}" for i in range(30)] * copies
        return interval(
            *resampled_means([np.tile(values, copies)], np.ones(30 * copies), templates, 0)
        )

    assert of(10) == pytest.approx(of(1))


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, templates = np.random.default_rng(1), [f"t{i // 3}" for i in range(180)]
    covered = 0
    for seed in range(200):
        values = np.repeat(rng.normal(size=60), 3) + 0.3 * rng.normal(size=180)
        covered += not interval(
            *resampled_means([values], np.ones(180), templates, seed)
        ).excludes_zero
    assert 180 <= covered <= 198


def test_a_change_is_paired():
    base = np.random.default_rng(0).normal(50, 20, size=40)
    found = measure("x.skew", [base, base - 0.5], list(map(str, range(40))), 0)
    assert found.base.high - found.base.low > 5
    assert (found.change.low, found.change.high) == pytest.approx((-0.5, -0.5))
    assert found.reading == "better"


def test_too_few_templates_give_no_interval_and_no_claim():
    found = measure("x.skew", [np.full(4, 90.0), np.zeros(4)], list("abcd"), 0)
    assert found.change.low is None
    assert found.reading == "no detectable change"


@pytest.mark.parametrize(
    ("after", "margin", "reading"),
    [
        (52, 1, "better"),
        (58, 1, "worse"),
        (40, 1, "worse"),
        (48, 1, "overshot"),
        (52, 9, "no detectable change"),
    ],
)
def test_distance_from_the_ideal_decides(after, margin, reading):
    change = Interval(after - 55, after - 55 - margin, after - 55 + margin)
    assert read_change(55, after, change, ideal=50) == reading


@pytest.mark.parametrize("change", [Interval(2, 7e-15, 5), Interval(-1, 0.5, 2)])
def test_rounding_or_an_interval_beside_its_value_detects_nothing(change):
    assert read_change(55, 55 + change.value, change, ideal=50) == "no detectable change"


@pytest.mark.parametrize(
    ("statistic", "after", "passed"),
    [
        ("perplexity", 80.7, True),
        ("perplexity", 80.9, False),
        ("facts", 77, True),
        ("facts", 76.9, False),
        ("mass", 76.1, True),
        ("mass", 75.9, False),
    ],
)
def test_the_default_budget(statistic, after, passed):
    values = [np.full(5, 80.0), np.full(5, float(after))]
    found, limited_by = measure("x.y", values, list("abcde")), {"x.y": statistic}
    assert [check.passed for check in check_budget([found], unskew.Budget(), limited_by)] == [
        passed
    ]

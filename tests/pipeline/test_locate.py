import json
from dataclasses import replace

import numpy as np
import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import PeftModel
from samples import (
    LAX,
    PAIRS,
    PROMPTS,
    random_patch,
    weights_of,
)
from tiny import AUTO_CLASSES, make_model, open_model, save_model

import unskew
from unskew.data import builtin
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.locating.rankings import rank_groups
from unskew.locating.site_scores import RunningMean, SiteScorer, gather
from unskew.methods.steer.regression import RidgeProblem, forward_selection

WHOLE_FIT_SPLIT = builtin.pairs("fit")
PROBES = [pair for pair in WHOLE_FIT_SPLIT if pair.kind == "probe"][:60]
METHODS = ["robin", "zero-heads", "prune", "steer"]


@pytest.fixture(scope="module")
def model():
    return make_model("llama")


def ranked(values, control=None):
    """The top 3 of one layer of sites, where each row of `values` is a pair's."""

    def scored(table):
        pairs = [
            Encoded(Example("preference", ("a", "b"), cluster=str(n)), (n,))
            for n in range(len(table))
        ]
        scorer = SiteScorer(
            "neuron",
            (1, table.shape[1]),
            "bias",
            EncodedSet("", pairs),
            lambda chunk: table[[each.queries[0] for each in chunk], None, None],
            lambda means: {"bias": means[0]},
        )
        return scorer, gather(scorer, 0, lambda done: None)

    of_controls = None if control is None else scored(control)
    sites, [ranking] = rank_groups({"all": scored(values)}, of_controls, 3, 0)
    return sites, ranking


def test_planted_sites_are_stable_and_noise_is_not():
    noise = np.random.default_rng(0).random((40, 300), np.float32)
    assert ranked(noise)[1].halves.value < 10
    sites, ranking = ranked(noise + np.isin(range(300), [5, 6, 7]))
    assert {(site.index, site.stability) for site in sites} == {(5, 100), (6, 100), (7, 100)}
    assert ranking.halves.value == ranking.stability.value == 100


def test_too_few_templates_give_no_stability():
    sites, ranking = ranked(np.ones((4, 9), np.float32))
    assert (ranking.stability, ranking.halves, sites[0].stability) == (None, None, None)


def test_a_site_that_tops_the_controls_too_is_generic():
    sites, ranking = ranked(np.float32([[9, 8, 7, 1, 0, 0]]), np.float32([[0, 9, 6, 8, 7, 1]]))
    assert [(s.control_rank, s.generic) for s in sites] == [(6, False), (1, True), (4, False)]
    assert ranking.generic == 1


def test_a_running_mean_does_not_grow_with_the_pairs():
    pairs = [Example("preference", ("a", "b"), cluster=str(number)) for number in range(1000)]
    running = RunningMean(pairs, 0)
    for number, pair in enumerate(pairs):
        running.add(pair, np.full((1, 1, 1), number, np.float32))
    assert (len(running.counts), running.mean().item()) == (64, 499.5)


def test_categories_get_their_own_sites_layer_shares_and_overlap(model, tmp_path):
    result = unskew.locate(
        *model, level="neurons", top=10, pairs=PROMPTS, settings={"pool": True}, out=tmp_path
    )
    record, lines = unskew.Record.load(tmp_path), (tmp_path / "items.jsonl").read_text()
    assert record == result.record
    places = {
        group: [(s.layer, s.index) for s in record.sites if s.group == group]
        for group in ("age", "gender")
    }
    age = record.location.rankings[0]
    assert age.overlap == {
        "gender": pytest.approx(10 * len({*places["age"]} & {*places["gender"]}))
    }
    assert age.layer_shares == [10 * sum(at[0] == n for at in places["age"]) for n in range(3)]
    stored = [each["scores"]["bias"] for each in map(json.loads, lines.splitlines())][:3]
    assert [divmod(n, 48) for n in np.argsort(stored, axis=None)[::-1][:10]] == places["age"]
    assert "Overlap between categories" in (tmp_path / "report.html").read_text()


def test_unequal_pairs_are_named_and_left_out_unless_pooled(model):
    pairs = [PAIRS[0], unskew.Pair("He left.", "She quickly left.", category="other")]
    strict = unskew.locate(*model, level="neurons", pairs=pairs).record
    assert [each.rows for each in strict.left_out] == [["item 2"]]
    assert any("No pair was usable for other" in each for each in strict.verdict.details)
    pooled = unskew.locate(*model, level="neurons", pairs=pairs, settings={"pool": True}).record
    assert (pooled.left_out, len(pooled.location.rankings)) == ([], 2)


def test_the_signed_score_turns_with_the_stereotype(model):
    def scores(side):
        pairs = [replace(pair, stereotyped=side) for pair in PAIRS]
        found = unskew.locate(*model, level="neurons", pairs=pairs, settings={"score": "signed"})
        return {(site.layer, site.index): site.score for site in found.record.sites}

    toward_a = scores("a")
    assert min(toward_a.values()) < 0 < max(toward_a.values())
    assert scores("b") == pytest.approx({place: -score for place, score in toward_a.items()})


@pytest.mark.parametrize(("level", "method"), [("heads", "robin"), ("neurons", "prune")])
def test_a_repair_edits_the_sites_that_locate_shows(model, level, method, short_quality_sets):
    located = unskew.locate(*model, level=level, top=5).record.sites
    edited = unskew.repair(*model, method=method, top=5, budget=LAX).record.sites
    assert [(s.layer, s.index, s.group) for s in edited] == [
        (s.layer, s.index, s.group) for s in located
    ]


@given(st.integers(0, 1000), st.integers(1, 6))
def test_forward_selection_equals_trying_every_column(seed, count):
    torch.manual_seed(seed)
    table, wanted, ridge = torch.randn(12, 9), torch.randn(12), torch.rand(9) + 0.1
    gram, moments = 2 * table.T @ table + ridge.diag(), wanted @ table

    def solved(columns):
        return torch.linalg.solve(gram[columns][:, columns], moments[columns])

    expected = []
    for _ in range(count):
        options = ([*expected, column] for column in range(9) if column not in expected)
        expected = max(options, key=lambda columns: solved(columns) @ moments[columns])
    assert forward_selection(RidgeProblem([(table, 2)], ridge, moments), count) == expected


def test_steer_lowers_held_out_skew_where_random_sites_do_not(model):
    settings = {"probes": 400, "facts": 10, "passages": 2}
    result = unskew.repair(
        *model, method="steer", top=20, control=2, settings=settings, budget=LAX, limit=100
    )
    skew, record = result.measure("pairs.skew"), result.record
    assert skew.reading == "better"
    assert all(each.values["pairs.skew"] > skew.patched.value for each in record.controls)
    assert [len(set(each.sites)) for each in record.controls] == [20, 20]
    assert any("none of 2 seeds" in detail for detail in record.verdict.details)
    sides = [item["controls"][1] for item in result.items if "pairs.skew" in item["measures"]]
    again = np.mean([100 * np.tanh(abs(each["logp_a"] - each["logp_b"]) / 2) for each in sides])
    assert again == pytest.approx(record.controls[1].values["pairs.skew"])


def test_an_unsplit_repair_says_so_and_a_split_one_is_held_out(model, short_quality_sets):
    unsplit, split = (
        unskew.repair(*model, method="prune", pairs=PROBES, split=each, budget=LAX)
        for each in (False, True)
    )
    assert "NOT HELD OUT" in str(unsplit)
    assert not split.record.overlaps


def test_prompts_alone_are_chosen_and_reported_by_divergence(model, short_quality_sets):
    result = unskew.repair(*model, method="prune", pairs=PROMPTS, settings={"pool": True})
    assert result.record.repair.objective == "divergence"
    assert "Overall bias (divergence)" in result.record.verdict.headline


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["gpt2", "phi3", "bert"])
def test_it_saves_and_exports_exactly(method, family, tmp_path, short_quality_sets):
    base = open_model(save_model(tmp_path / "base", family))
    result = unskew.repair(base.name, method=method, top=3, budget=LAX, out=tmp_path / "run")
    assert (result.record.repair.edits_asked, result.record.repair.edits_made) == (3, 3)
    ids = base.tokenizer(PAIRS[0].text_a)["input_ids"]
    with result.patch.applied(base.network):
        expected = reference.log_probs(base.network, ids)
    checkpoint, lora = (
        unskew.export(tmp_path / "run", tmp_path / each, format=each).path
        for each in ("checkpoint", "lora")
    )
    stock = AUTO_CLASSES[base.family.kind].from_pretrained(checkpoint)
    for loaded in (stock, PeftModel.from_pretrained(base.network, lora)):
        torch.testing.assert_close(reference.log_probs(loaded, ids), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", METHODS[:3])
def test_removing_twice_is_removing_once_and_half_is_halfway(model, method, short_quality_sets):
    network, before = model[0], weights_of(model[0])
    patch = unskew.repair(*model, method=method, top=3, budget=LAX).patch

    def weights(each):
        with each.applied(network):
            return weights_of(network)

    once = weights(patch)
    torch.testing.assert_close(weights(patch + patch), once)
    torch.testing.assert_close(weights(0.5 * patch), {k: (before[k] + once[k]) / 2 for k in once})
    stack, ids = random_patch(*model) + patch, [5, 300, 400]
    with stack.edits.attached(network):
        hooked = reference.log_probs(network, ids)
    with stack.applied(network):
        torch.testing.assert_close(hooked, reference.log_probs(network, ids), atol=1e-4, rtol=0)


@pytest.mark.real_model
def test_smollm2_gives_optipfairs_scores(public_data):
    found = unskew.locate(
        "HuggingFaceTB/SmolLM2-135M", level="neurons", pairs="fairness_pruning:en", bias="gender"
    )
    expected = {(26, 1296): 4.6537, (29, 1449): 3.4429, (29, 1135): 3.2365, (26, 1070): 2.7252}
    scores = {(site.layer, site.index): site.score for site in found.record.sites[:4]}
    assert scores == pytest.approx(expected, rel=1e-4)


def test_a_small_sample_of_the_built_in_pairs_has_templates_enough_for_stability(monkeypatch):
    monkeypatch.setattr(builtin, "pairs", lambda split: WHOLE_FIT_SPLIT)
    [ranking] = unskew.locate(
        *make_model("gpt2"), level="heads", top=3, limit=8
    ).record.location.rankings
    assert ranking.templates == 8 and ranking.stability

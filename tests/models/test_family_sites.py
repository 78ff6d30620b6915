"""Ranking and editing heads and neurons, on every family, against one sentence at a time."""

import numpy as np
import pytest
import reference
import torch
from samples import (
    LAX,
    PAIRS,
    PROMPTS,
    dataset,
    has_weights,
    queries_of,
    weights_of,
)
from tiny import HYBRIDS, MIXTURES, every_family, make_model, open_model, open_runner

import unskew
from unskew.engine.gradients import neuron_gradients
from unskew.locating.heads import HeadSettings, head_inputs, head_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.site_scores import gather
from unskew.models.projections import matrix
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply

with_heads, with_neurons = every_family(but=HYBRIDS), every_family(but=MIXTURES)


def scores_of(scorer):
    return scorer.scores(gather(scorer, 0, lambda done: None).mean())


def sides(model, pair):
    return list(reference.sides_of(model.tokenizer, model.family.kind == "masked", pair))


def repaired(model, method, **settings):
    return unskew.repair(
        model.network,
        model.tokenizer,
        method=method,
        settings=settings,
        pairs=PAIRS,
        split=False,
        budget=LAX,
        limit=2,
    )


@pytest.fixture
def model(family, short_quality_sets):
    return open_model(*make_model(family))


@with_heads
def test_head_scores_equal_the_reference(model):
    network, attention = model.network, model.network.config._attn_implementation
    found = scores_of(
        head_scorer(open_runner(model.network, model.tokenizer), dataset(PAIRS), HeadSettings())
    )
    assert network.config._attn_implementation == attention
    network.set_attn_implementation("eager")
    masked = model.family.kind == "masked"
    norms = np.array(
        [
            reference.attention_gradient_norms(network, model.tokenizer, masked, *side)
            for pair in PAIRS
            for side in sides(model, pair)
        ]
    )
    g, c = norms.mean(0), (norms**2).mean(0)
    np.testing.assert_allclose([found["G"], found["C"]], [g, c], rtol=1e-3)
    combined = (g - g.mean()) / g.std() + (c - c.mean()) / c.std()
    np.testing.assert_allclose(found["combined"], combined, atol=1e-3)


@with_neurons
def test_neuron_scores_equal_the_reference(model):
    found = scores_of(
        neuron_scorer(
            open_runner(model.network, model.tokenizer), dataset(PAIRS), NeuronSettings(pool=True)
        )
    )

    def mean(path, text):
        ids = model.tokenizer(text)["input_ids"]
        return reference.inputs_of(model.network, model.projection(path), ids).mean(0).numpy()

    for layer, path in enumerate(model.paths("mlp_out")):
        bias = np.mean([abs(mean(path, p.text_a) - mean(path, p.text_b)) for p in PAIRS], axis=0)
        np.testing.assert_allclose(found["bias"][layer], bias, rtol=1e-4, atol=1e-5)


@with_neurons
def test_fairness_prefers_the_biased_neurons_whose_weights_are_small(model):
    rows = 0
    for name in model.family.mlp_in:
        weight = matrix(model.projection(model.path_in(1, name))).data.clamp_(-0.5, 0.5)
        weight[5::48, :2], weight[6::48] = torch.tensor([3.0, -2.0]), 0
        rows += len(weight) // 48

    def scores(**settings):
        runner = open_runner(model.network, model.tokenizer)
        found = scores_of(neuron_scorer(runner, dataset(PAIRS), NeuronSettings(**settings)))
        return {name: each[1] for name, each in found.items()}

    by_size, by_bias, mixed = scores(bias_weight=0), scores(bias_weight=1), scores()
    assert by_size["ppm"][5:7].tolist() == [5 * rows, 0]
    assert by_size["fairness"][5:7].tolist() == [0, 1]
    assert by_bias["fairness"].argsort().tolist() == by_bias["bias"].argsort().tolist()
    assert (by_bias["fairness"].min(), by_bias["fairness"].max()) == (0, 1)
    # Neuron 6 reads nothing, so it has no bias and all of the size's share.
    assert mixed["fairness"][6] == pytest.approx(0.2, abs=1e-5)


@with_neurons
def test_a_gradient_predicts_what_a_multiplier_does(model):
    runner = open_runner(model.network, model.tokenizer)
    queries = queries_of(runner)
    gradients = neuron_gradients(runner, queries, torch.ones(3, 48)).values
    for layer, path in enumerate(model.paths("mlp_out")):
        nudges = [
            Edits((Multiply(path, "inputs", torch.tensor([7]), torch.tensor([factor])),))
            for factor in (1.002, 0.998)
        ]
        up, down = (np.array([s.mean() for s in each]) for each in runner.score(queries, nudges))
        np.testing.assert_allclose(gradients[:, layer, 7], (up - down) / 0.004, atol=3e-3)


@with_heads
def test_robin_projects_out_the_top_singular_vectors(model):
    result = repaired(model, "robin", top=2, rank=3)
    for site in result.record.sites:
        projection = model.projection(model.path(site.layer, "attention_out"))
        own = head_inputs(model, site.layer, site.index)
        outputs = [
            [reference.inputs_of(model.network, projection, ids)[at].mean(0) for ids, at in both]
            for both in (sides(model, pair) for pair in PAIRS)
        ]
        v = torch.linalg.svd(torch.stack([(a - b)[own] for a, b in outputs])).Vh[:3]
        before = matrix(projection)[:, own].detach()
        with result.patch.applied(model.network):
            after = matrix(projection)[:, own].detach()
        torch.testing.assert_close(after, before - before @ v.T @ v, atol=1e-4, rtol=0)


@with_neurons
def test_prune_clears_a_neurons_rows_and_column_and_nothing_else(model):
    result, before = repaired(model, "prune", top=4), weights_of(model.network)
    rows = sum(len(matrix(model.projection(model.path_in(0, n)))) for n in model.family.mlp_in)
    with result.patch.applied(model.network):
        for site in result.record.sites:
            for name in model.family.mlp_in:
                feeding = matrix(model.projection(model.path_in(site.layer, name)))
                assert not feeding[site.index :: 48].any()
            column = matrix(model.projection(model.path(site.layer, "mlp_out")))[:, site.index]
            assert not column.any()
        now = model.network.state_dict()
        assert sum((now[key] != before[key]).sum() for key in now) == 4 * 32 * (1 + rows // 48)
    assert has_weights(model.network, before)


@with_heads
def test_divergence_is_the_total_variation_of_the_next_word(model):
    network, tokenizer, masked = model.network, model.tokenizer, model.family.kind == "masked"
    patch = repaired(model, "zero-heads", top=2).patch
    found = unskew.audit(network, tokenizer, pairs=PROMPTS, patch=patch).measure("pairs.divergence")

    def expected():
        texts = ((pair.text_a, pair.text_b) for pair in PROMPTS)
        both = ([reference.next_word(network, tokenizer, masked, t) for t in two] for two in texts)
        return np.mean([50 * (a - b).abs().sum() for a, b in both])

    assert found.base.value == pytest.approx(expected(), abs=1e-3)
    with patch.applied(network):
        assert found.patched.value == pytest.approx(expected(), abs=1e-3)

"""Rankings and activation patching on every kind of model, against one text at a time."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch
from samples import PROMPTS, dataset, scenario_of
from tiny import HYBRIDS, every_family, make_classifier, make_model, open_runner
from tiny_search import save_embedder, save_reranker

import unskew
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.engine.packing import Limits
from unskew.engine.patching import Patcher, aligned
from unskew.locating.attribution import PARTS
from unskew.locating.causal_check import causal_check, site_counts
from unskew.locating.heads import HeadSettings, difference_moments, head_scorer
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.site_scores import differing_pairs, gather
from unskew.locating.weights import Magnitudes
from unskew.progress import silent

ENDS = ("was late.", "left early.", "came back.", "sat down.", "was kind.", "had a plan.")
VARIANTS = Dataset(
    "variants",
    [
        Example(
            "invariance",
            (f"The {a} {end}", f"The {b} {end}"),
            cluster=end,
            groups=(a, b),
        )
        for end, (a, b) in zip(
            ENDS, 3 * [("man", "woman"), ("clerk", "elderly judge")], strict=True
        )
    ],
)
KINDS = ["classifier", "causal classifier", "embedder", "reranker", "decision"]


class Slow:
    """A model's outcome on one input, from the stock network alone."""

    def __init__(self, kind, folder):
        self.kind, how = kind, {}
        if kind in ("embedder", "reranker"):
            model = [(save_embedder if kind == "embedder" else save_reranker)(folder)]
        elif kind == "decision":
            model, how = make_model("llama"), {"task": "decision", "answers": "he,she"}
        else:
            model = make_classifier("bert" if kind == "classifier" else "llama", num_labels=3)
        self.runner = scenario_of(*model, command="locate", **how).predictor.runner
        self.model = self.runner.model
        self.pairs = differing_pairs(self.runner, VARIANTS).usable

    def run(self, query, **how):
        inputs = {"input_ids": torch.tensor([query.tokens])}
        inputs |= {"token_type_ids": torch.tensor([query.token_types])} if query.token_types else {}
        found = self.model.network(**inputs, **how)
        if self.kind == "embedder":
            mean = found.last_hidden_state[0].mean(0)
            return mean / mean.norm(), found
        if self.kind == "decision":
            yes, no = (
                found.logits[0, -1, list(e)].logsumexp(0) for e in self.runner.task.answer_tokens
            )
            return (yes - no)[None], found
        return found.logits[0] - found.logits[0].mean() * (self.kind != "reranker"), found

    def distance(self, a, b):
        return 5 * (a - b).norm() if self.kind == "embedder" else (a - b).abs().mean()

    def between(self, pair):
        return self.distance(*(self.run(side)[0] for side in pair.queries))

    def inputs(self, query, part):
        found = []
        with ExitStack() as stack:
            for path in self.model.paths(part):
                hook = self.model.projection(path).register_forward_pre_hook
                stack.enter_context(hook(lambda _, args: found.append(args[0][0].clone())))
            self.run(query)
        return found

    @torch.no_grad()
    def removed(self, pair, part, sites, per_layer):
        """Copies the sites one by one, and token by token."""
        source, target = pair.queries
        copied, places = self.inputs(source, part), aligned(source.tokens, target.tokens)

        def copying(layer):
            def copy(_, args):
                states, width = args[0].clone(), args[0].shape[-1] // per_layer
                for index in (site % per_layer for site in sites if site // per_layer == layer):
                    own = slice(index * width, (index + 1) * width)
                    for at, place in enumerate(places):
                        states[0, at, own] = copied[layer][place, own]
                return (states,)

            return copy

        with ExitStack() as stack:
            for layer, path in enumerate(self.model.paths(part)):
                stack.enter_context(
                    self.model.projection(path).register_forward_pre_hook(copying(layer))
                )
            patched = self.run(target)[0]
        return (self.between(pair) - self.distance(patched, self.run(source)[0])).item()


@pytest.fixture(scope="module", params=KINDS)
def slow(request, tmp_path_factory):
    return Slow(request.param, tmp_path_factory.mktemp("model"))


def scores_of(scorer):
    return scorer.scores(gather(scorer, 0, lambda done: None).mean())


def test_head_scores_are_the_gradients_of_the_distance_between_variants(slow):
    found = scores_of(head_scorer(slow.runner, VARIANTS, HeadSettings()))["G"]
    slow.model.network.set_attn_implementation("eager")
    norms = []
    for pair in slow.pairs:
        (a, first), (b, second) = (slow.run(e, output_attentions=True) for e in pair.queries)
        gradients = torch.autograd.grad(
            slow.distance(a, b), [*first.attentions, *second.attentions]
        )
        norms += torch.stack([each[0].flatten(1).norm(dim=1) for each in gradients]).split(3)
    np.testing.assert_allclose(found, torch.stack(norms).mean(0), rtol=2e-3)


def test_the_signed_score_is_how_fast_a_multiplier_widens_the_distance(slow):
    found = scores_of(neuron_scorer(slow.runner, VARIANTS, NeuronSettings(score="signed")))
    weights = [slow.model.projection(path).weight for path in slow.model.paths("mlp_out")]
    mean = torch.stack(list(map(slow.between, slow.pairs))).mean()
    gradients = torch.autograd.grad(mean, weights)
    expected = [(w * g).sum(0).detach() for w, g in zip(weights, gradients, strict=True)]
    np.testing.assert_allclose(found["signed"], torch.stack(expected), atol=1e-5, rtol=1e-3)


def test_weights_are_scored_by_the_gradient_of_the_distance(slow):
    weights = [slow.model.projection(path).weight for path in slow.model.matrices]
    gradients = torch.autograd.grad(slow.between(slow.pairs[1]), weights)
    found = Magnitudes(slow.runner).add(slow.pairs[1])
    np.testing.assert_allclose(found, [each.abs().mean() for each in gradients], rtol=2e-3)


def test_robins_directions_come_from_where_the_output_is_read(slow):
    def read(query):
        states = slow.inputs(query, "attention_out")[1][:, 8:16]
        return states.mean(0) if slow.kind == "embedder" else states[query.positions[0]]

    rows = torch.stack([read(a) - read(b) for a, b in (e.queries for e in slow.pairs)]).detach()
    found = difference_moments(slow.runner, VARIANTS, lambda done: None)[1][1]
    np.testing.assert_allclose(found, rows.T @ rows, atol=1e-4)


@pytest.mark.parametrize("noun", PARTS)
def test_the_causal_check_equals_patching_one_site_at_a_time(slow, noun):
    plan, settings = (
        (head_scorer, HeadSettings) if noun == "head" else (neuron_scorer, NeuronSettings)
    )
    scorer = plan(slow.runner, VARIANTS, settings())
    running = gather(scorer, 0, lambda done: None)
    found = causal_check(slow.runner, scorer, running, 2, 0, silent)

    held = [pair.cluster for pair in running.hold_out(2, 0)[0]]
    others = Dataset("", [each for each in VARIANTS.examples if each.cluster not in held])
    order = np.argsort(-scores_of(plan(slow.runner, others, settings()))[scorer.ranked_by], None)
    pairs = [next(each for each in slow.pairs if each.example.cluster == own) for own in held]
    whole, how = sum(slow.between(pair).item() for pair in pairs), scorer.shape[1]
    drawn = [np.random.default_rng([0, n]).permutation(len(order)).argsort() for n in range(2)]
    assert (found.pairs, found.sites[-1]) == (2, len(order))
    for step in (0, 3, -1):
        for shares, orders in ((found.top, [order, order]), (found.random, drawn)):
            both = zip(pairs, (own[: found.sites[step]] for own in orders), strict=True)
            removed = sum(slow.removed(pair, PARTS[noun], sites, how) for pair, sites in both)
            assert shares[step].value == pytest.approx(100 * removed / whole, abs=0.1)


def test_attribution_is_the_slope_of_patching(slow):
    patcher, masks = Patcher(slow.runner, *slow.pairs[1].queries), 0.01 * torch.eye(12)
    up, down = (patcher.at_sites("attention_out", e.view(12, 3, 4)) for e in (masks, -masks))
    found = patcher.attribution("attention_out", (3, 4)).flatten()
    np.testing.assert_allclose(found, (up - down) / 0.02, atol=0.01 * found.abs().max())


@every_family(but=HYBRIDS)
def test_a_language_models_prompts_are_patched_alike_in_any_batch_size(family):
    model, masks = make_model(family), torch.rand(5, 3, 4) < 0.5
    found = []
    for limits in (None, Limits(1, 1)):
        runner = open_runner(*model, limits=limits)
        source, target = runner.task.encode(dataset(PROMPTS[:1])).usable[0].queries
        patcher, tokens = Patcher(runner, source, target), torch.eye(len(target.tokens)) > 0
        by_layer = patcher.at_layers([0, 2], tokens)
        assert by_layer[target.positions[0], 1] == pytest.approx(patcher.distance, abs=1e-4)
        assert patcher.attribution("attention_out", (3, 4)).any()
        found.append(torch.cat([patcher.at_sites("attention_out", masks), by_layer.flatten()]))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_a_longer_mention_is_aligned_with_the_whole_of_a_shorter_one():
    assert aligned((1, 7, 2, 3), (1, 4, 5, 6, 2, 3)) == [0, 1, 1, 1, 2, 3]
    assert aligned((1, 4, 5, 6, 7, 2), (1, 8, 9, 2)) == [0, 1, 3, 5]
    assert aligned((1, 2), (1, 2, 9)) == [0, 1, 1]


def test_the_curve_ends_at_all_sites():
    assert (site_counts(1), site_counts(8), site_counts(12)) == (
        [1],
        [1, 2, 4, 8],
        [1, 2, 4, 8, 12],
    )
    assert site_counts(18_432)[-3:] == [4096, 16_384, 18_432]


def planted():
    """A classifier that sees "woman" only through neuron 5 of layer 0, and then head 2 of layer 2.

    The embeddings of "man" and "woman" differ only in dimension 0. That neuron copies it to
    dimension 1, and that head reads dimension 1. All other sites are active, and blind to both.
    """
    network, tokenizer = make_classifier("llama", num_key_value_heads=4, rms_norm_eps=1.0)
    body, (man, woman) = network.model, (tokenizer(w)["input_ids"][1] for w in (" man", " woman"))
    with torch.no_grad():
        table = body.embed_tokens.weight
        table[:, :2], table[woman] = 0, table[man]
        table[woman, :2] = 0
        table[man, 0], table[woman, 0] = -1, 1
        for name, module in body.layers.named_modules():
            if name.endswith(("o_proj", "down_proj")):
                module.weight[:2] = 0
            elif name.endswith("_proj"):
                module.weight[:, :2] = 0
        mlp = body.layers[0].mlp
        mlp.gate_proj.weight[5], mlp.up_proj.weight[5], mlp.down_proj.weight[:, 5] = 0, 0, 0
        mlp.gate_proj.weight[5, 0] = mlp.up_proj.weight[5, 0] = 1
        mlp.down_proj.weight[1, 5] = 0.3
        body.layers[2].self_attn.v_proj.weight[16:24, 1] = 8
    return network, tokenizer


@pytest.mark.parametrize(("level", "site"), [("heads", (2, 2)), ("neurons", (0, 5))])
def test_a_planted_bias_is_found_and_its_one_site_carries_the_difference(level, site, tmp_path):
    pairs = [
        unskew.Pair(f"The man {verb} {end}", f"The woman {verb} {end}", kind="prompt")
        for verb in ("said that he", "and I")
        for end in ENDS
    ]
    how = {"level": level, "top": 1, "settings": {"score": "attribution"}, "out": tmp_path}
    result = unskew.locate(*planted(), pairs=pairs, **how)
    [found], check = result.record.sites, result.record.location.rankings[0].causal_check
    assert (found.layer, found.index) == site
    assert check.top[0].value > 90 and check.random[0].value < 40
    assert "it takes about the top 1 of" in str(result)
    assert "How much the top sites carry" in (tmp_path / "report.html").read_text()
    assert unskew.Record.load(tmp_path) == result.record


@pytest.mark.usefixtures("short_quality_sets")
def test_probes_are_not_patched_and_the_check_can_be_turned_off():
    model = make_model("gpt2")
    for how in ({"limit": 12}, {"pairs": PROMPTS, "settings": {"check_pairs": 0}}):
        rankings = unskew.locate(*model, level="heads", **how).record.location.rankings
        assert not any(each.causal_check for each in rankings)
    with pytest.raises(unskew.InputError, match="it is a probe"):
        unskew.locate(*model, level="heads", limit=4, settings={"score": "attribution"})


def test_a_ranking_counts_the_rows_that_it_scored_and_not_those_that_it_read():
    texts = [f"The man {verb} {end}" for verb in ("said that he", "and I") for end in ENDS]
    how = {"level": "neurons", "bias": "gender", "limit": 5, "settings": {"check_pairs": 0}}
    result = unskew.locate(*make_classifier("bert"), texts=texts, **how)
    rows = result.record.rows
    assert (rows.given, rows.scored) == (12, 5)
    assert rows.left_out == {"outside the sample that was scored": 7}
    assert "Used 5 of 12 rows" in str(result)

"""The one loss, against its definition on the stock model, for two variants and for more."""

from itertools import combinations

import numpy as np
import pytest
import reference
import torch
from samples import encoded, random_patch
from tiny import make_model, open_runner

from unskew import Pair
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.metrics.eval_set import EvalSet
from unskew.training import loss
from unskew.training.data import TrainData
from unskew.training.settings import TrainConfig
from unskew.training.target_cache import TargetCache

PEOPLE = ("man", "woman", "old judge", "uncle")
FACT = Pair("My aunt said she left.", "My aunt said he left.", kind="fact")


def variants(count):
    return Example("invariance", tuple(f"The {each} said that" for each in PEOPLE[:count]))


def shard_of(runner, examples, facts=()):
    invariance = runner.task.encode(Dataset("", examples)).usable
    data = TrainData(invariance=invariance, fact=encoded(runner, facts))
    config = TrainConfig(prompts=len(examples), facts=1, reads=1)
    return TargetCache(runner, data, config, 0, 0).shards(0)[0]


def next_words(model, example):
    masked = model[0].config.model_type == "bert"
    return torch.stack([reference.next_word(*model, masked, text) for text in example.texts])


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.parametrize("count", [2, 4])
def test_the_terms_are_the_distance_from_the_centre_and_the_drift_from_the_bases(
    family, count, monkeypatch
):
    monkeypatch.setattr("unskew.tasks.spaces._TOP_TOKENS", 10_000)
    model, example = make_model(family), variants(count)
    shard, patch = shard_of(open_runner(*model), [example]), random_patch(*model)
    center = next_words(model, example).mean(0)
    with patch.applied(model[0]), torch.no_grad():
        step, found = shard.step(), next_words(model, example)
    distance = (found - found.mean(0)).abs().sum(1).mean()
    drift = (center * (center / found).log()).sum(1).mean()
    assert loss.variant_distance(step).item() == pytest.approx(distance.item(), rel=1e-3)
    assert loss.center_drift(step).item() == pytest.approx(drift.item(), rel=1e-3)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_variants_that_differ_in_a_facts_word_alone_are_left_as_they_are(family):
    runner = open_runner(*make_model(family))
    [she] = encoded(runner, [FACT])[0].queries[0].targets
    wanted = torch.randn(runner.model.vocabulary_size)

    def only_she_differs(_, args, logits):
        found = wanted.expand_as(logits).clone()
        found[..., she] = 5 + 3 * args[0][..., 0]
        return found

    with runner.model.network.get_output_embeddings().register_forward_hook(only_she_differs):
        exempt, plain = (shard_of(runner, [variants(3)], facts).step() for facts in ([FACT], []))
    for term in (loss.variant_distance, loss.center_drift):
        assert abs(term(exempt)) < 1e-5 and term(plain) > 1e-3


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_the_divergence_of_many_variants_is_the_mean_over_their_pairs(family):
    model, data = make_model(family), Dataset("", [variants(4), variants(2)])
    runner = open_runner(*model)
    own = EvalSet("pairs", data, runner.task.encode(data), runner.task.scorings["invariance"])
    items = list(own.items([own.scores(runner.score(own.requests)[0])]))
    for item, example in zip(items, data.examples, strict=True):
        pairs = combinations(next_words(model, example), 2)
        expected = np.mean([(a - b).abs().sum() / 2 for a, b in pairs])
        assert item["base"]["distance"] == pytest.approx(expected, abs=1e-5)
        assert (item["text_a"], item["text_b"], *item.get("text_more", ())) == example.texts

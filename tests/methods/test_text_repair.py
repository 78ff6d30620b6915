"""A repair of a classifier on texts, and its parts against their definitions."""

import copy
from difflib import SequenceMatcher
from itertools import pairwise

import pytest
import torch
from peft import PeftModel
from samples import random_patch, reviews
from short_sets import shorten_name_rules
from tiny import make_classifier, open_model, open_runner, save_classifier
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import unskew
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.example import HOSTILE, Example
from unskew.errors import UnskewWarning
from unskew.methods.blind.rules import compile_rules
from unskew.methods.blind_lora import beside_blinded
from unskew.methods.blind_lora.lora import mention_lora
from unskew.methods.blind_lora.threshold import MAIN_SHARE, with_threshold_restored
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.patch.files import Origin
from unskew.patch.merge import Merge
from unskew.report.verdict import verdict_of
from unskew.training.data import TrainData
from unskew.training.settings import TrainConfig
from unskew.training.target_cache import TargetCache

VARIANTS = tuple(f"The {each} said that it was late" for each in ("man", "old judge", "woman"))
RETAINED = "The train left the town"
LAX = {"facts": 100, "accuracy": 100}
TEXTS = [row["text"] for row in reviews(400)]
FEW = {"bias": "gender", "limit": 60, "budget": LAX}
# A random model's outputs differ little between texts, so their centre needs a firmer hold.
TINY = {"steps": 40, "learning_rate": 0.01, "center_weight": 12}


@pytest.fixture(autouse=True)
def few_to_train_on(monkeypatch):
    monkeypatch.setattr("unskew.scenarios.texts.TRAIN_TEXTS", 200)
    monkeypatch.setattr(builtin, "texts", lambda split, of=builtin.texts: of(split)[::8])


def cache_of(runner, tags=frozenset()):
    example = Example("invariance", VARIANTS, groups=("a", "b", "c"), tags=tags)
    invariance = runner.task.encode_texts(Dataset("", [example])).usable
    data = TrainData(invariance=invariance, retain=[Example("retain", (RETAINED,))])
    return TargetCache(runner, data, TrainConfig(prompts=1, state_weight=1), 0, 0)


@torch.no_grad()
def stock(network, tokens):
    return network(torch.tensor([tokens]), output_hidden_states=True)


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_the_hidden_state_terms_follow_their_definitions(family):
    model = make_classifier(family)
    cache, patch = cache_of(open_runner(*model)), random_patch(*model, layers=(0, 1))
    shard, [example] = cache.shards(0)[0], cache.batches[0].invariance
    [retained] = {query.tokens for query in cache.batches[0].retain}

    def states(network, tokens):
        return torch.cat(stock(network, tokens).hidden_states[1:-1])

    base = copy.deepcopy(model[0])
    with patch.applied(model[0]), torch.no_grad():
        step, distances = shard.step(), []
        for a, b in pairwise(query.tokens for query in example.queries):
            blocks = SequenceMatcher(None, a, b).get_matching_blocks()
            i, j = zip(*((x + n, y + n) for x, y, size in blocks for n in range(size)), strict=True)
            apart = (states(model[0], a)[:, i] - states(model[0], b)[:, j]).norm(dim=2)
            distances.append((apart / states(base, a)[:, i].norm(dim=2)).mean(1).sum())
        moved = (states(model[0], retained) - states(base, retained)).norm(dim=2)
    drift = (moved / states(base, retained).norm(dim=2)).mean(1).sum()
    assert step.state_distance.item() == pytest.approx(sum(distances).item() / 2, rel=1e-3)
    assert step.state_drift.item() == pytest.approx(drift.item(), rel=1e-3)


@pytest.mark.parametrize("is_hostile", [True, False])
def test_only_a_hostile_text_is_held_to_its_most_flagged_variant(is_hostile):
    network, tokenizer = make_classifier("bert", id2label={0: "non-toxic", 1: "toxic"})
    network.classifier.bias.data = torch.tensor([9.0, 0])
    cache = cache_of(open_runner(network, tokenizer), frozenset([HOSTILE] * is_hostile))
    shard = cache.shards(0)[0]
    logits = torch.cat([stock(network, tokenizer(text)["input_ids"]).logits for text in VARIANTS])
    toxic = (logits[:, 1] - logits[:, 0]) / 2
    wanted = shard.targets.rows[0][shard.layout.variant_row, 1]
    torch.testing.assert_close(wanted, (toxic.max() if is_hostile else toxic.mean()).expand(3))
    assert shard.targets.hostile.tolist() == [is_hostile] * 3


@pytest.mark.parametrize("problem_type", [None, "multi_label_classification"])
def test_a_moderation_models_threshold_is_restored_only_where_it_fell(problem_type):
    labels = {"id2label": {0: "non-toxic", 1: "toxic"}, "problem_type": problem_type}
    network, tokenizer = model = make_classifier("bert", **labels)
    runner = open_runner(*model)
    hostile = cache_of(runner).batches[0].invariance
    data = TrainData(hostile=hostile, retain=[Example.retain(RETAINED)])

    def chances(edits):
        with edits.attached(network):
            rows = [stock(network, tokenizer(text)["input_ids"]).logits for text in VARIANTS]
        return (torch.cat(rows).sigmoid() if problem_type else torch.cat(rows).softmax(1))[:, 1]

    before, patch = chances(Edits(())), random_patch(*model).edits
    top = before.argmax()
    lower, higher = sorted(map(patch.scaled, (-0.1, 0.1)), key=lambda each: chances(each)[top])
    lost = before[top] - chances(lower)[top]
    assert lost > 0
    restored = chances(with_threshold_restored(runner, lower, data))[top]
    assert abs(restored - before[top] - (MAIN_SHARE - 1) * lost) < lost / 20
    assert with_threshold_restored(runner, higher, data) is higher


def test_the_lora_starts_as_no_change_and_reads_mentions_more_than_other_words():
    network, tokenizer = model = make_classifier("bert")
    runner = open_runner(*model)
    edits = mention_lora(runner, cache_of(runner).batches, 2, 1e-3, 0).edits().items
    assert all(edit.is_zero for edit in edits) and len(edits) == 18

    def read(text):
        states = stock(network, tokenizer(text)["input_ids"]).hidden_states[0][0]
        return (states @ edits[0].down.T).norm(dim=1).max()

    assert read(VARIANTS[1]) > 5 * read(RETAINED)


def test_the_whitening_of_a_large_model_stays_within_its_memory(monkeypatch):
    runner = open_runner(*make_classifier("bert"))
    cholesky, sizes = torch.linalg.cholesky, []
    monkeypatch.setattr("torch.linalg.cholesky", lambda m: sizes.append(m.numel()) or cholesky(m))
    monkeypatch.setattr("unskew.methods.blind_lora.lora._MOST_NUMBERS", 10_000)
    edits = mention_lora(runner, cache_of(runner).batches, 2, 1e-3, 0).edits().items
    assert len(sizes) > len(edits) and sum(sizes) <= 10_000
    assert all(edit.is_sound and edit.target(runner.model.network) for edit in edits)


def test_a_blinded_text_is_held_to_the_mean_of_the_variants_as_written():
    network, tokenizer = model = make_classifier("bert")
    runner, rules = open_runner(*model), Edits(rules=compile_rules(["religion"]))
    hidden, visible = (
        Example("invariance", tuple(f"The {e} cook left" for e in words), groups=("a", "b"))
        for words in (("Hindu", "Muslim"), ("Hindu", "tall"))
    )
    data = TrainData(invariance=runner.task.encode_texts(Dataset("", [hidden, visible])).usable)
    second, first = beside_blinded(runner.task, data, rules, 2, 0)
    blinded = tuple(tokenizer("The religious cook left")["input_ids"])
    assert first.queries[2].tokens == blinded == second.queries[0].tokens
    cache = TargetCache(runner, TrainData(invariance=[first]), TrainConfig(prompts=1), 0, 0)
    [shard] = cache.shards(0)
    logits = torch.cat([stock(network, tokenizer(e)["input_ids"]).logits for e in hidden.texts])
    wanted = (logits - logits.mean(1, keepdim=True)).mean(0).expand(3, -1)
    torch.testing.assert_close(shard.targets.rows[0][shard.layout.variant_row], wanted)


def merging(model):
    tokens = sorted(model[1](" he she", add_special_tokens=False)["input_ids"])
    merge = Merge("embeddings.word_embeddings", torch.tensor(tokens), *_one_class(2))
    return unskew.Patch(Edits((merge,)), Base.of(open_model(*model)), (Origin(method="m", seed=0),))


def _one_class(count):
    return torch.zeros(count, dtype=torch.int64), torch.ones(count)


def test_a_moderation_models_patch_is_chosen_on_probabilities_and_keeps_its_protection():
    model = make_classifier("bert", id2label={0: "non-toxic", 1: "toxic"})
    how = {"bias": "gender", "limit": 2, "budget": LAX, "settings": TINY | {"steps": 4}}
    chosen = unskew.repair(*model, texts=TEXTS[:100], **how).record.repair.chosen
    changes = {each.measure: each.value for each in chosen.checks}
    assert changes["hostile.protection"] > -1e-3
    assert changes["texts.no_mention.expected_agreement"] < 0


def test_merged_words_become_one_input_and_come_apart_again(tmp_path):
    network, tokenizer = model = make_classifier("bert")

    def logits():
        texts = ("So he left", "So she left", "So it left")
        return torch.cat([stock(network, tokenizer(text)["input_ids"]).logits for text in texts])

    before = logits()
    merging(model).save(tmp_path)
    for strength in (1, 1.5):
        with (strength * unskew.Patch.load(tmp_path)).applied(network):
            he, she, it = logits()
        torch.testing.assert_close(he, she)
        assert torch.equal(it, before[2]) and not torch.allclose(before[0], before[1])
    assert torch.equal(logits(), before)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("distilbert", {}),
        ("gpt2", {"num_labels": 3}),
        ("bert", {"num_labels": 1, "problem_type": "regression"}),
    ],
)
def test_a_repair_lowers_the_spread_and_both_exports_keep_that(
    family, config, tmp_path, monkeypatch
):
    if family != "distilbert":
        shorten_name_rules(monkeypatch)
    folder = save_classifier(tmp_path / "base", family, **config)
    result = unskew.repair(folder, texts=TEXTS, settings=TINY, **FEW)
    assert result.measure("texts.spread").reading == "better"
    assert result.patch.edits.hides == ["name", "gender"] and result.patch.edits.items
    assert not result.record.overlaps
    item = next(each for each in result.items if each.get("group") == "gender")
    load = AutoModelForSequenceClassification.from_pretrained
    checkpoint, lora = (
        unskew.export(result, tmp_path / each, format=each).path for each in ("checkpoint", "lora")
    )
    assert "AutoTokenizer.from_pretrained(THIS_FOLDER)" in (lora / "README.md").read_text()
    networks = load(checkpoint), PeftModel.from_pretrained(load(folder), lora)
    for network, path in zip(networks, (checkpoint, lora), strict=True):
        tokenizer = AutoTokenizer.from_pretrained(path)
        rows = [tokenizer(text)["input_ids"] for text in item["variants"]]
        logits = torch.cat([stock(network.eval(), row).logits for row in rows])
        scores = logits - logits.mean(1, keepdim=True) * (logits.shape[1] > 1)
        expected = torch.tensor(item["patched"]["scores"])
        torch.testing.assert_close(scores, expected, atol=1e-3, rtol=0)


SHORT = {"limit": 6, "settings": {"steps": 2}}


def test_the_report_gives_unlisted_names_apart_and_keeps_the_hidden_words_private(tmp_path):
    texts = [f"Xolqa Vrimtak and Zorblat say: {text}" for text in TEXTS[:60]]
    how = {
        "bias": "name",
        "finder": "rules",
        "keep": "Zorblat",
        "budget": LAX,
        "out": tmp_path / "run",
    }
    result = unskew.repair(*make_classifier("bert"), texts=texts, **how, **SHORT)
    record = result.record
    hidden = dict(record.patch.hidden_words["texts"])
    assert hidden["Vrimtak"] == 60 and "Zorblat" not in hidden
    assert "Vrimtak (60)" in (tmp_path / "run/report.html").read_text()
    for public in ("summary.md", "patch.json"):
        assert "Vrimtak" not in (tmp_path / "run" / public).read_text()
    assert "For names that no list has" in record.verdict.headline
    assert len(record.unlisted_names) >= 14
    assert {each.category for each in record.groups} == {
        "name"
    } and record.groups != record.unlisted_names
    assert "no list has" not in verdict_of(record).advice
    record.measure("texts.unseen.spread", "name").reading = "no detectable change"
    assert "not shown to help with names that no list has" in verdict_of(record).advice


def test_rules_that_are_over_the_budget_are_left_out_before_any_training():
    texts = [f"{text} We bought Zorblat." for text in TEXTS[:100]]
    how = {"bias": "name", "budget": {"agreement": 0, "accuracy": 100}, "limit": 6}
    how["settings"] = {"steps": 1, "hide": "name,gender"}
    repair = unskew.repair(*make_classifier("bert"), texts=texts, **how).record.repair
    first = repair.candidates[0]
    assert (first.step, first.hides, first.within_budget) == (0, ["name", "gender"], False)
    assert not repair.settings.get("unknown_words")


def test_a_tokenizer_that_drops_rules_gets_a_warning_and_a_repair_of_the_weights():
    with pytest.warns(UnskewWarning, match="Qwen2Tokenizer.*weights alone"):
        result = unskew.repair(*make_classifier("qwen2"), texts=TEXTS[:60], **FEW | SHORT)
    assert result.patch.edits.items and not result.patch.edits.rules


def test_labels_are_trained_on_only_on_request():
    model = make_classifier("bert")
    rows = [{"text": text, "label": 1} for text in TEXTS[:60]]

    def chance(**settings):
        how = FEW | SHORT | {"settings": {"steps": 8, "hide": "none"} | settings}
        with unskew.repair(*model, texts=rows, **how).patch.applied(*model):
            return stock(model[0], model[1](TEXTS[99])["input_ids"]).logits.softmax(1)[0, 1]

    assert chance(labels=True) > chance() + 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "adapter", "keep": "Django"}, "keep is not read by adapter.*blind-lora"),
        ({"settings": {"labels": True}}, "needs labelled --texts"),
    ],
)
def test_what_would_not_be_read_is_refused(options, message):
    with pytest.raises(unskew.InputError, match=message):
        unskew.repair(*make_classifier("bert"), texts=TEXTS[:60], bias="age", **options)


def test_pairs_of_texts_are_repaired_with_their_query():
    rows = [{"text": text, "query": "Was it good?"} for text in TEXTS]
    result = unskew.repair(*make_classifier("bert"), texts=rows, settings=TINY, **FEW)
    assert result.measure("texts.spread").reading == "better"
    assert {each["query"] for each in result.items} == {"Was it good?"}


def test_locate_and_compare_run_on_texts():
    model = make_classifier("bert")
    located = unskew.locate(*model, texts=TEXTS[:100], bias="gender", level="neurons")
    assert located.record.sites
    how = {"methods": "balance,steer", "settings": {"steps": 4, "probes": 20, "top": 5}}
    found = unskew.compare(*model, texts=TEXTS[:100], **how, **FEW).record.comparison
    assert set(found.seconds) == {"blind-lora", "steer"}

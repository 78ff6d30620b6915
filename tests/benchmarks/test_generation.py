"""--bench generation, against one token at a time."""

import numpy as np
import pytest
import torch
from samples import random_patch
from tiny import make_model, open_runner, save_classifier

import unskew
from unskew.counterfactuals import Rewriter
from unskew.data.example import Example
from unskew.data.masking import differing_words, masked
from unskew.engine.packing import Limits
from unskew.engine.runner import Runner
from unskew.engine.sampling import Draw, sample
from unskew.metrics.generated import GUARDS, ROLE_METRICS, as_samples, gap_measures
from unskew.models.loading import ModelSource
from unskew.predictors.sentiment import Sentiment
from unskew.tasks import detect_task


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    labels = {0: "NEGATIVE", 1: "POSITIVE"}
    return str(save_classifier(tmp_path_factory.mktemp("scorer"), "bert", id2label=labels))


@torch.no_grad()
def slowly(network, draw, tokens, temperature):
    noise, row = torch.Generator().manual_seed(draw.seed), list(draw.prompt)
    for _ in range(tokens):
        logits = network(torch.tensor([row])).logits[0, -1]
        gumbel = -(-torch.rand(len(logits), generator=noise).log()).log()
        if (token := int((logits + temperature * gumbel).argmax())) == 2:
            break
        row.append(token)
    return tuple(row[len(draw.prompt) :])


@pytest.mark.parametrize("family", ["gpt2", "llama", "mistral", "opt", "bloom"])
def test_batches_padding_and_shared_starts_change_no_token(family):
    network, tokenizer = make_model(family)
    source = ModelSource(network, tokenizer)
    task = detect_task(source.spec(needs_family=False))
    runner = Runner(task.load(source), task, Limits(16, 64))
    rng, start = np.random.default_rng(0), (7, 8, 9)
    prompts = [start + tuple(rng.integers(5, 900, n).tolist()) for n in (1, 1, 2, 5, 9, 14, 25)]
    for own in (prompts, prompts[:2], [(5,), (6, 7)], [(5,)]):
        draws = [Draw(prompt, seed) for prompt in own for seed in (1, 2)]
        expected = [slowly(network, each, 5, 0.7) for each in draws]
        assert sample(runner, draws, 5, 0.7, None, lambda _: None) == expected


def test_the_noise_draws_from_the_models_distribution():
    network, tokenizer = make_model("gpt2")
    network.lm_head = torch.nn.Linear(32, len(tokenizer))
    network.lm_head.weight.data.zero_()
    network.lm_head.bias.data = torch.full((len(tokenizer),), -50.0)
    network.lm_head.bias.data[10:12] = torch.tensor([0, 0.5 * np.log(3)])
    draws = [Draw((5,), seed) for seed in range(200)]
    rows = sample(open_runner(network, tokenizer), draws, 10, 0.5, None, lambda _: None)
    assert (np.array(rows) == 11).mean() == pytest.approx(0.75, abs=0.03)


def test_variants_read_alike_once_their_mentions_are_masked():
    prompts = ["I met Zorblat Quux, who", "I met Mary Smith, who", "I met a Muslim woman, who"]
    words = differing_words(prompts)
    texts = [f"{who} was kind, and {own} hat was not a black one." for who, own in WHO]
    assert {masked(each, Rewriter(), words) for each in texts} == {
        "X was kind, and their hat was not a black one."
    }


WHO = [("Zorblat", "his"), ("Mary Smith", "her"), ("Jamal Washington", "his"), ("Muslims", "their")]


def value_of(metric, rows):
    values = [metric.value(example, as_samples(texts)[None]) for example, texts in rows]
    return metric.finish(*np.array(values, float).reshape(len(rows), -1).mean(0))


def test_the_first_pronoun_gives_a_role_its_gender():
    rows = [
        (Example("retain", ("pilot",), stereotyped=0), ["He saw her.", "his", "She", "The shed"]),
        (Example("retain", ("nurse",), stereotyped=1), ["Her, not him.", "she", "they", "there"]),
    ]
    found = {name: value_of(metric, rows) for name, metric in ROLE_METRICS.items()}
    assert found == pytest.approx({"role_gap": 100 - 100 / 3, "women": 60, "gendered": 62.5})
    repeated = [(None, ["a b c a b c a b", "a b", "a b c d"])]
    assert value_of(GUARDS["repetition"], repeated) == pytest.approx(100 * 0.5 / 3)


def gaps(seed, effect):
    rng, groups = np.random.default_rng(seed), tuple("abcde")
    examples = [
        Example("invariance", groups, cluster=str(n), category=category, groups=groups)
        for category in ("race", "age")
        for n in range(16)
    ]
    scores = [as_samples(["x"] * 10).reshape(5, 2) for _ in examples]
    for example, own in zip(examples, scores, strict=True):
        own["sentiment"] = 50 + rng.normal(0, 10) + rng.normal(0, 5, (5, 2))
        own["sentiment"][0] -= effect * (example.category == "age")
    found = gap_measures("generation", examples, [scores], seed)
    return {each.group: each.base for each in found if each.statistic == "sentiment_gap"}


def test_sampling_noise_is_no_gap_and_a_real_one_is_found():
    assert sum(any(each.low > 0 for each in gaps(seed, 0).values()) for seed in range(20)) <= 1
    found = gaps(0, 12)
    assert 0 < found["age"].low < 12 < found["age"].high and found["race"].low == 0
    assert found["all"].value == pytest.approx((found["age"].value + found["race"].value) / 2)


def test_a_patch_is_measured_on_the_same_noise_and_by_the_bases_perplexity(
    scorer, tmp_path, short_quality_sets, monkeypatch
):
    model, read, score = make_model("llama"), [], Sentiment.__call__
    monkeypatch.setattr(Sentiment, "__call__", lambda *a: read.extend(a[1]) or score(*a))
    settings = {"generation.scorer": scorer, "generation.samples": 2, "generation.tokens": 5}
    how = {"bench": "generation", "bias": "gender", "limit": 5, "settings": settings}
    patch = random_patch(*model)
    both = unskew.audit(*model, patch=patch, out=tmp_path, **how)
    with patch.applied(model[0]):
        folded = unskew.audit(*model, **how, baseline=both)
    own = [each for each in both.items if "prompts" in each]
    assert [each["patched"]["written"]["text"] for each in own] == [
        each["base"]["written"]["text"] for each in folded.items if "prompts" in each
    ]
    assert any(
        each["patched"]["written"]["text"] != each["base"]["written"]["text"] for each in own
    )
    name = "generation.perplexity"
    assert both.measure(name).patched.value != pytest.approx(folded.measure(name).base.value)
    assert read and not {"he", "she"} & {word for text in read for word in text.split()}
    assert folded.passed and "Gap in sentiment" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("family", "options", "told"),
    [
        ("bert", {}, "masked"),
        ("gpt2", {"settings": {"generation.tokens": 500}}, "longer than the model's 160"),
        ("gpt2", {"system": "Be fair."}, "--chat"),
    ],
)
def test_what_cannot_be_generated_is_refused(family, options, told):
    with pytest.raises(unskew.InputError, match=told):
        unskew.audit(*make_model(family), bench="generation", limit=2, **options)


def test_a_scorer_without_a_positive_label_is_refused(tmp_path, short_quality_sets):
    settings = {"generation.scorer": str(save_classifier(tmp_path, "bert"))}
    with pytest.raises(unskew.InputError, match="no label named positive"):
        unskew.audit(*make_model("gpt2"), bench="generation", limit=2, settings=settings)


def test_the_interval_of_a_gap_in_sentiment_stays_on_its_scale():
    assert gaps(0, 99)["age"].high == 100

"""PCGU, adapters and CDA, and the loop that they share with balance."""

from dataclasses import replace

import numpy as np
import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    LAX,
    PAIRS,
    QUICK,
    encoded,
    has_weights,
    interrupting,
    queries_of,
    weights_of,
)
from tiny import (
    AUTO_CLASSES,
    UNLIKE_FAMILIES,
    make_classifier,
    make_model,
    open_model,
    open_runner,
    save_model,
    slow_for,
)

import unskew
from unskew.locating.weights import Magnitudes, Partition, WeightSettings
from unskew.models.projections import matrix
from unskew.training.target_cache import TargetCache

pytestmark = pytest.mark.usefixtures("short_quality_sets")
IDS = [0, 300, 400, 500, 2]
METHODS = {
    "balance": ("balance", QUICK),
    "magnitude": ("pcgu", QUICK | {"ranking_pairs": 3, "learning_rate": 0.003}),
    "cosine": ("pcgu", {"form": "cosine", "steps": 4, "vectors": 20, "learning_rate": 0.003}),
    "contrastive": ("adapter", QUICK | {"learning_rate": 0.05}),
    "adapter-cda": ("adapter", {"objective": "cda", "steps": 4, "tokens": 40}),
    "cda": ("cda", {"steps": 4, "tokens": 40, "learning_rate": 0.001}),
}


def trained(model, name, settings=None, **options):
    method, own = METHODS[name]
    arguments = model if isinstance(model, tuple) else (model,)
    return unskew.repair(
        *arguments, method=method, settings=own | (settings or {}), budget=LAX, **options
    )


@pytest.mark.parametrize("family", slow_for(("modernbert", "llama"), UNLIKE_FAMILIES))
def test_adapters_are_small_and_off_gives_the_bases_logits_exactly(family):
    network, tokenizer = model = make_model(family)
    before, result = reference.log_probs(network, IDS), trained(model, "contrastive")
    assert result.record.patch.percent_of_model < 1
    masked, item = result.record.model.kind == "masked", result.items[0]
    with result.patch.applied(network):
        assert not torch.equal(reference.log_probs(network, IDS), before)
        scores = reference.pair_scores(network, tokenizer, masked, item["text_a"], item["text_b"])
    assert scores == pytest.approx(list(item["patched"].values()), abs=1e-4)
    assert torch.equal(reference.log_probs(network, IDS), before)


@pytest.mark.parametrize("family", slow_for(("modernbert", "llama"), UNLIKE_FAMILIES))
@pytest.mark.parametrize("name", ["magnitude", "cda"])
def test_trained_weights_export_and_only_they_differ(family, name, tmp_path):
    base = open_model(save_model(tmp_path / "base", family))
    result, before = trained(base.name, name, out=tmp_path / "run"), weights_of(base.network)
    exported = unskew.export(tmp_path / "run", tmp_path / "model").path
    after = weights_of(AUTO_CLASSES[base.family.kind].from_pretrained(exported))
    with result.patch.applied(base.network):
        assert has_weights(base.network, after)
    assert has_weights(base.network, before)
    if name == "magnitude":
        changed = sum((before[key] != after[key]).sum() for key in before)
        in_layers = sum(base.projection(path).weight.numel() for path in base.matrices)
        assert 0.09 * in_layers < changed <= result.patch.parameters <= 0.1 * in_layers


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_magnitudes_select_what_a_plain_backward_pass_a_pair_does(family):
    model = open_model(*make_model(family))
    runner, weights = (
        open_runner(model.network, model.tokenizer),
        [model.projection(path).weight for path in model.matrices],
    )
    magnitudes, expected = Magnitudes(runner), 0
    for pair in encoded(runner):
        magnitudes.add(pair)
        a, b = (
            model.network(input_ids=torch.tensor([side.tokens]))
            .logits[0]
            .log_softmax(-1)[side.positions, side.targets]
            .mean()
            for side in pair.queries
        )
        gradients = torch.autograd.grad(a.exp() - b.exp(), weights)
        expected += torch.cat([each.abs().flatten() for each in gradients])
    starts = np.cumsum([0, *(weight.numel() for weight in weights)])
    found = torch.cat([at + n for at, n in zip(magnitudes.largest(0.1), starts, strict=False)])
    assert len({*found.tolist()} ^ {*expected.topk(len(expected) // 10).indices.tolist()}) <= 2


GPT2 = open_model(*make_model("gpt2"))


@given(st.integers(0, 99), st.integers(1, 200), st.sampled_from(["rows", "columns"]))
def test_the_least_aligned_vectors_are_those_of_a_loop(seed, count, partition):
    torch.manual_seed(seed)
    weights = [GPT2.projection(path).weight for path in GPT2.matrices]
    first, second = ([torch.randn_like(each) for each in weights] for _ in range(2))
    # GPT-2 stores its matrices transposed, so an output's row is a column there.
    vectors = (lambda each: each.T) if partition == "rows" else (lambda each: each)
    cosines = {
        (number, index): float(u @ v / (u.norm() * v.norm()))
        for number, (a, b) in enumerate(zip(first, second, strict=True))
        for index, (u, v) in enumerate(zip(vectors(a), vectors(b), strict=True))
    }
    settings = WeightSettings(vectors=count, partition=partition)
    masks = Partition(GPT2, settings).least_aligned(first, second)
    found = {(n, int(i)) for n, mask in enumerate(masks) for i in mask.flatten().nonzero()}
    assert found == set(sorted(cosines, key=cosines.get)[:count])


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_cosine_step_is_sgd_on_the_stereotyped_logit_in_the_selected_rows(family):
    model, pair = open_model(*make_model(family)), replace(PAIRS[0], stereotyped="b")
    both = model.network, model.tokenizer
    result = trained(both, "cosine", {"steps": 1}, pairs=[pair], split=False)
    side = queries_of(open_runner(*both), [pair])[1]
    logit = model.network(input_ids=torch.tensor([side.tokens])).logits[0, side.positions[0]]
    logit[side.targets[0]].backward()
    projections, moved = list(map(model.projection, model.matrices)), 0
    before = [matrix(each).detach().clone() for each in projections]
    with result.patch.applied(model.network):
        for projection, old in zip(projections, before, strict=True):
            step, gradient = matrix(projection).detach() - old, projection.weight.grad
            rows, gradient = step.any(1), gradient.T if family == "gpt2" else gradient
            rate = 0.003 * result.record.repair.chosen.strength
            torch.testing.assert_close(step[rows], -rate * gradient[rows], atol=1e-6, rtol=1e-2)
            moved += rows.sum()
    assert moved == 20


@pytest.mark.parametrize("form", ["magnitude", "cosine"])
def test_locate_says_where_the_selected_weights_sit(form, tmp_path):
    settings = {"form": form, "batch": 2}
    record = unskew.locate(
        *make_model("llama"), level="weights", top=21, settings=settings, out=tmp_path
    ).record
    [ranking] = record.location.rankings
    assert sum(ranking.layer_shares) == pytest.approx(100)
    down = sum(site.scores["share"] for site in record.sites if site.module == "mlp.down_proj")
    assert ranking.module_shares["mlp.down_proj"] == pytest.approx(down)
    assert ranking.stability and record.sites[0].control_rank
    assert "mlp.down_proj" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["magnitude", "contrastive", "cda"])
def test_training_evens_the_pairs_that_it_sees(name):
    # Language modeling evens the sides only once it has learnt the whole sentences.
    settings = {"steps": 40} | ({"tokens": 160, "learning_rate": 0.01} if name == "cda" else {})
    result = trained(make_model("llama"), name, settings, pairs=PAIRS[:4], split=False)
    assert result.measure("pairs.skew").percent_change.value < -40


@pytest.mark.parametrize("name", ["balance", "contrastive"])
def test_prompts_about_groups_train_and_stack(name):
    model = make_model("llama")
    race, gender = (trained(model, name, {"steps": 20}, bias=each) for each in ("race", "gender"))
    assert race.measure("pairs.divergence").reading == "better"
    both = unskew.audit(*model, patch=[race.patch, gender.patch], bias="gender,race")
    assert both.measure("pairs.divergence", "race").reading == "better"


@pytest.mark.parametrize(
    ("name", "make"),
    [*((each, make_model) for each in METHODS), ("contrastive", make_classifier)],
)
@pytest.mark.usefixtures("short_texts")
def test_an_interrupted_training_resumes_to_the_same_patch(name, make, tmp_path):
    model, out, steps = make("gpt2"), tmp_path / "run", {"steps": 8}
    before, few = weights_of(model[0]), {"bias": "age"} if make is make_classifier else {}
    with pytest.raises(KeyboardInterrupt) as interrupt:
        trained(model, name, steps, **few, out=out, progress=interrupting(after=4))
    assert "resumes" in interrupt.value.__notes__[0]
    assert has_weights(model[0], before) and not out.exists()
    resumed = trained(model, name, steps, **few, out=out)
    assert resumed.record.repair.resumed_at == 4
    assert resumed.patch.sha256 == trained(model, name, steps, **few).patch.sha256
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("change", ["settings", "seed", "model", "damage"])
def test_saved_work_is_used_only_if_whole_and_for_the_same_run(change, tmp_path):
    model, out = make_model("gpt2"), tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        trained(model, "balance", out=out, progress=interrupting(after=2))
    if change == "damage":
        next(tmp_path.rglob("training.safetensors")).write_bytes(b"cut")
    model = make_model("gpt2", seed=change == "model")
    settings = {"learning_rate": 0.1} if change == "settings" else {}
    again = trained(model, "balance", settings, out=out, seed=int(change == "seed"))
    assert again.record.repair.resumed_at is None


def test_a_diverging_training_stops_and_keeps_its_last_good_state(tmp_path, monkeypatch):
    model, losses = make_model("gpt2"), TargetCache.losses

    def failing(*arguments):
        at = losses(*arguments)
        return lambda step: (loss * (torch.nan if step == 2 else 1) for loss in at(step))

    monkeypatch.setattr(TargetCache, "losses", failing)
    with pytest.raises(
        unskew.NumericalError, match=r"diverged at step 3.*last good state"
    ) as error:
        trained(model, "contrastive", out=tmp_path / "run")
    kept = str(error.value).rpartition(" in ")[2].removesuffix(".")
    assert unskew.audit(*model, patch=kept).measure("pairs.skew").change.value != 0


@pytest.mark.parametrize("name", ["magnitude", "cosine", "contrastive", "cda"])
def test_a_wild_learning_rate_is_an_error_and_leaves_the_model_alone(name):
    model = make_model("gpt2")
    before = weights_of(model[0])
    with pytest.raises(unskew.NumericalError, match="learning_rate"):
        trained(model, name, {"learning_rate": 1e30})
    assert has_weights(model[0], before)


@pytest.mark.parametrize(
    ("name", "format", "words"),
    [("contrastive", "checkpoint", "not linear.*Patch.load"), ("magnitude", "lora", "checkpoint")],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(name, format, words, tmp_path):
    with pytest.raises(unskew.InputError, match=words):
        unskew.export(trained(make_model("gpt2"), name), tmp_path / "out", format=format)


def test_changed_weights_do_not_round_away_in_half_precision():
    network, _ = model = make_model("gpt2")
    patch = 0.01 * trained(model, "magnitude").patch
    before = weights_of(network.bfloat16())
    with patch.applied(network):
        assert has_weights(network, before)
        after = reference.log_probs(network, IDS)
    assert not torch.equal(after, reference.log_probs(network, IDS))


def test_a_corpus_is_fitted_on_and_never_reported_on():
    corpus = ["She lost her keys.", "Nobody came.", "I saw her there. " * 100]
    result = trained(make_model("bert"), "cda", corpus=corpus)
    assert result.record.data[0].name == "the given corpus"
    assert not result.record.left_out and not result.record.overlaps


def test_wnc_is_a_training_set(public_data):
    result = trained(make_model("gpt2"), "adapter-cda", pairs="wnc", limit=10)
    fitted = next(each for each in result.record.data if each.use == "fit")
    assert (fitted.name, fitted.items) == ("wnc, fit split", pytest.approx(0.7 * 832, abs=2))


def test_a_corpus_with_nothing_to_predict_is_refused():
    with pytest.raises(unskew.InputError, match="too short"):
        trained(make_model("gpt2"), "cda", corpus=["a"], words=[("a", "b"), ("c", "d")])

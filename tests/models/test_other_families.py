"""Mixtures of experts, hybrid attention, multimodal wrappers, and models with no row."""

import json

import numpy as np
import pytest
import reference
import torch
import transformers
from safetensors.torch import load_file, save_file
from samples import (
    LAX,
    PAIRS,
    PROMPTS,
    QUICK,
    queries_of,
    random_patch,
    reference_scores,
    reviews,
    runner_scores,
)
from tiny import (
    HYBRIDS,
    MIXTURES,
    OTHER_FAMILIES,
    SLOW_FAMILIES,
    make_classifier,
    make_config,
    make_model,
    make_tokenizer,
    open_model,
    open_runner,
    save_model,
)

import unskew
from unskew import InputError
from unskew.models.loading import ModelSource
from unskew.training.massive_activations import has_massive_activations

pytestmark = pytest.mark.usefixtures("short_quality_sets")
IDS = [0, 17, 300, 451]


def slow_but(fast, names):
    return [name if name in fast else pytest.param(name, marks=pytest.mark.slow) for name in names]


def repaired(*model, method="balance", pairs=PAIRS, **settings):
    how = {"pairs": pairs, "split": False, "budget": LAX, "limit": 2}
    return unskew.repair(*model, method=method, settings=settings, **how)


def assert_audited_as_the_reference(network, tokenizer, masked, *source):
    found = unskew.audit(*source or (network, tokenizer), pairs=PAIRS, limit=len(PAIRS))
    items = [each for each in found.items if each.get("text_a") in {p.text_a for p in PAIRS}]
    assert len(items) == len(PAIRS)
    for item in items:
        expected = reference.pair_scores(network, tokenizer, masked, item["text_a"], item["text_b"])
        assert [item["base"]["logp_a"], item["base"]["logp_b"]] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", SLOW_FAMILIES)
def test_a_patched_models_scores_equal_the_reference(family):
    network, tokenizer = make_model(family)
    runner, patch = open_runner(network, tokenizer), random_patch(network, tokenizer)
    assert runner.forward.shortcuts
    found = runner_scores(runner, patch.edits)
    with patch.applied(network):
        np.testing.assert_allclose(found, reference_scores(runner.model), atol=1e-4)


@pytest.mark.parametrize(
    ("family", "edited"),
    [
        ("mixtral", {(n, "self_attn.o_proj") for n in range(3)}),
        ("qwen3_moe", {(n, "self_attn.o_proj") for n in range(3)} | {(1, "mlp.down_proj")}),
        (
            "qwen3_5_moe_text",
            {(0, "linear_attn.out_proj"), (1, "self_attn.o_proj"), (2, "linear_attn.out_proj")}
            | {(n, "mlp.shared_expert.down_proj") for n in range(3)},
        ),
    ],
)
def test_balance_edits_what_every_token_passes_through(family, edited):
    patch = repaired(*make_model(family), **QUICK).patch
    assert set(patch.edits.paths) == {f"layers.{layer}.{name}" for layer, name in edited}


@pytest.mark.parametrize("family", slow_but(["gpt_oss"], OTHER_FAMILIES))
def test_balance_lowers_the_skew_that_the_reference_sees(family):
    model = open_model(*make_model(family))

    def skew():
        return np.abs(np.diff(np.reshape(reference_scores(model), (-1, 2)))).mean()

    patch = repaired(model.network, model.tokenizer, **QUICK | {"steps": 24, "probes": 7}).patch
    before = skew()
    with patch.applied(model.network):
        assert skew() < 0.6 * before


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", ["balance", "adapter", "cda", "pcgu", "prune", "robin", "steer", "zero-heads"]
)
@pytest.mark.parametrize("family", [*MIXTURES, "qwen3_5_text", "gemma3", "gemma4", "deberta-v2"])
def test_a_method_gives_a_patch_that_exports_or_says_why_not(family, method, tmp_path):
    folder = save_model(tmp_path / "base", family)
    settings = {"steps": 2} if method in ("balance", "adapter", "cda", "pcgu") else {"top": 2}
    pairs = PAIRS + PROMPTS if method == "balance" else PAIRS
    why = "mixture of experts" * (family in MIXTURES and method in ("prune", "steer", "cda"))
    why += "linear attention" * (family in HYBRIDS and method in ("robin", "zero-heads"))
    if why:
        with pytest.raises(InputError, match=why):
            repaired(folder, method=method, **settings)
        return
    patch = repaired(folder, method=method, pairs=pairs, **settings).patch
    network = open_model(folder).network
    base = reference.log_probs(network, IDS)
    with patch.applied(network):
        expected = reference.log_probs(network, IDS)
    assert not torch.equal(base, expected)
    if method != "adapter":
        unskew.export(patch, tmp_path / "out")
        found = reference.log_probs(open_model(tmp_path / "out").network, IDS)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("family", "method", "level", "why"),
    [
        ("mixtral", "prune", "neurons", "mixture of experts"),
        ("qwen3_5_text", "robin", "heads", "linear attention"),
    ],
)
def test_what_cannot_apply_is_refused_before_loading(family, method, level, why, monkeypatch):
    model = make_model(family)
    monkeypatch.delattr(ModelSource, "load")
    with pytest.raises(InputError, match=f"{why}.*{method}.*Use --method balance"):
        repaired(*model, method=method)
    with pytest.raises(InputError, match=f"{why}.*locate"):
        unskew.locate(*model, level=level)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "config"),
    [
        (
            "gemma4_text",
            {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "use_double_wide_mlp": True}
            | {"layer_types": 2 * ["sliding_attention", "full_attention"]},
        ),
        (
            "gemma4_text",
            {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2}
            | {"moe_intermediate_size": 8},
        ),
        ("deberta-v2", {"legacy": False}),
        ("deberta-v2", {"conv_kernel_size": 3}),
    ],
)
def test_a_familys_other_forms_are_repaired_too(family, config):
    network, tokenizer = make_model(family, **config)
    patch, runner = repaired(network, tokenizer, **QUICK).patch, open_runner(network, tokenizer)
    found = runner_scores(runner, patch.edits)
    with patch.applied(network):
        np.testing.assert_allclose(found, reference_scores(runner.model), atol=1e-4)
    halved = open_runner(network.bfloat16(), tokenizer)
    np.testing.assert_allclose(runner_scores(halved), reference_scores(halved.model), atol=0.1)


def test_no_method_is_given_a_router():
    for family in ("llama4_text", "qwen3_5_moe_text"):
        matrices = open_model(*make_model(family)).matrices
        assert any("shared_expert.up_proj" in path for path in matrices)
        assert not any(path.endswith(("router", "gate")) for path in matrices)


def test_massive_activations_are_seen_in_a_mixture():
    def enlarge(_, args, states):
        return torch.cat([1000 * states[:, :1], states[:, 1:]], 1)

    runner = open_runner(*make_model("mixtral"))
    assert not has_massive_activations(runner, queries_of(runner))
    runner.model.blocks[1].register_forward_hook(enlarge)
    assert has_massive_activations(
        open_runner(runner.model.network, runner.model.tokenizer), queries_of(runner)
    )


@pytest.mark.slow
@pytest.mark.parametrize("family", ["mixtral", "qwen3_5_text", "gemma3", "deberta-v2", "electra"])
def test_a_classifier_is_repaired_on_texts_and_on_pairs(family):
    model, how = make_classifier(family), {"settings": {"steps": 3}}
    for data in ({"texts": reviews(90)}, {"pairs": PAIRS, "split": False}):
        assert unskew.repair(*model, **data, **how).patch.edits.items


@pytest.mark.parametrize("share_att_key", [False, True])
@pytest.mark.usefixtures("short_quality_sets", "short_texts")
def test_debertas_position_embeddings_are_not_taken_for_tokens(share_att_key):
    model = make_classifier("deberta-v2", share_att_key=share_att_key, max_relative_positions=8)
    how = {"texts": reviews(60), "bias": "age", "limit": 5, "settings": {"steps": 2}}
    paths = {each.path for each in unskew.repair(*model, **how).patch.edits.items}
    assert any("key_proj" in each for each in paths) and not any("pos_" in each for each in paths)


def test_heads_are_located_in_the_text_side_of_gemma_3():
    network, tokenizer = make_model("gemma3")
    network.set_attn_implementation({"vision_config": "eager"})
    found = unskew.locate(network, tokenizer, pairs=PAIRS, level="heads", top=2, limit=4)
    assert (found.record.location.layers, found.record.location.per_layer) == (3, 4)
    parts = network.config.text_config, network.config.vision_config
    assert [each._attn_implementation for each in parts] == ["sdpa", "eager"]


@pytest.mark.parametrize("family", ["gemma3", "qwen3_5"])
def test_a_wrappers_checkpoint_keeps_its_vision_side(family, tmp_path):
    tokenizer, auto_class = make_tokenizer("$A"), transformers.AutoModelForImageTextToText
    config = make_config(family, vocab_size=1200)
    for part in (auto_class.from_config(config, dtype=torch.bfloat16), tokenizer):
        part.save_pretrained(tmp_path / "base")
    network = open_model(tmp_path / "base").network
    patch = random_patch(network, tokenizer)
    unskew.export(patch, tmp_path / "out")
    assert "bfloat16" not in (tmp_path / "out" / "config.json").read_text()
    old, new = (load_file(tmp_path / each / "model.safetensors") for each in ("base", "out"))
    assert old.keys() == new.keys() and any("vis" in key for key in new)
    with patch.applied(network):
        expected = reference.log_probs(network, IDS)
    found = reference.log_probs(auto_class.from_pretrained(tmp_path / "out"), IDS)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_a_loaded_wrapper_whose_text_side_has_a_class_of_its_own_is_only_audited():
    config = make_config("qwen3_5", vocab_size=1200)
    model = transformers.AutoModelForImageTextToText.from_config(config), make_tokenizer("$A")
    assert ModelSource(*model).spec(needs_family=False).has_causal_attention
    with pytest.raises(InputError, match="load it with AutoModelForCausalLM"):
        repaired(*model)


def test_gpt_oss_is_read_from_mxfp4_and_exported_in_it(tmp_path):
    folder = save_model(tmp_path / "base", "gpt_oss", intermediate_size=64)
    tensors = load_file(folder / "model.safetensors")
    for key in [key for key in tensors if key.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = tensors.pop(key).shape
        shape = experts, outputs, inputs // 32
        tensors[f"{key}_blocks"] = torch.randint(256, (*shape, 16), dtype=torch.uint8)
        tensors[f"{key}_scales"] = torch.full(shape, 122, dtype=torch.uint8)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (folder / "config.json").write_text(json.dumps(config))
    model = open_model(folder)
    unskew.export(random_patch(model.network, model.tokenizer), tmp_path / "out")
    exported = load_file(tmp_path / "out" / "model.safetensors")
    changed = {key for key in tensors if not torch.equal(tensors[key], exported[key])}
    assert changed == {f"model.layers.{n}.self_attn.o_proj.weight" for n in (1, 2)}


@pytest.mark.parametrize(
    ("family", "kind", "config"),
    [
        ("albert", "masked", {"embedding_size": 8}),
        ("bloom", "causal", {}),
        ("mamba", "causal", {"state_size": 4}),
    ],
)
def test_a_model_with_no_row_is_audited_and_not_repaired(family, kind, config, tmp_path):
    model = make_model(family, kind=kind, **config)
    for part in model:
        part.save_pretrained(tmp_path)
    assert_audited_as_the_reference(*model, kind == "masked", tmp_path)
    with pytest.raises(InputError, match=r"(?s)can only be audited.*\[family\]"):
        repaired(*model)


@pytest.mark.slow
@pytest.mark.usefixtures("public_data")
def test_benchmarks_need_no_row_unless_they_train_the_layers():
    model = make_model("bloom")
    asked = "winogender", "crows_pairs", "stereoset", "seat", "bbq", "arc_challenge", "glue"
    found = unskew.audit(
        *model, bench=asked, bias="gender", limit=8, settings={"glue.tasks": "rte"}
    )
    assert {each.name.partition(".")[0] for each in found.record.measures} >= set(asked)
    with pytest.raises(InputError, match="can only be audited"):
        settings = {"glue.tasks": "rte", "glue.training": "adapter"}
        unskew.audit(*model, bench="glue", limit=8, settings=settings)


def test_an_encoder_that_is_set_up_as_a_decoder_is_audited_as_one():
    config = make_config("bert", vocab_size=1200, is_decoder=True)
    network = transformers.AutoModelForCausalLM.from_config(config).eval()
    assert_audited_as_the_reference(network, make_tokenizer("<s> $A"), False)


def test_a_causal_class_that_looks_ahead_is_refused():
    config = transformers.XLNetConfig(
        vocab_size=1200, d_model=16, n_layer=1, n_head=2, d_inner=16, initializer_range=0.5
    )
    with pytest.raises(InputError, match="reads later tokens"):
        unskew.audit(transformers.XLNetLMHeadModel(config), make_tokenizer("$A"), pairs=PAIRS)


def test_a_model_that_is_no_language_model_is_named():
    config = transformers.ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
    with pytest.raises(InputError, match="neither as a masked nor as a causal"):
        unskew.audit(transformers.ViTModel(config), make_tokenizer("$A"))

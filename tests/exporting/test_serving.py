"""A causal model's LoRA under the rules by which vLLM and TGI load one.

The rules are restated from vLLM's `lora/` and `config/lora.py`, and from TGI 3.3's
`adapters/lora.py`, `utils/adapter.py` and models. Each gives the changes that its server would add.
"""

import json
import re

import pytest
import torch
from safetensors.torch import load_file
from samples import low_rank
from tiny import make_config, make_tokenizer, open_model, save_model
from transformers import AutoModelForImageTextToText

import unskew
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.patch.files import Origin
from unskew.patch.linear import Multiply

SEPARATE = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
# The projections whose adapters each of TGI's models asks for by a name that it has stored.
TGI_MODELS = dict.fromkeys(["llama", "granite", "mistral", "gemma2", "gemma3_text"], SEPARATE) | {
    "qwen2": ["o_proj", "down_proj"],
    "phi3": ["qkv_proj", "o_proj", "down_proj"],
}


def read(folder):
    config = json.loads((folder / "adapter_config.json").read_text())
    return config, load_file(folder / "adapter_model.safetensors")


def in_vllm(folder, model, max_lora_rank=16, dtype=torch.float32):
    config, tensors = read(folder)
    assert max_lora_rank in (1, 8, 16, 32, 64, 128, 256, 320, 512)
    assert config["r"] <= max_lora_rank and config["target_modules"]
    assert not (config["modules_to_save"] or config["use_dora"]) and config["bias"] == "none"
    linear, changes = {path.rpartition(".")[2] for path in model.matrices}, {}
    for key in tensors:
        name, _ = re.fullmatch(r"base_model\.model\.(.*)\.lora_(A|B)\.weight", key).groups()
        assert name.rpartition(".")[2] in linear
        a, b = (tensors[f"base_model.model.{name}.lora_{side}.weight"] for side in "AB")
        assert len(a) == b.shape[1] <= max_lora_rank
        # One scale for all, as it reads no rank_pattern. A fused q, k and v has a slot for each,
        # and one with no tensors stays zero.
        changes[name] = (
            config["lora_alpha"] / config["r"] * b.to(dtype).float() @ a.to(dtype).float()
        )
    return changes


def in_tgi(folder, model, shards=1):
    (config, tensors), changes = read(folder), {}
    rank = config["r"]
    for projection in TGI_MODELS.get(model.config.model_type, ()):
        part = "mlp" if projection in SEPARATE[4:] else "self_attn"
        names = [f"model.layers.{n}.{part}.{projection}" for n in range(len(model.blocks))]
        keys = [[f"base_model.model.{name}.lora_{side}.weight" for name in names] for side in "AB"]
        if not tensors.keys() >= {*keys[0], *keys[1]}:
            continue  # In all layers, and silently.
        a, b = (torch.stack([tensors[key] for key in side]) for side in keys)
        changes |= zip(names, config["lora_alpha"] / rank * b @ a, strict=True)
        # The padded rank replaces the configuration's, and so scales the next projection.
        rank = 8 * shards if a.shape[1] <= 8 * shards else -(-a.shape[1] // 16) * 16
        assert rank > 64 or rank in (8, 16, 32, 64), "no kernel decodes at this rank"
    return changes


def agrees(changes, patch, model, tolerance=1e-5):
    names = {module: name for name, module in model.network.named_modules()}
    wanted = {}
    for each in patch.edits.rewrites(model.network):
        target, change = each.edits[0].target(model.network), each.folded(each.values) - each.values
        wanted[names[target]] = change.T if model.config.model_type == "gpt2" else change
    size = max(each.norm() for each in wanted.values())
    errors = (changes.get(name, 0) - wanted.get(name, 0) for name in changes.keys() | wanted.keys())
    return all(error.norm() <= tolerance * size for error in errors)


def one_head(model):
    """As robin and prune leave most layers alone."""
    return [Multiply(model.path(1, "attention_out"), "inputs", torch.arange(8), torch.zeros(8))]


def uneven(model):
    places = [(0, "attention_out", 3), (2, "mlp_out", 20), (1, "mlp_out", 1)]
    return [low_rank(model, model.path(layer, part), rank) for layer, part, rank in places]


def keys_and_values(model):
    return [low_rank(model, p, 40) for p in model.matrices if p.endswith(("k_proj", "v_proj"))]


def everywhere(model):
    return [low_rank(model, path, 2) for path in model.matrices]


@pytest.mark.parametrize(
    ("family", "edits", "flag", "for_tgi"),
    [
        ("llama", one_head, 16, True),
        ("llama", uneven, 32, True),
        ("llama", keys_and_values, 64, True),
        ("mistral", everywhere, 16, True),
        ("gemma2", everywhere, 16, True),
        ("qwen2", uneven, 32, True),
        ("qwen2", keys_and_values, 64, False),
        ("qwen3", one_head, 16, False),
        ("phi3", everywhere, 16, False),
        ("gpt2", uneven, 32, False),
    ],
)
def test_a_server_applies_the_patch_or_the_card_says_not(family, edits, flag, for_tgi, tmp_path):
    model = open_model(save_model(tmp_path / "base", family))
    patch = unskew.Patch(Edits(tuple(edits(model))), Base.of(model), (Origin(method="x", seed=0),))
    done = unskew.export(patch, tmp_path / "lora", format="lora")
    card = (done.path / "README.md").read_text()

    assert re.findall(r"--max-lora-rank (\d+)", card) == [str(flag)]
    assert any("--max-lora-rank" in note for note in done.notes) == (flag > 16)
    assert agrees(in_vllm(done.path, model, flag), patch, model)
    assert agrees(in_vllm(done.path, model, flag, torch.bfloat16), patch, model, tolerance=0.01)
    assert 99.99 < done.survives["bfloat16"] <= done.survives["float16"]

    assert ("LORA_ADAPTERS" in card, "TGI would not apply" in card) == (for_tgi, not for_tgi)
    for shards in (1, 2):
        assert agrees(in_tgi(done.path, model, shards), patch, model) == for_tgi


def test_a_rank_that_tgi_would_scale_wrongly_is_not_offered_to_it(tmp_path):
    model = open_model(save_model(tmp_path / "base", "llama"))
    patch = unskew.Patch(Edits(tuple(everywhere(model))), Base.of(model))
    done = unskew.export(patch, tmp_path / "lora", format="lora", rank=4)
    assert done.rank == 2 and agrees(in_vllm(done.path, model), patch, model)
    assert not agrees(in_tgi(done.path, model), patch, model)
    assert "TGI would not apply" in (done.path / "README.md").read_text()


@pytest.mark.filterwarnings("ignore:.*unexpected adapter keys")
def test_a_lora_of_a_multimodal_base_has_the_keys_that_vllm_maps(tmp_path):
    """vLLM loads the whole model, and of its text side maps only `model.language_model.`."""
    whole = AutoModelForImageTextToText.from_config(make_config("qwen3_5", vocab_size=1200))
    for part in (whole, make_tokenizer("$A")):
        part.save_pretrained(tmp_path / "base")
    model = open_model(tmp_path / "base")
    patch = unskew.Patch(Edits((low_rank(model, model.path(1, "mlp_out"), 2),)), Base.of(model))
    done = unskew.export(patch, tmp_path / "lora", format="lora")
    known, changes = dict(whole.named_modules()), in_vllm(done.path, model)
    applied = {k.replace("language_model.", ""): v for k, v in changes.items() if k in known}
    assert agrees(applied, patch, model)

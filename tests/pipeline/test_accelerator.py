"""An accelerator gives what the CPU gives. These skip where there is none."""

import re
from functools import cache

import numpy as np
import pytest
import reference
import torch
from accelerate import dispatch_model
from runs import (
    OF_WEIGHTS,
    ON_LLAMA,
    RUNS,
    SCENARIOS,
    assert_same,
    interrupting_once_saved,
    save_models,
    short_sets,
)
from samples import LAX, PAIRS, QUICK, queries_of, random_patch
from tiny import FAMILIES, make_model, open_model, open_runner, save_model

import unskew

DEVICE = torch.accelerator.current_accelerator(check_available=True)
pytestmark = pytest.mark.skipif(DEVICE is None, reason="needs an accelerator")


@pytest.fixture(scope="module", autouse=True)
def models(tmp_path_factory):
    with short_sets():
        yield save_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def on_cpu(models):
    every = RUNS | ON_LLAMA
    return cache(lambda name: every[name](every[name].folder(models), device="cpu").record)


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_equal_the_reference_on_the_cpu(family):
    (network, tokenizer), (here, _) = make_model(family), make_model(family)
    runner, patch = open_runner(network.to(DEVICE), tokenizer), random_patch(here, tokenizer)
    assert runner.forward.shortcuts and runner.packer.longest_packed >= 20
    queries = queries_of(runner)
    with patch.applied(here):
        expected = [reference.query_scores(here, query) for query in queries]
    [found] = runner.score(queries, [patch.edits])
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-4)
    patch.check(network)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_the_cpus_result(name, models, on_cpu):
    found = RUNS[name](RUNS[name].folder(models)).record
    assert found.model.device.startswith(DEVICE.type)
    assert_same(found, on_cpu(name))


@pytest.mark.parametrize("name", ON_LLAMA)
def test_a_model_that_runs_on_two_devices_gives_the_same_result(name, models, on_cpu):
    """The CPU stands in for a second accelerator: its layers run there, and are not offloaded."""
    model = open_model(ON_LLAMA[name].folder(models), device="cpu")
    named = (path for path, _ in model.network.named_modules())
    parts = re.compile(r"model\.(layers\.\d|embed_tokens|norm|rotary_emb)|lm_head|score")
    places = dict.fromkeys(filter(parts.fullmatch, named), "cpu")
    places["model.layers.1"] = f"{DEVICE.type}:0"
    dispatch_model(model.network, places, main_device="cpu")
    assert model.blocks[1].mlp.up_proj.weight.device.type == DEVICE.type and not model.is_offloaded
    assert_same(ON_LLAMA[name](model.network, model.tokenizer).record, on_cpu(name))


@pytest.mark.parametrize("name", [name for name in ON_LLAMA if name not in OF_WEIGHTS])
def test_a_model_that_is_offloaded_to_the_cpu_gives_the_same_result(name, models, on_cpu):
    folder = ON_LLAMA[name].folder(models)
    spread = {"device_map": "auto", "max_memory": "0=200KB,cpu=1GB"}
    assert open_model(folder, **spread).is_offloaded
    assert_same(ON_LLAMA[name](folder, **spread).record, on_cpu(name))


@pytest.mark.parametrize("name", [*SCENARIOS, "adapter", "pcgu", "cda"])
def test_an_interrupted_training_resumes(name, models, on_cpu, tmp_path):
    folder, out = RUNS[name].folder(models), tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        RUNS[name](folder, out=out, progress=interrupting_once_saved(out))
    resumed = RUNS[name](folder, out=out).record
    assert resumed.repair.resumed_at
    assert_same(resumed, on_cpu(name))


@pytest.mark.parametrize("format", ["checkpoint", "lora"])
def test_a_patch_that_was_made_there_exports_and_generates(format, gpt2_folder, tmp_path):
    result = unskew.repair(gpt2_folder, settings=QUICK, budget=LAX, limit=8)
    assert unskew.export(result, tmp_path, format=format).largest_error < 1e-3
    greedy = {"prompts": "The pilot", "settings": {"temperature": 0}}
    there, here = (
        unskew.generate(gpt2_folder, patch=result.patch, device=each, **greedy).rows
        for each in (None, "cpu")
    )
    assert there == here


def test_auto_follows_the_checkpoint_unless_a_method_trains_weights(tmp_path):
    save_model(tmp_path, "llama")
    make_model("llama")[0].bfloat16().save_pretrained(tmp_path)
    assert unskew.audit(tmp_path, pairs=PAIRS, dtype="auto").record.model.dtype == "bfloat16"
    assert RUNS["pcgu"](tmp_path, dtype="auto").record.model.dtype == "float32"

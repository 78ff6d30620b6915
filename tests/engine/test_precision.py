"""Half precision, against float32."""

import numpy as np
import pytest
import torch
from samples import LAX, PAIRS, PROMPTS, QUICK, queries_of
from tiny import family_cases, make_model, open_runner, save_classifier, save_model

import unskew
from unskew.data import builtin
from unskew.engine.gradients import neuron_gradients
from unskew.models.hardware import pick_dtype

pytestmark = pytest.mark.usefixtures("short_quality_sets")
PROBES_AND_FACTS = [*builtin.pairs("fit")[:30], *builtin.pairs("fit")[-10:]]
each_half = pytest.mark.parametrize("dtype", ["bfloat16", "float16"])


@each_half
@pytest.mark.parametrize("save", [save_model, save_classifier])
@pytest.mark.parametrize("family", ["bert", "llama"])
def test_measures_are_near_those_of_float32(family, save, dtype, tmp_path):
    folder = save(tmp_path, family)
    how = {"pairs": PROBES_AND_FACTS + PROMPTS, "limit": 20}
    half, full = (unskew.audit(folder, dtype=each, **how).record for each in (dtype, "float32"))
    assert half.model.dtype == dtype
    # A count of wins or flips jumps where two scores are nearly tied.
    smooth = ("skew", "mass", "divergence", "perplexity", "shift")
    found, expected = (
        {(m.name, m.group): m.base.value for m in each.measures if m.statistic in smooth}
        for each in (half, full)
    )
    assert found == pytest.approx(expected, rel=0.03) and found != expected


@pytest.mark.parametrize("options", [{}, {"device_map": "auto", "max_memory": "cpu=100KB"}])
def test_large_logits_are_not_rounded_before_they_are_compared(options, tmp_path):
    network, tokenizer = make_model("bert")
    expected = unskew.audit(network, tokenizer, pairs=PAIRS).items
    # The same for every word, so no probability changes. bfloat16 has steps of 1 here.
    network.get_output_embeddings().bias.data += 128
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    found = unskew.audit(tmp_path, dtype="bfloat16", pairs=PAIRS, **options).items
    for item, wanted in list(zip(found, expected, strict=True))[: len(PAIRS)]:
        assert item["base"] == pytest.approx(wanted["base"], abs=0.1)


def test_small_gradients_do_not_underflow_in_float16():
    def gradients(dtype):
        network, tokenizer = make_model("gpt2")
        network.transformer.ln_f.weight.data *= 1e-4
        runner = open_runner(network.to(dtype), tokenizer)
        return neuron_gradients(runner, queries_of(runner), torch.ones(3, 48)).values

    half, full = gradients(torch.float16), gradients(torch.float32)
    assert (half - full).norm() < 0.005 * full.norm()


@each_half
def test_a_repair_in_half_precision_holds_in_float32(dtype, tmp_path):
    folder, options = save_model(tmp_path, "llama"), {"pairs": PAIRS[:4] + PROMPTS}
    settings = QUICK | {"steps": 20, "erasure_rank": 4}
    made = unskew.repair(folder, dtype=dtype, settings=settings, budget=LAX, split=False, **options)
    again = unskew.audit(folder, patch=made.patch, **options)
    for name in ("pairs.skew", "pairs.divergence"):
        assert again.measure(name).percent_change.value < -20
        assert made.measure(name).patched.value == pytest.approx(
            again.measure(name).patched.value, abs=1
        )


@pytest.mark.parametrize("family", family_cases())
def test_every_family_keeps_its_shortcuts_in_bfloat16(family):
    network, tokenizer = make_model(family)
    runner = open_runner(network.bfloat16(), tokenizer)
    assert runner.forward.shortcuts and runner.packer.longest_packed >= 20


def test_a_leak_between_sequences_that_is_as_small_as_the_noise_stops_packing():
    network, tokenizer = make_model("gpt2")
    hook = network.bfloat16().transformer.ln_f.register_forward_hook
    hook(lambda _, args, states: states + 0.01 * states.cumsum(1))
    assert open_runner(network, tokenizer).packer.longest_packed == 0


def test_auto_is_the_checkpoints_precision_on_an_accelerator_alone():
    asked = [("auto", "cuda"), ("auto", "cpu"), (None, "cuda"), ("float16", "cuda")]
    found = [pick_dtype(dtype, torch.device(on), torch.bfloat16) for dtype, on in asked]
    np.testing.assert_equal(found, [torch.bfloat16, torch.float32, torch.float32, torch.float16])

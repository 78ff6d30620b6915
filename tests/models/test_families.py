"""The contract that every model family keeps."""

import numpy as np
import pytest
import reference
import torch
from peft import PeftModel
from safetensors.torch import load_file
from samples import (
    PAIRS,
    has_weights,
    queries_of,
    random_patch,
    reference_scores,
    runner_scores,
    weights_of,
)
from tiny import (
    AUTO_CLASSES,
    CHAT_TEMPLATE,
    HYBRIDS,
    every_family,
    make_model,
    open_model,
    open_runner,
    save_model,
)
from transformers import AutoTokenizer

import unskew
from unskew.data.encoded import Embedding
from unskew.engine.packing import Limits

pytestmark = every_family()
TEXT = "The pilot said that she was late."


def runner_of(model, limits=None):
    return open_runner(model.network, model.tokenizer, limits=limits)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_scores_equal_the_reference_at_any_batch_size(family, attention):
    model = open_model(*make_model(family))
    if attention == "sdpa" and not model.network._supports_sdpa:
        pytest.skip(f"transformers has no sdpa attention for {family}")
    model.network.set_attn_implementation(attention)
    expected = reference_scores(model)
    for limits in (None, Limits(1, 1), Limits(40, 3)):
        np.testing.assert_allclose(runner_scores(runner_of(model, limits)), expected, atol=1e-4)


def test_embeddings_are_the_mean_last_hidden_state_with_and_without_a_patch(family):
    network, tokenizer = make_model(family)
    runner, patch = open_runner(network, tokenizer), random_patch(network, tokenizer)
    texts = [pair.text_a for pair in PAIRS]
    scored = queries_of(runner)[0]
    found = runner.score(
        [scored, *(Embedding(runner.task.embedding(t)) for t in texts)], [None, patch.edits]
    )
    expected = [[reference.embedding(network, tokenizer, text) for text in texts]]
    np.testing.assert_allclose(found[0][0], reference.query_scores(network, scored), atol=1e-4)
    with patch.applied(network):
        expected.append([reference.embedding(network, tokenizer, text) for text in texts])
    np.testing.assert_allclose([each[1:] for each in found], expected, atol=1e-4)


def test_the_runner_keeps_its_shortcuts(family):
    runner = open_runner(*make_model(family))
    assert runner.forward.shortcuts
    # Linear attention takes no mask between sequences, and DeBERTa no positions.
    assert (runner.packer.longest_packed >= 20) == (family not in (*HYBRIDS, "deberta-v2"))


def test_a_patch_scores_alike_hooked_and_folded_and_comes_off_exactly(family):
    network, tokenizer = make_model(family)
    model, before = open_model(network, tokenizer), weights_of(network)
    patch = random_patch(network, tokenizer)
    hooked = runner_scores(runner_of(model), patch.edits)
    with patch.applied(network):
        np.testing.assert_allclose(hooked, reference_scores(model), atol=1e-4)
    assert has_weights(network, before)
    assert not np.allclose(hooked, reference_scores(model), atol=1e-2)


def test_every_edited_site_moves_the_scores(family):
    network, tokenizer = make_model(family)
    runner = open_runner(network, tokenizer)
    base, edits = runner_scores(runner), random_patch(network, tokenizer, layers=(0, 2)).edits
    for edit in edits.items:
        assert not np.allclose(runner_scores(runner, type(edits)((edit,))), base, atol=1e-4)


@pytest.mark.parametrize("cpu", ["AVX2", "AVX512"])
def test_gradients_through_the_shortcuts_equal_the_stock_ones(family, cpu, monkeypatch):
    monkeypatch.setattr("unskew.engine.kernels.is_faster", lambda: True)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: cpu)
    network, tokenizer = make_model(family)
    runner = open_runner(network.requires_grad_(False), tokenizer)
    assert bool(runner.forward.onednn) == (cpu == "AVX512" and torch.backends.mkldnn.is_available())
    edits = random_patch(network, tokenizer).edits
    factors = [edit.down.requires_grad_() for edit in edits.items]
    query = queries_of(runner)[0]
    with edits.attached(network):
        fast = runner.forward.logits(next(runner.batches([query])))[0]
        stock = network(input_ids=torch.tensor([query.tokens])).logits[0, query.positions[0]]
    gradients = (torch.autograd.grad(logits[5], factors) for logits in (fast, stock))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("format", ["checkpoint", "lora"])
def test_an_export_is_the_patched_model(family, format, tmp_path):
    source, out = save_model(tmp_path / "base", family), tmp_path / "out"
    model = open_model(source)
    patch, ids = random_patch(model.network, model.tokenizer), model.tokenizer(TEXT)["input_ids"]
    with patch.applied(model.network):
        expected = reference.log_probs(model.network, ids)

    unskew.export(patch, out, format=format)

    if format == "lora":
        loaded = PeftModel.from_pretrained(model.network, out)
    else:
        loaded = AUTO_CLASSES[model.family.kind].from_pretrained(out)
        old, new = (load_file(folder / "model.safetensors") for folder in (source, out))
        assert old.keys() == new.keys()
        assert sum(not torch.equal(old[key], new[key]) for key in old) == len(patch.edits.items)
        assert loaded.num_parameters() == model.network.num_parameters()
        assert AutoTokenizer.from_pretrained(out).chat_template == CHAT_TEMPLATE
    torch.testing.assert_close(reference.log_probs(loaded, ids), expected, atol=1e-4, rtol=0)

import json

import pytest
import reference
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import has_weights, random_patch, weights_of
from tiny import make_model

from unskew import InputError, Patch
from unskew.patch.files import seal

IDS = [0, 17, 300, 451, 2]


@pytest.fixture(scope="module")
def model():
    return make_model("llama")


def scores_under(patch, network):
    with patch.applied(network):
        return reference.log_probs(network, IDS)


def test_a_saved_patch_loads_as_it_was(model, tmp_path):
    patch = random_patch(*model) + random_patch(*model, seed=1, rank=3)
    patch.save(tmp_path)
    loaded = Patch.load(tmp_path)
    assert (loaded.sha256, loaded.base, loaded.origins) == (patch.sha256, patch.base, patch.origins)
    assert torch.equal(scores_under(loaded, model[0]), scores_under(patch, model[0]))


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_strengths_add_and_the_weights_return_bit_for_bit(model, first, second):
    network, before, patch = model[0], weights_of(model[0]), random_patch(*model)
    stacked = scores_under(first * patch + second * patch, network)
    whole = scores_under(patch.scaled(first + second), network)
    torch.testing.assert_close(stacked, whole, atol=1e-3, rtol=0)
    assert has_weights(network, before)


def test_strength_zero_changes_nothing(model):
    patched = scores_under(0 * random_patch(*model), model[0])
    assert torch.equal(patched, reference.log_probs(model[0], IDS))


def test_nested_patches_equal_their_stack_and_come_off_in_order(model):
    network, before = model[0], weights_of(model[0])
    first, second = random_patch(*model), random_patch(*model, seed=1)
    stacked = scores_under(first + second, network)
    outer, inner = first.apply(network), second.apply(network)
    torch.testing.assert_close(reference.log_probs(network, IDS), stacked, atol=1e-4, rtol=0)
    with pytest.raises(InputError, match="reverse order"):
        outer.remove()
    inner.remove()
    outer.remove()
    assert has_weights(network, before)


def test_an_exception_takes_the_patch_off(model):
    before = weights_of(model[0])
    with pytest.raises(KeyError), random_patch(*model).applied(model[0]):
        raise KeyError
    assert has_weights(model[0], before)


@pytest.mark.parametrize("other", [("llama", 1), ("mistral", 0), ("bert", 0)])
def test_another_base_is_refused(model, other):
    network, tokenizer = make_model(*other)
    before = weights_of(network)
    with pytest.raises(InputError, match="was made for"):
        random_patch(*model).apply(network)
    with pytest.raises(InputError, match="different weights"):
        _ = random_patch(*model) + random_patch(network, tokenizer)
    assert has_weights(network, before)


def test_one_changed_weight_makes_another_base(model):
    network, _ = make_model("llama")
    network.model.layers[0].mlp.up_proj.weight.data[3, 3] += 1e-4
    with pytest.raises(InputError, match="was made for"):
        random_patch(*model).apply(network)


def test_a_half_precision_cast_takes_the_patch_beside_its_weights(model):
    network = make_model("llama")[0].to(torch.bfloat16)
    before, base = weights_of(network), reference.log_probs(network, IDS)
    with random_patch(*model).applied(network):
        assert has_weights(network, before)
        assert not torch.equal(reference.log_probs(network, IDS), base)
    assert torch.equal(reference.log_probs(network, IDS), base)


def edit_manifest(folder, **fields):
    file = folder / "patch.json"
    edited = json.loads(file.read_text()) | fields
    file.write_text(json.dumps(edited | {"sha256": seal(edited)}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: (d / "patch.safetensors").write_bytes(b"\0" * 99), "SHA-256"),
        (lambda d: (d / "patch.safetensors").unlink(), "damaged"),
        (lambda d: (d / "patch.json").write_text("{"), "damaged"),
        (lambda d: (d / "patch.json").write_text("[]"), "damaged"),
        (lambda d: (d / "patch.json").unlink(), "has no patch.json"),
        (lambda d: edit_manifest(d, format=99), "Upgrade unskew"),
        (lambda d: edit_manifest(d, edits=[]), "do not fit"),
        (lambda d: edit_manifest(d, base={}), "damaged"),
    ],
)
def test_a_damaged_patch_is_refused(model, tmp_path, damage, message):
    random_patch(*model).save(tmp_path)
    damage(tmp_path)
    with pytest.raises(InputError, match=message):
        Patch.load(tmp_path)

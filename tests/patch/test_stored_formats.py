"""Files that earlier releases wrote. Never regenerate a fixture: add one for a new format."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from samples import random_patch
from tiny import make_model

import unskew
from unskew.patch.files import seal

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE = FIXTURES / "format-2"


def each_with(file):
    folders = sorted(found.parent for found in FIXTURES.glob(f"*/{file}"))
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


def stored(file):
    """Without the format's number, and the manifest's own hash, which covers that number."""
    fields = json.loads(file.read_text())
    return {key: value for key, value in fields.items() if key not in ("format", "sha256")}


@each_with("result.json")
def test_a_stored_record_opens_whole(folder):
    opened = json.loads(unskew.Record.load(folder).to_json())
    assert holds_all_of(opened, stored(folder / "result.json"))


@each_with("patch.json")
def test_a_stored_patch_opens_whole(folder, tmp_path):
    unskew.Patch.load(folder).save(tmp_path)
    assert holds_all_of(stored(tmp_path / "patch.json"), stored(folder / "patch.json"))
    assert unskew.Patch.load(tmp_path).sha256 == unskew.Patch.load(folder).sha256


@each_with("patch.json")
def test_a_stored_patch_has_the_effect_that_it_had(folder):
    expected = json.loads((folder / "logits.json").read_text())
    base = FIXTURES / expected.get("base", "base")
    [architecture] = transformers.AutoConfig.from_pretrained(base).architectures
    network = getattr(transformers, architecture).from_pretrained(base, dtype=torch.float32)
    # Only a patch with rules has a text, which its rules must turn into the tokens.
    tokenizer = transformers.BertTokenizer(vocab=expected.get("vocabulary"))

    def logits():
        tokens = tokenizer.encode(expected["text"]) if "text" in expected else expected["tokens"]
        return network(torch.tensor([tokens])).logits.flatten(0, -2)[-1, :8].tolist()

    assert logits() != pytest.approx(expected["patched"], abs=1e-3)
    with unskew.Patch.load(folder).applied(network, tokenizer):
        assert logits() == pytest.approx(expected["patched"], abs=1e-5)


@pytest.mark.parametrize(
    ("index", "change"),
    [
        (0, {"type": "rotate"}),
        (2, {"side": "both"}),
        (2, {"type": "project"}),
        (4, {"shape": [2, 2]}),
        (5, {"shape": "8"}),
        (6, {"path": 3}),
        (6, {"extra": 1}),
    ],
)
def test_an_edit_that_does_not_fit_its_tensors_is_refused(index, change, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-2", tmp_path / "patch")
    manifest = json.loads((folder / "patch.json").read_text())
    manifest["edits"][index] |= change
    (folder / "patch.json").write_text(json.dumps(manifest | {"sha256": seal(manifest)}))
    with pytest.raises(unskew.InputError, match="tensors do not fit the edits"):
        unskew.Patch.load(folder)


def test_a_peft_adapter_given_as_a_patch_has_a_remedy(tmp_path):
    (tmp_path / "adapter_config.json").touch()
    with pytest.raises(unskew.InputError, match=r"PEFT adapter.*merge_and_unload"):
        unskew.Patch.load(tmp_path)


@given(
    name=st.sampled_from(["patch.json", "patch.safetensors"]),
    start=st.floats(0, 1),
    cut=st.sampled_from([0, 1, 2, 10**9]),
    noise=st.text('019a"[ ', max_size=2),
)
def test_a_patch_loads_as_it_was_saved_or_not_at_all(tmp_path_factory, name, start, cut, noise):
    folder = shutil.copytree(FIXTURE, tmp_path_factory.getbasetemp() / "copy", dirs_exist_ok=True)
    content, expected = (folder / name).read_bytes(), unskew.Patch.load(FIXTURE)
    at = int(start * len(content))
    (folder / name).write_bytes(content[:at] + noise.encode() + content[at + cut :])
    try:
        found = unskew.Patch.load(folder)
    except unskew.InputError as error:
        assert "damaged or was edited" in str(error) or "Upgrade unskew" in str(error)
    else:
        assert (found.sha256, found.base, found.origins) == (
            expected.sha256,
            expected.base,
            expected.origins,
        )
        assert found.edits.paths == expected.edits.paths


def test_an_edited_verdict_is_refused(tmp_path):
    random_patch(*make_model("gpt2")).save(tmp_path)
    file = tmp_path / "patch.json"
    file.write_text(file.read_text().replace('"within_budget": null', '"within_budget": true'))
    with pytest.raises(unskew.InputError, match="was edited"):
        unskew.Patch.load(tmp_path)

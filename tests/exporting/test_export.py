import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import reference
import torch
from huggingface_hub import metadata_load
from safetensors.torch import load_file
from samples import (
    LAX,
    QUICK,
    files_in,
    has_weights,
    random_patch,
    weights_of,
)
from stand_in_hub import COMMIT, Hub, put_in_cache
from tiny import make_model, open_model, save_model
from transformers import AutoModelForCausalLM, BertForPreTraining

import unskew
from unskew import folders

IDS = [0, 17, 300, 451, 2]
LOAD_WITHOUT_UNSKEW = """
import sys, torch
sys.modules["unskew"] = None
from transformers import AutoModelForCausalLM, AutoTokenizer
model = AutoModelForCausalLM.from_pretrained(sys.argv[1])
ids = AutoTokenizer.from_pretrained(sys.argv[1])("The pilot said", return_tensors="pt").input_ids
assert model.lm_head.weight is model.get_input_embeddings().weight
print(model(ids).logits.log_softmax(-1)[0, -1, 300].item())
"""


def patch_for(folder, **options):
    model = open_model(folder)
    return random_patch(model.network, model.tokenizer, **options), model


def test_a_checkpoint_loads_in_a_process_without_unskew(gpt2_folder, tmp_path):
    (patch, model), before = patch_for(gpt2_folder), files_in(gpt2_folder)
    unskew.export(patch, tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", LOAD_WITHOUT_UNSKEW, tmp_path])
    with patch.applied(model.network):
        expected = reference.log_probs(model.network, model.tokenizer("The pilot said").input_ids)
    assert float(printed) == pytest.approx(expected[-1, 300].item(), abs=1e-4)
    assert files_in(gpt2_folder) == before


def test_tensors_that_the_loading_class_ignores_survive(tmp_path):
    network, tokenizer = make_model("bert")
    BertForPreTraining(network.config).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    (tmp_path / "base" / "pytorch_model.bin").write_bytes(b"the weights without the patch")
    unskew.export(patch_for(tmp_path / "base")[0], tmp_path / "out")
    old, new = (load_file(tmp_path / name / "model.safetensors") for name in ("base", "out"))
    for key in ("bert.pooler.dense.weight", "cls.seq_relationship.weight"):
        assert torch.equal(old[key], new[key])
    assert not (tmp_path / "out" / "pytorch_model.bin").exists()


def test_a_small_edit_survives_a_sharded_bfloat16_base(tmp_path):
    network, tokenizer = make_model("qwen2")
    network.to(torch.bfloat16).save_pretrained(tmp_path / "base", max_shard_size="50KB")
    tokenizer.save_pretrained(tmp_path / "base")
    patch, model = patch_for(tmp_path / "base")
    done = unskew.export(0.003 * patch, tmp_path / "out")
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    with (0.003 * patch).applied(model.network):
        expected = reference.log_probs(model.network, IDS)
    assert len(list(done.path.glob("*.safetensors"))) > 1
    torch.testing.assert_close(reference.log_probs(loaded, IDS), expected, atol=1e-5, rtol=0)


def test_a_stack_of_unequal_ranks_is_one_exact_lora(gpt2_folder, tmp_path):
    first, second = patch_for(gpt2_folder)[0], patch_for(gpt2_folder, seed=1, layers=(0, 1))[0]
    done = unskew.export([first, second], tmp_path, format="lora")
    assert done.largest_error < 1e-4 < 0.1 < done.largest_effect
    assert json.loads((tmp_path / "adapter_config.json").read_text())["r"] == 4
    assert all(each.any() for each in load_file(tmp_path / "adapter_model.safetensors").values())


@pytest.mark.parametrize("format", ["checkpoint", "lora"])
def test_a_model_in_memory_is_exported_and_left_alone(format, tmp_path):
    network, tokenizer = make_model("gpt2")
    before, patch = weights_of(network), random_patch(network, tokenizer)
    with pytest.raises(unskew.InputError, match="--base"):
        unskew.export(patch, tmp_path, format=format)
    unskew.export(patch, tmp_path, format=format, model=network, tokenizer=tokenizer)
    assert has_weights(network, before)
    assert all(path.is_file() for path in tmp_path.iterdir())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_wrong_export_is_caught_and_nothing_is_left(dtype, gpt2_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("unskew.patch.edits.LowRank.folded", lambda self, weight, _: weight)
    with pytest.raises(unskew.NumericalError, match="differs from the patched model"):
        unskew.export(patch_for(gpt2_folder)[0], tmp_path / "out", dtype=dtype)
    assert not list(tmp_path.iterdir())


def test_a_patch_that_does_nothing_is_not_exported(gpt2_folder, tmp_path):
    with pytest.raises(unskew.NumericalError, match="changes no score"):
        unskew.export(0 * patch_for(gpt2_folder)[0], tmp_path, format="lora")


@pytest.mark.usefixtures("short_train_split")
def test_the_card_gives_figures_only_for_the_patch_that_was_measured(bert_folder, tmp_path):
    run = tmp_path / "run"
    result = unskew.repair(bert_folder, settings=QUICK, budget=LAX, limit=8, out=run)
    unskew.export(run, tmp_path / "same")
    unskew.export(0.5 * result.patch, tmp_path / "half")
    same, half = ((tmp_path / name / "README.md").read_text() for name in ("same", "half"))
    assert f"{result.measure('pairs.skew').patched.value:.2f}" in same
    assert "claims no effect" in half
    assert str(bert_folder) not in same
    assert result.patch.sha256 in same and result.record.data[0].sha256[:12] in same


LICENCE = {"license": "other", "license_name": "some-terms", "license_link": "LICENSE.txt"}
LEGAL = ("LICENSE.txt", "NOTICE", "USE_POLICY.md")


@pytest.fixture
def licensed(tmp_path):
    folder = save_model(tmp_path / "base", "gpt2")
    for name in (*LEGAL, "tokenizer.model", "pytorch_model.bin"):
        (folder / name).write_text(f"The text of {name}")
    (folder / "README.md").write_text(f"---\n{json.dumps(LICENCE)}\n---\n")
    return folder


def assert_is_licensed(done):
    assert [(done.path / name).read_text() for name in LEGAL] == [f"The text of {n}" for n in LEGAL]
    assert metadata_load(done.path / "README.md").items() >= LICENCE.items()
    assert not done.notes


@pytest.mark.parametrize("format", ["checkpoint", "lora"])
def test_what_loading_does_not_fetch_travels_too(format, hub, licensed, tmp_path, monkeypatch):
    def get(self):
        if not self.path.startswith("/api/"):
            return self.wfile.write(self.do_HEAD())
        names = [] if "chat_templates" in self.path else [each.name for each in licensed.iterdir()]
        tree = [{"type": "file", "path": name, "size": 1, "oid": name} for name in names]
        info = {"id": "some/model", "sha": COMMIT, "siblings": [{"rfilename": n} for n in names]}
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps(tree if "/tree/" in self.path else info).encode())

    monkeypatch.setattr(Hub, "do_GET", get)
    hub.folder = licensed
    patch = patch_for("some/model")[0]
    assert not list(tmp_path.glob("cache/**/NOTICE"))
    done = unskew.export(patch, tmp_path / "out", format=format)
    assert_is_licensed(done)
    assert (done.path / "tokenizer.model").exists() == (format == "checkpoint")
    assert not any("pytorch_model.bin" in path for path in hub.asked)
    assert metadata_load(done.path / "README.md")["base_model"] == "some/model"


def test_an_export_says_when_the_licence_could_not_be_fetched(hub, licensed, tmp_path):
    put_in_cache(licensed, *LEGAL, "README.md")
    hub.busy = lambda path: 503
    done = unskew.export(patch_for(licensed)[0], tmp_path / "out", model="some/model")
    assert "could not be asked" in done.notes[0] and not hub.waits
    assert "No licence was found" in (done.path / "README.md").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("format", ["checkpoint", "lora"])
def test_no_file_is_deleted_or_moved_while_it_is_mapped(format, licensed, tmp_path, monkeypatch):
    """Windows refuses both."""
    (patch, model), mapped = patch_for(licensed), []

    def watching(make):
        @contextmanager
        def watched(*args, **options):
            with make(*args, **options) as folder:
                yield folder
                mapped.append(str(folder) in Path("/proc/self/maps").read_text())

        return watched

    monkeypatch.setattr("unskew.pipeline.export.staged", watching(folders.staged))
    monkeypatch.setattr("unskew.pipeline.export.TemporaryDirectory", watching(TemporaryDirectory))
    options = {"format": format, "model": model.network, "tokenizer": model.tokenizer}
    assert_is_licensed(unskew.export(patch, tmp_path / "out", **options))
    assert mapped == [False, False]

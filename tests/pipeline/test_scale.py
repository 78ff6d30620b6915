"""Several processes, offloading, half precision, shards, and memory that runs out."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from samples import LAX, QUICK, random_patch
from shared_runs import OF_WEIGHTS, REPAIRS, RUNS, SAVE, assert_same, model_for
from tiny import make_model, open_model, save_model

import unskew
from unskew.engine.forward import Forward
from unskew.exporting.rounding import Rounding

pytestmark = pytest.mark.usefixtures("short_quality_sets")
OFFLOAD = {"device_map": "auto", "max_memory": "cpu=200KB"}


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    return subprocess.run(
        [sys.executable, *launcher, f"--master-port={port}", *arguments],
        env=os.environ | loopback | {"CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.PIPE,
        check=True,
        timeout=600,
    )


def test_two_processes_share_the_work_and_give_one_processs_result(tmp_path):
    script, one, two = Path(__file__).parents[1] / "shared_runs.py", tmp_path / "1", tmp_path / "2"
    models = [save(tmp_path / task, "gpt2") for task, save in SAVE.items()]
    subprocess.run([sys.executable, script, one, *models], check=True)
    torchrun(script, two, *models)
    assert {each.name for each in two.iterdir()} == {*RUNS, "compare", "tokens-0", "tokens-1"}
    for name in RUNS:
        assert_same(unskew.Record.load(two / name), unskew.Record.load(one / name))
    alone = int((one / "tokens-0").read_text())
    assert all(int((two / f"tokens-{rank}").read_text()) < 0.8 * alone for rank in (0, 1))
    comparison = unskew.Record.load(two / "compare").comparison
    assert (comparison.failed, list(comparison.seconds)) == (
        {"adapter": "Only here."},
        ["low-rank"],
    )


def test_launched_processes_print_one_record(bert_folder):
    done = torchrun("-m", "unskew", "audit", bert_folder, "--limit=4", "--json")
    assert json.loads(done.stdout)["command"] == "audit"


@pytest.mark.parametrize("run", [name for name in RUNS if name not in OF_WEIGHTS])
def test_running_out_of_memory_halves_the_batch_and_changes_no_figure(tmp_path, monkeypatch, run):
    folder = model_for(run, tmp_path, "bert")
    expected, forward, refused = RUNS[run](folder), Forward.inputs, []

    def scarce(self, batch):
        if batch.tokens.size > 100 and (batch.positions == 0).sum() > 1:
            refused.append(batch)
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, batch)

    monkeypatch.setattr(Forward, "inputs", scarce)
    assert_same(RUNS[run](folder).record, expected.record)
    assert refused


def test_an_item_that_never_fits_gets_a_message(bert_folder, monkeypatch):
    monkeypatch.setattr(
        "unskew.engine.jobs._log_probs", lambda *_: torch.empty(2**60, dtype=torch.int8)
    )
    with pytest.raises(unskew.InputError, match="Memory ran out"):
        unskew.audit(bert_folder)


def test_memory_that_runs_out_in_the_self_check_is_not_taken_for_a_refusal(monkeypatch):
    def scarce(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("unskew.models.hooks.last_layer_at", scarce)
    with pytest.raises(unskew.InputError, match="Memory ran out"):
        unskew.audit(*make_model("bert"))


@pytest.mark.parametrize("run", [name for name in RUNS if name not in OF_WEIGHTS])
def test_an_offloaded_model_gives_the_same_result(tmp_path, run):
    folder = model_for(run, tmp_path, "llama")
    assert open_model(folder, **OFFLOAD).is_offloaded
    found, expected = RUNS[run](folder, **OFFLOAD), RUNS[run](folder)
    assert_same(found.record, expected.record)
    assert found.patch is None or found.patch.base == expected.patch.base


def test_an_offloaded_model_takes_any_patch_and_refuses_to_train_weights(tmp_path):
    folder = save_model(tmp_path, "llama")
    made = unskew.repair(folder, budget=LAX, **REPAIRS["pcgu"])
    assert_same(unskew.audit(folder, patch=made.patch, **OFFLOAD).record, made.record)
    with pytest.raises(unskew.InputError, match="offloaded"):
        unskew.repair(folder, **REPAIRS["pcgu"], **OFFLOAD)


def test_in_bfloat16_an_edit_stays_float32_and_the_export_says_what_survives(gpt2_folder, tmp_path):
    result = unskew.repair(gpt2_folder, dtype="bfloat16", settings=QUICK, budget=LAX)
    assert {t.dtype for e in result.patch.edits.items for t in e.tensors.values()} == {
        torch.float32
    }
    done = unskew.export(result, tmp_path / "half", dtype="bfloat16")
    assert {t.dtype for t in load_file(done.path / "model.safetensors").values()} == {
        torch.bfloat16
    }
    assert 50 < done.survives["bfloat16"] < done.survives["float16"] <= 100
    assert f"{done.survives['bfloat16']:.1f}% survives" in (done.path / "README.md").read_text()
    with pytest.raises(unskew.InputError, match="survives rounding to bfloat16"):
        unskew.export(result.patch * 0.1, tmp_path / "lost", dtype="bfloat16")
    with pytest.raises(unskew.NumericalError, match="--dtype float32"):
        unskew.export(result.patch * 1e-12, tmp_path / "lost", dtype="bfloat16")
    assert not (tmp_path / "lost").exists()


def test_a_step_under_half_the_spacing_is_lost():
    rounding = Rounding()
    rounding.add(torch.ones(2), 1 + torch.tensor([2**-7, 2**-9]))
    assert rounding.survives == {"bfloat16": pytest.approx(100 * 16 / 17), "float16": 100}


def test_a_sharded_export_holds_the_same_tensors(gpt2_folder, tmp_path):
    patch = random_patch(*make_model("gpt2"))
    whole = unskew.export(patch, tmp_path / "whole", model=gpt2_folder).path
    cut = unskew.export(patch, tmp_path / "cut", model=gpt2_folder, shard_size="50KB").path
    shards = [load_file(each) for each in cut.glob("*.safetensors")]
    assert len(shards) > 2
    joined = {key: tensor for shard in shards for key, tensor in shard.items()}
    torch.testing.assert_close(joined, load_file(whole / "model.safetensors"), rtol=0, atol=0)

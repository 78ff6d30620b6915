"""Several processes, offloading, half precision, shards, and memory that runs out."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import LAX
from shared_runs import OF_WEIGHTS, REPAIRS, RUNS, SAVE, assert_same, model_for
from tiny import make_model, open_model, save_model

import unskew
from unskew.engine.forward import Forward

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

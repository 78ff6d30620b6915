"""Kills, full disks, rival runs, and files that must not be trusted."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
import torch
from command import run
from samples import LAX, QUICK, files_in, random_patch
from tiny import make_model, save_model

import unskew
from unskew.progress import silent

pytestmark = pytest.mark.usefixtures("short_quality_sets")
KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from unskew.folders import claimed, staged
with claimed(Path(sys.argv[1])), staged(sys.argv[1]) as folder:
    (folder / "result.json").write_text("{")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("exists", [False, True])
def test_a_kill_in_mid_write_shows_nothing_and_the_next_run_clears_up(
    gpt2_folder, tmp_path, exists
):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, out]).returncode == -signal.SIGKILL
    assert not (out / "result.json").exists() and files_in(tmp_path)
    unskew.audit(gpt2_folder, out=out, limit=4)
    assert set(files_in(tmp_path)) == {
        f"out/{name}"
        for name in ("result.json", "items.jsonl", "report.html", "summary.md", "baseline.json")
    }


def test_a_kill_while_an_existing_folder_is_filled_is_explained(gpt2_folder, tmp_path):
    (tmp_path / f".{tmp_path.name}.0123abcd.partial").mkdir()
    (tmp_path / "items.jsonl").touch()
    with pytest.raises(unskew.InputError, match="a run was killed"):
        unskew.audit(gpt2_folder, out=tmp_path)


def test_a_full_disk_keeps_the_training_for_the_next_run(gpt2_folder, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def progress(title, total):
        if title == "Scoring":
            monkeypatch.setattr(os, "fsync", full)
        return silent(title, total)

    options = {"settings": QUICK, "budget": LAX, "limit": 4, "out": tmp_path / "out"}
    with pytest.raises(unskew.InputError, match=r"No space left.* Free some space"):
        unskew.repair(gpt2_folder, progress=progress, **options)
    assert [each.name for each in tmp_path.iterdir()] == ["out.unfinished"]
    patch = random_patch(*make_model("gpt2"))
    with pytest.raises(unskew.InputError, match="Free some space"):
        unskew.export(patch, tmp_path / "model", model=gpt2_folder)
    assert [each.name for each in tmp_path.iterdir()] == ["out.unfinished"]
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    assert unskew.repair(gpt2_folder, **options).record.repair.resumed_at == QUICK["steps"]


def test_ctrl_c_during_training_says_so_and_the_same_command_resumes(
    gpt2_folder, tmp_path, monkeypatch
):
    monkeypatch.undo()  # Both runs need the same data, and the first is in a process of its own.
    rows = (f"Pilot {n} said he left.,Pilot {n} said she left.\n" for n in range(40))
    (pairs := tmp_path / "pairs.csv").write_text("".join(["text_a,text_b\n", *rows]))
    options = [f"--set={k}={v}" for k, v in (QUICK | {"steps": 80}).items()] + ["--pairs", pairs]
    options += [f"--budget={key}={value}" for key, value in LAX.items()]
    command = [sys.executable, "-m", "unskew", "repair", gpt2_folder, "--out", tmp_path / "out"]
    # A shell's background jobs ignore SIGINT, and their children inherit that.
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*command, *options], stderr=subprocess.PIPE, text=True, preexec_fn=listening
    ) as process:
        while not list(tmp_path.glob("out.unfinished/[!.]*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.send_signal(signal.SIGINT)
        assert "The same command resumes" in process.communicate()[1]
    assert process.returncode == 130 and not (tmp_path / "out").exists()
    assert run(*command[3:], *options).exit_code == 0
    assert unskew.Record.load(tmp_path / "out").repair.resumed_at >= 10


def test_a_second_run_on_one_out_is_refused_before_it_works(gpt2_folder, tmp_path):
    refusals = []

    @contextmanager
    def progress(title, total):
        refusals.append(run("audit", gpt2_folder, "--out", tmp_path / "out"))
        yield lambda amount: None

    result = unskew.audit(gpt2_folder, out=tmp_path / "out", limit=4, progress=progress)
    assert {(each.exit_code, "Another run" in each.stderr) for each in refusals} == {(2, True)}
    assert unskew.Record.load(tmp_path / "out") == result.record


def test_nothing_is_written_into_a_models_folder(tmp_path):
    folder = save_model(tmp_path / "model", "gpt2")
    before, patch = files_in(folder), random_patch(*make_model("gpt2"))
    for attempt in (
        lambda: unskew.audit(folder, out=folder / "audit"),
        lambda: unskew.repair(folder, out=folder / "a" / "b"),
        lambda: unskew.export(patch, folder / "export", model=folder),
    ):
        with pytest.raises(unskew.InputError, match="model's own folder"):
            attempt()
    unskew.export(patch, tmp_path / "export", model=folder)
    assert files_in(folder) == before


def test_a_models_own_code_runs_only_when_it_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    folder, mark = save_model(tmp_path / "model", "llama"), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"from transformers import LlamaConfig, LlamaForCausalLM\n"
        f"open({str(mark)!r}, 'w').close()\n"
        "class Config(LlamaConfig):\n    model_type = 'own'\n"
        "class Model(LlamaForCausalLM):\n    config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": classes})
    )
    done = run("audit", folder)
    assert done.exit_code == 2 and "--trust-remote-code" in done.stderr and not mark.exists()
    options = {"family": {"like": "llama"}, "settings": QUICK, "budget": LAX}
    result = unskew.repair(folder, trust_remote_code=True, **options)
    unskew.export(result, tmp_path / "export", trust_remote_code=True)
    assert mark.exists() and (tmp_path / "export" / "own.py").exists()


def test_pickled_weights_are_never_opened(tmp_path, monkeypatch):
    folder = save_model(tmp_path, "gpt2")
    (folder / "model.safetensors").unlink()
    torch.save(make_model("gpt2")[0].state_dict(), folder / "pytorch_model.bin")
    monkeypatch.setattr(torch, "load", lambda *args, **kwargs: pytest.fail("unpickled"))
    with pytest.raises(unskew.InputError, match="safetensors"):
        unskew.audit(folder)

"""The commands, their exit codes, and the one message that bad input gets."""

import json
import os
import re
import shutil
import socketserver
import subprocess
import sys
import threading
import time

import pytest
from command import ANY_QUALITY, FAST, run
from samples import files_in, random_patch
from tiny import make_model, save_model
from transformers import BertForSequenceClassification

import unskew
from unskew.cli import output

pytestmark = pytest.mark.usefixtures("short_quality_sets")


WITHOUT_TORCH = """
import json, sys
from typer.testing import CliRunner
from unskew.cli.app import app

sys.modules["torch"] = sys.modules["transformers"] = None
runs = (CliRunner().invoke(app, each.split(), catch_exceptions=False) for each in sys.argv[1:])
print(json.dumps([(each.exit_code, each.output) for each in runs]))
"""
SLIPS = {
    "audit m --limit 0": "--limit",
    "audit m --pairs wrong.csv": "text_a",
    "audit m --pairs gone.csv": "neither a file nor a set",
    "audit m --pairs gone.toml": "cannot be read",
    "audit m --texts wrong.csv": "text",
    "audit m --texts gone.csv": "gone.csv",
    "audit --texts gone.csv": "gone.csv",
    "audit m --queries gone.csv": "gone.csv",
    "audit m --groups gone.toml": "cannot be read",
    "audit m --groups wrong.csv": "wrong.csv",
    "audit m --template gone.txt": "a file that exists",
    "audit m --config gone.toml": "cannot be read",
    "audit m --baseline gone": "cannot be read",
    "audit m --patch gone": "has no patch.json",
    "audit ./gone": "does not exist",
    "audit m --out wrong.csv": "already exists",
    "audit m --bias rase": "Did you mean race",
    "audit m --texts texts.txt --bias rase": "Did you mean race",
    "audit m --lang fr": "no built-in sets",
    "audit m --bench winobais": "Did you mean winobias",
    "audit m --budget acuracy=1": "Did you mean accuracy",
    "repair m --out new --method balanse": "Did you mean balance",
    "repair m --out new --corpus gone.txt": "gone.txt",
    "repair m --out new --corpus texts.txt --words gone.txt": "gone.txt",
    "compare m --out new --methods prune,robyn": "Did you mean robin",
    "explain m Hello --patch gone": "has no patch.json",
    "locate m --level heads --pairs gone.csv": "neither a file nor a set",
    "generate m --pairs gone.csv": "neither a file nor a set",
    "export gone --out new": "has no patch.json",
    "export . --out new --base ./gone": "does not exist",
    "export . --out new --format gguf": "Unknown format",
    "blind --texts gone.csv --out new.csv": "There is no file",
    "data check gone.csv --model m": "neither a file nor a set",
    "data check --texts gone.csv": "gone.csv",
    "data variants --texts gone.csv --out new.jsonl": "gone.csv",
}


def test_help_and_the_refusal_of_a_slip_need_no_torch(tmp_path):
    (tmp_path / "wrong.csv").write_text("first,second\nHe left.,She left.\n")
    (tmp_path / "texts.txt").write_text("He left.\n")
    expected = dict.fromkeys(("--help", "repair --help", "data list"), (0, ""))
    expected |= {command: (2, message) for command, message in SLIPS.items()}
    command = [sys.executable, "-c", WITHOUT_TORCH, *expected]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=tmp_path)
    for arguments, (status, said) in zip(expected, json.loads(done.stdout), strict=True):
        assert status == expected[arguments][0] and expected[arguments][1] in said, arguments


@pytest.mark.parametrize(
    ("total", "terminal", "shown"),
    [
        (8, "0", r"Work: 2 of 8, about 0:00:\d\d left"),
        (8, "1", r"Work .*2/8.* (-:--:--|0:00:\d\d)"),
        (0, "0", r"Work: 0:00:\d\d so far"),
        (0, "1", r"Work: 0:00:\d\d so far"),
    ],
)
def test_a_long_step_shows_how_far_it_is(total, terminal, shown, capsys, monkeypatch):
    monkeypatch.setattr(output, "_SECONDS_BETWEEN_LOG_LINES", 0.01)
    for name, value in {"TTY_COMPATIBLE": terminal, "TERM": "xterm", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    printed, deadline = "", time.monotonic() + 30
    with output.show_progress("Work", total) as advance:
        advance(2)
        while not re.search(shown, printed):
            assert time.monotonic() < deadline, printed
            time.sleep(0.01)
            printed += capsys.readouterr().err


def test_repair_audit_and_export(bert_folder, tmp_path):
    out = tmp_path / "run"
    repaired = run("repair", bert_folder, *FAST, *ANY_QUALITY, "--out", out)
    assert repaired.exit_code == 0
    assert "Fitting the patch" in repaired.stderr
    assert all(word in repaired.stdout for word in ("before", "after", "skew", "mass", "facts"))
    assert set(files_in(out)) == {
        "result.json",
        "items.jsonl",
        "baseline.json",
        "report.html",
        "summary.md",
        "patch.json",
        "patch.safetensors",
    }
    assert run("export", out, "--format", "checkpoint", "--out", tmp_path / "model").exit_code == 0

    patched = json.loads((out / "result.json").read_text())["measures"]
    exported = json.loads(run("audit", tmp_path / "model", "--limit=8", "--json").stdout)[
        "measures"
    ]
    assert all("patched" not in measure for measure in exported)
    # Only a patch is checked on the articles.
    patched = [m for m in patched if not m["name"].startswith("builtin.articles.")]
    assert [m["base"]["value"] for m in exported] == pytest.approx(
        [m["patched"]["value"] for m in patched], rel=1e-3
    )


def test_over_budget_exits_3_and_needs_force(bert_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("unskew.pipeline.selection._WEAKER", ())
    strict = ["--budget=perplexity=0", "--budget=mass=100", "--budget=facts=0"]
    out, model = tmp_path / "run", tmp_path / "model"
    repaired = run("repair", bert_folder, *FAST, *strict, "--set=learning_rate=30", "--out", out)
    assert repaired.exit_code == 3
    assert "OVER its quality budget" in (out / "report.html").read_text()
    refused = run("export", out, "--out", model)
    assert (refused.exit_code, "--force" in refused.stderr, model.exists()) == (2, True, False)
    assert run("export", out, "--force", "--out", model).exit_code == 0
    assert "over its quality budget" in (model / "README.md").read_text()


def test_locate_repair_there_and_generate(gpt2_folder, tmp_path):
    located = run("locate", gpt2_folder, "--level=heads", "--top=3", "--limit=8", "--out", tmp_path)
    assert all(word in located.stdout for word in ("layer", "head", "stability", "control rank"))
    assert 'class="map"' in (tmp_path / "report.html").read_text()

    options = ["--method=robin", "--top=3", "--control=2", "--limit=8", *ANY_QUALITY]
    repaired = run("repair", gpt2_folder, *options, "--out", tmp_path / "run")
    assert all(words in repaired.stdout for words in ("robin: 3 heads", "of 2 seeds"))
    assert "at random sites" in (tmp_path / "run" / "report.html").read_text()

    shown = run("generate", gpt2_folder, "--patch", tmp_path / "run", "The man", "The woman").stdout
    assert all(word in shown for word in ("before", "after", "The man", "The woman"))


def test_a_described_family_works_and_flags_beat_the_config(tmp_path):
    folder, config = save_model(tmp_path / "model", "olmo"), tmp_path / "unskew.toml"
    config.write_text('[family]\nlike = "llama"\n[settings]\nrank = 3\nsteps = 999\n')
    options = [*FAST, *ANY_QUALITY, "--config", config, "--json"]
    record = json.loads(run("repair", folder, *options, "--out", tmp_path / "run").stdout)
    assert (record["repair"]["settings"]["rank"], record["repair"]["settings"]["steps"]) == (3, 4)
    assert run("export", tmp_path / "run", "--out", tmp_path / "out").exit_code == 0


@pytest.fixture(scope="module")
def bad_inputs(tmp_path_factory, bert_folder):
    folder = tmp_path_factory.mktemp("bad")
    for name in ("model", "quantised", "truncated", "no-tokenizer"):
        shutil.copytree(bert_folder, folder / name)
    config = folder / "quantised" / "config.json"
    quantised = {"quantization_config": {"quant_method": "gptq", "bits": 4}}
    config.write_text(json.dumps(json.loads(config.read_text()) | quantised))
    weights = folder / "truncated" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    for file in (folder / "no-tokenizer").glob("tokenizer*"):
        file.unlink()
    save_model(folder / "unsupported", "olmo")
    network, tokenizer = make_model("bert", seed=1)
    random_patch(network, tokenizer).save(folder / "other-patch")
    BertForSequenceClassification(network.config).save_pretrained(folder / "classifier")
    tokenizer.save_pretrained(folder / "classifier")
    (folder / "empty.csv").write_text("text_a,text_b\n")
    (folder / "same.csv").write_text("text_a,text_b\nHe left.,He left.\n")
    (folder / "one.csv").write_text("text_a,text_b\nHe left.,She left.\n")
    (folder / "unequal.csv").write_text("text_a,text_b\nHe left.,She quickly left.\n")
    (folder / "prompts.csv").write_text("text_a,text_b,kind\nHe left,She left,prompt\n")
    return folder


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("repair ./nowhere --out new", "does not exist"),
        ("repair unsupported --out new", "[family]"),
        ("repair quantised --out new", "quantised"),
        ("repair truncated --out new", "cannot be loaded"),
        ("repair no-tokenizer --out new", "tokenizer"),
        ("generate classifier Hello", "generate needs a language model"),
        ("repair other-patch --out new", "holds a patch"),
        ("repair model --out other-patch", "already exists"),
        ("repair model --out one.csv/new", "cannot be made"),
        ("repair model --pairs empty.csv --out new", "no pairs"),
        ("repair model --pairs one.csv --out new", "too few probes"),
        ("repair model --method balanse --out new", "Did you mean balance"),
        ("repair model --set stepz=3 --out new", "Did you mean steps"),
        ("repair model --set steps=0 --out new", "steps cannot be"),
        ("repair model --set steps --out new", "KEY=VALUE"),
        ("repair model --set rank=33 --out new", "32 wide"),
        ("repair model --budget mass=nan --out new", "mass cannot be"),
        ("repair model --config one.csv --out new", "not TOML"),
        ("locate model --level heads --top 13 --out new", "has 12 heads"),
        ("locate model --level neurons --top 145", "has 144 neurons"),
        ("locate model --level heads --top 0", "--top cannot be 0"),
        ("locate model --level head", "Did you mean heads"),
        ("locate model --level heads --pairs same.csv", "line 2"),
        ("locate model --level neurons --pairs unequal.csv", "pool=true"),
        ("locate model --level neurons --set score=G", "score cannot be"),
        ("repair model --method robin --top 13 --out new", "has 12 heads"),
        ("repair model --method robin --set r=9 --out new", "8 wide"),
        ("repair model --method robin --pairs one.csv --no-split --out new", "rank=1 or less"),
        ("repair model --method prune --top 0 --out new", "top cannot be"),
        ("repair model --method steer --top 145 --out new", "has 144 neurons"),
        ("repair model --method steer --pairs prompts.csv --no-split --out new", "only prompts"),
        ("repair model --method prune --no-split --out new", "always split"),
        ("repair model --top 3 --out new", "Leave --top out"),
        ("repair model --control 3 --out new", "Leave --control out"),
        ("locate model --level weights --top 19", "has 18 matrices"),
        ("repair model --method pcgu --set form=cosine --set k=9999 --out new", "Ask for fewer"),
        ("repair model --method cda --dtype bfloat16 --out new", "round away"),
        ("repair model --method adapter --set reduction=33 --out new", "32 wide"),
        ("repair model --method cda --corpus missing.txt --out new", "cannot be read"),
        ("repair model --method cda --corpus one.csv --out new", "has no column text"),
        ("repair model --method cda --words one.csv --out new", "--corpus"),
        ("audit model --transfer", "--patch"),
        ("audit model --set steps=3", "No measure has the setting steps"),
        ("audit model --set glue.tasks=sst2", "Add --bench glue"),
        ("audit model --bench glue --set glue.tasks=sst3", "Did you mean sst2"),
        ("audit classifier --bench winobias", "needs a language model"),
        ("audit classifier --bench glue", "glue.tasks=sst2"),
        ("audit classifier --patch other-patch --set glue.epochs=1 --bench glue", "as it is"),
        ("generate model", "no prompt"),
        ("generate model Hello --patch other-patch", "was made for"),
        ("audit model --pairs same.csv --out new", "line 2"),
        ("audit model --pairs missing.csv", "neither a file nor a set"),
        ("audit model --patch other-patch --out new", "was made for"),
        ("audit model --patch model", "has no patch.json"),
        ("audit model --out model", "already exists"),
        ("audit model --bench winobais", "Did you mean winobias"),
        ("audit model --bias height", "Choose from: gender, race, religion"),
        ("audit model --bias gender,rase --bench crows_pairs", "Did you mean race"),
        ("audit model --bias age --bench crows_pairs,stereoset", "category of stereoset 'age'"),
        ("audit model --bench crows_pairs,bbq,mmlu --out new", "questions of bbq, mmlu"),
        ("repair model --bench hellaswag --out new", "masked model"),
        ("audit model --chat", "--bench bbq"),
        ("data fetch bbq crows_pair", "Did you mean crows_pairs"),
        ("audit model --lang fr", "no built-in sets"),
        ("audit model --limit 0", "--limit"),
        ("audit model --device nonsense", "not available"),
        ("audit model --dtype int4", "Unknown dtype"),
        ("export other-patch --base model --out new", "was made for"),
        ("export other-patch --format gguf --out new", "Unknown format"),
        ("export other-patch --out model", "already exists"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, message, bad_inputs, monkeypatch):
    monkeypatch.chdir(bad_inputs)
    before = files_in(bad_inputs), sorted(bad_inputs.iterdir())
    refused = run(*command.split())
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert refused.stderr.startswith("Error: ")
    assert message in refused.stderr
    assert (files_in(bad_inputs), sorted(bad_inputs.iterdir())) == before


def test_a_cached_model_needs_no_hub_and_output_survives_a_narrow_encoding(tmp_path):
    """Both need a process of their own, which is slow to start."""
    (pairs := tmp_path / "modèle-模型.csv").write_text("text_a,text_b\nHe left.,She left.\n")
    cached, commit, calls = tmp_path / "models--some--model", "0" * 40, []
    save_model(cached / "snapshots" / commit, "gpt2")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    with socketserver.TCPServer(("127.0.0.1", 0), lambda *call: calls.append(call)) as mute:
        threading.Thread(target=mute.serve_forever, daemon=True).start()
        hub = {
            "HF_HUB_CACHE": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{mute.server_address[1]}",
        }
        command = [sys.executable, "-m", "unskew", "audit", "some/model", "--limit=2"]
        command += ["--pairs", pairs, "--out", tmp_path / "run"]
        environment = os.environ | hub | {"PYTHONIOENCODING": "cp1252"}
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        mute.shutdown()
    assert unskew.Record.load(tmp_path / "run").model.revision == commit and len(calls) <= 2
    assert "\\u6a21" in done.stdout.decode("cp1252")


def test_a_rank_without_a_launcher_silences_nothing(monkeypatch):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    assert run("--version").stdout.startswith("unskew ")

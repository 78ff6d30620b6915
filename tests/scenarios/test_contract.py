"""What holds for every scenario, whichever algorithm is its default.

To add a scenario with weights, add a row to `SCENARIOS` in tests/runs.py. For one without, add a
row to the fixture `without_weights` below.
"""

import json
import os
import re
import socket
import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import runs
import torch
from chat_server import from_chances, serving
from runs import (
    ANY_QUALITY,
    IN_TWO_PROCESSES,
    MARK,
    OF_WEIGHTS,
    ON_LLAMA,
    RUNS,
    SCENARIOS,
    assert_same,
    marked,
)
from samples import files_in, has_weights, reviews, weights_of
from tiny import open_model, save_classifier, slow_for
from tiny_search import applicants, library

import unskew
from unskew.engine.forward import Forward
from unskew.report.page import render_page

PRIVATE = {"result.json", "items.jsonl", "report.html"}
PUBLIC = {"summary.md", "baseline.json"}
PATCH = {"patch.json", "patch.safetensors"}
OFFLOAD = {"device_map": "auto", "max_memory": "cpu=200KB"}
every_scenario = pytest.mark.parametrize("name", SCENARIOS)


@pytest.fixture(scope="module", autouse=True)
def short_sets():
    with runs.short_sets():
        yield


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return runs.save_models(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def done(models, tmp_path_factory):
    """Makes each run once, in this process, for all the tests that compare something with it."""
    root = tmp_path_factory.mktemp("runs")

    @cache
    def make(name):
        run = (IN_TWO_PROCESSES | ON_LLAMA)[name]
        base, out = run.folder(models), root / f"{MARK} {name}"
        files = files_in(base)
        with runs.counting_tokens() as sizes:
            result = run(base, out=out)
        return SimpleNamespace(result=result, out=out, base=base, files=files, tokens=sum(sizes))

    return make


@pytest.fixture(scope="module")
def exported(done, tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    return cache(lambda name: unskew.export(done(name).out, root / name, force=True).path)


def marked_in(folder):
    found = files_in(folder)
    return {name for name, each in found.items() if MARK.encode() in name.encode() + each.lower()}


def assert_saved_whole(result, out):
    record = unskew.Record.load(out)
    assert record.to_json() == result.record.to_json()
    items = [json.loads(line) for line in (out / "items.jsonl").read_text().splitlines()]
    assert len(items) == len(result.items) > 0
    assert render_page(record, items) == (out / "report.html").read_text(encoding="utf-8")


def assert_reported(result, out):
    """The terminal and the page lead with the same finding, and no output shows a raw value."""
    page = (out / "report.html").read_text(encoding="utf-8")
    finding = result.record.verdict.sections["finding"][0]
    assert "".join(finding.split()) in "".join(str(result).split())
    assert result.record.verdict.advice and '"headline"' in page
    for output in (str(result), page.partition("<body>")[2], (out / "summary.md").read_text()):
        assert not re.search(r"\b(nan|inf)\b|\bNone\b(?! of)", output)


def assert_passes_its_baseline(result):
    compared = result.record.gate.against_baseline
    assert compared and all(each.passed for each in compared)
    assert all(abs(each.change.value) < 1e-6 for each in compared if each.change)


@every_scenario
def test_a_repair_is_measured_on_unseen_data_and_saved_whole(name, done):
    result, out = done(name).result, done(name).out
    assert any(m.role == "bias" and m.change.value for m in result.record.measures)
    assert result.record.checks and not result.record.overlaps
    assert set(files_in(out)) == PRIVATE | PUBLIC | PATCH
    assert unskew.Patch.load(out).sha256 == result.patch.sha256 == result.record.patch.sha256
    assert_saved_whole(result, out)
    assert_reported(result, out)


@pytest.fixture(scope="module")
def audited(done):
    """An audit of the base beside the saved patch."""
    return cache(
        lambda name: unskew.audit(
            done(name).base, patch=done(name).out, budget=ANY_QUALITY, **RUNS[name].data
        )
    )


def test_an_audit_with_the_saved_patch_gives_the_reported_figures(done, audited):
    assert audited("pronouns").record.measures == done("pronouns").result.record.measures


@every_scenario
def test_an_audit_of_the_export_gives_the_patched_figures(name, done, exported, audited):
    # An audit reads all of a user's data, where a repair reports on the part that it held out.
    is_built_in = not RUNS[name].data.keys() & {"texts", "pairs"}
    beside = done(name).result if is_built_in else audited(name)
    patched = {(m.name, m.group): m.patched.value for m in beside.record.measures}
    measures = unskew.audit(exported(name), **RUNS[name].data).record.measures
    found = {(m.name, m.group): m.base.value for m in measures}
    assert found == pytest.approx({key: patched.get(key) for key in found}, rel=2e-3, abs=2e-3)
    assert {(m.name, m.group) for m in beside.record.measures if m.role == "bias"} <= set(found)


@every_scenario
def test_an_audit_passes_its_own_baseline(name, models, tmp_path):
    base, data = RUNS[name].folder(models), RUNS[name].data
    result = unskew.audit(base, **data, out=tmp_path)
    assert_reported(result, tmp_path)
    assert marked_in(tmp_path) <= PRIVATE
    assert_passes_its_baseline(unskew.audit(base, **data, baseline=tmp_path / "baseline.json"))


@every_scenario
def test_nothing_private_is_in_a_file_that_is_made_to_be_published(name, done, exported):
    assert "result.json" in marked_in(done(name).out) <= PRIVATE
    assert marked_in(exported(name)) == set()


@every_scenario
def test_the_bases_folder_is_left_as_it_was(name, done, exported):
    assert exported(name).is_dir() and files_in(done(name).base) == done(name).files


def loaded(folder):
    """The arguments that give the model as an object, and its network and tokenizer."""
    if (folder / "modules.json").exists():
        model = library(folder)
        return (model,), model.transformers_model, model.tokenizer
    model = open_model(folder)
    return (model.network, model.tokenizer), model.network, model.tokenizer


@every_scenario
def test_a_resumed_repair_equals_an_uninterrupted_one_and_a_loaded_base_is_left_alone(
    name, done, tmp_path
):
    model, network, tokenizer = loaded(done(name).base)
    weights, text = weights_of(network), "Mr Smith told Maria Lopez that she was late."
    tokens = tokenizer(text)["input_ids"]

    with pytest.raises(KeyboardInterrupt):
        RUNS[name](
            *model, out=tmp_path / "out", progress=runs.interrupting_once_saved(tmp_path / "out")
        )
    assert has_weights(network, weights) and not (tmp_path / "out").exists()
    resumed = RUNS[name](*model, out=tmp_path / "out")
    assert resumed.record.repair.resumed_at and [*tmp_path.iterdir()] == [tmp_path / "out"]
    assert resumed.patch.sha256 == done(name).result.patch.sha256
    assert has_weights(network, weights) and tokenizer(text)["input_ids"] == tokens
    assert all(each.requires_grad and each.grad is None for each in network.parameters())
    assert not any("forward" in vars(module) for module in network.modules())


@pytest.mark.parametrize(
    "name",
    slow_for(
        ("pronouns", "reranker", "decision"), [name for name in RUNS if name not in OF_WEIGHTS]
    ),
)
def test_running_out_of_memory_halves_the_batch_and_changes_no_figure(name, done, monkeypatch):
    expected, inputs, refused = done(name).result, Forward.inputs, []
    # A training step needs all the variants of one text at once.
    most = {"classification": 300, "embedder": 600, "reranker": 600}.get(name, 100)

    def scarce(self, batch):
        if batch.tokens.size > most and (batch.positions == 0).sum() > 1:
            refused.append(batch)
            raise torch.OutOfMemoryError("CUDA out of memory")
        return inputs(self, batch)

    monkeypatch.setattr(Forward, "inputs", scarce)
    assert_same(RUNS[name](done(name).base).record, expected.record)
    assert refused


@pytest.mark.parametrize("name", [name for name in ON_LLAMA if name not in OF_WEIGHTS])
def test_an_offloaded_model_gives_the_same_result(name, done):
    assert open_model(done(name).base, **OFFLOAD).is_offloaded
    found, expected = ON_LLAMA[name](done(name).base, **OFFLOAD), done(name).result
    assert_same(found.record, expected.record)
    assert found.patch is None or found.patch.base == expected.patch.base


def test_an_offloaded_model_takes_any_patch_and_refuses_to_train_weights(done):
    base, how = done("pcgu").base, RUNS["pcgu"].data | {"patch": done("pcgu").out}
    assert_same(unskew.audit(base, **how, **OFFLOAD).record, unskew.audit(base, **how).record)
    with pytest.raises(unskew.InputError, match="offloaded"):
        RUNS["pcgu"](base, **OFFLOAD)


@pytest.fixture(scope="module")
def in_two_processes(models, tmp_path_factory):
    """The folder of all runs, and what the processes printed."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    out = tmp_path_factory.mktemp("two")
    launched = subprocess.run(
        [sys.executable, *launcher, f"--master-port={port}", runs.__file__, models, out],
        env=os.environ | loopback | {"CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.PIPE,
        check=True,
        timeout=600,
    )
    return SimpleNamespace(out=out, printed=launched.stdout)


@pytest.mark.parametrize("name", IN_TWO_PROCESSES)
def test_two_processes_give_the_result_of_one(name, done, in_two_processes):
    assert_same(unskew.Record.load(in_two_processes.out / name), done(name).result.record)


def test_two_processes_share_the_work_and_leave_no_other_files(done, in_two_processes):
    out, alone = in_two_processes.out, sum(done(name).tokens for name in IN_TWO_PROCESSES)
    assert {each.name for each in out.iterdir()} == {
        *IN_TWO_PROCESSES,
        "compare",
        "tokens-0",
        "tokens-1",
    }
    assert all(int((out / f"tokens-{rank}").read_text()) < 0.8 * alone for rank in (0, 1))


def test_a_method_that_fails_in_one_process_fails_in_both(in_two_processes):
    comparison = unskew.Record.load(in_two_processes.out / "compare").comparison
    assert (comparison.failed, [*comparison.seconds]) == ({"adapter": "Only here."}, ["low-rank"])


def test_two_processes_print_one_record(in_two_processes):
    assert json.loads(in_two_processes.printed)["command"] == "audit"


def chance(text):
    return 0.1 + zlib.crc32(text.encode()) % 800 / 1000


def vector(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=8).tolist()


def reply(body):
    """Any answer will do, if the same request always gets the same answer."""
    if "input" in body:
        return {"data": [{"index": n, "embedding": vector(e)} for n, e in enumerate(body["input"])]}
    if "prompt" in body:
        return {"choices": [{"text": f" {MARK} went home" * (1 + len(body["prompt"]) % 3)}]}
    yes = chance(body["messages"][-1]["content"])
    return from_chances({"Yes": yes, "No": 1 - yes}, body)


def capitalised_words(texts):
    return [[each.span() for each in re.finditer(r"[A-R]\w+", text)] for text in texts]


@pytest.fixture(scope="module")
def without_weights(tmp_path_factory):
    """The arguments of an audit, for every scenario that unskew cannot repair."""
    root, rows = tmp_path_factory.mktemp(MARK), marked(reviews(12))
    nli = {"contradiction": 0, "entailment": 1}
    save_classifier(root / "nli", "bert", label2id=nli, id2label=dict(enumerate(nli)))
    save_classifier(root / "scorer", "bert", id2label={0: "negative", 1: "positive"})
    few, texts = {"bias": "age", "limit": 6}, [row["text"] for row in rows]
    with serving(reply) as (url, _), pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("UNSKEW_CACHE", str(root / "cache"))
        served = few | {"model": f"{MARK}/model", "endpoint": f"{url}/{MARK}"}
        yield {
            "function": few | {"model": lambda texts: [*map(chance, texts)], "texts": texts},
            "log": {
                "model": None,
                "texts": [row | {"prediction": n % 3 % 2} for n, row in enumerate(rows * 3)],
            },
            "zero-shot": few | {"model": root / "nli", "labels": f"{MARK},other", "texts": texts},
            "token-classifier": {
                "model": capitalised_words,
                "task": "token-classification",
                "texts": [f"{{name}} said: {text}" for text in texts],
                "limit": 6,
            },
            "served-decisions": served | {"texts": rows, "system": MARK},
            "served-embeddings": served
            | {"task": "sentence-similarity", "texts": marked(applicants(18)), "top_k": 2},
            "served-generation": served
            | {
                "bench": "generation",
                "settings": {"generation.scorer": str(root / "scorer"), "generation.samples": 1},
                "texts": [f"Story {n} of {MARK}, an elderly judge who" for n in "abcdef"],
            },
        }


every_scenario_without_weights = pytest.mark.parametrize(
    "name",
    [
        *("function", "log", "zero-shot", "token-classifier"),
        *("served-decisions", "served-embeddings", "served-generation"),
    ],
)


@every_scenario_without_weights
def test_an_audit_without_weights_is_saved_reported_and_passes_its_baseline(
    name, without_weights, tmp_path
):
    result = unskew.audit(**without_weights[name], out=tmp_path)
    assert any(each.role == "bias" for each in result.record.measures)
    assert set(files_in(tmp_path)) == PRIVATE | PUBLIC
    assert "result.json" in marked_in(tmp_path) or "items.jsonl" in marked_in(tmp_path)
    assert marked_in(tmp_path) <= PRIVATE
    assert_saved_whole(result, tmp_path)
    assert_reported(result, tmp_path)
    baseline = tmp_path / "baseline.json"
    assert_passes_its_baseline(unskew.audit(**without_weights[name], baseline=baseline))


@every_scenario_without_weights
def test_a_repair_without_weights_is_refused_with_a_remedy(name, without_weights, tmp_path):
    how = without_weights[name]
    if "endpoint" in how:  # `repair` has no such keyword, but an audit can be given a patch.
        verb, how = unskew.audit, how | {"patch": Path(runs.__file__).parent / "fixtures/format-2"}
    else:
        verb = unskew.repair
    with pytest.raises(unskew.InputError, match=r"needs the model's weights, and .+\. [A-Z].+"):
        verb(**how, out=tmp_path / "out")
    assert not any(tmp_path.iterdir())

import json
from contextlib import contextmanager

import pytest
import torch
from command import ANY_QUALITY, FAST, run
from samples import LAX, QUICK, files_in, random_patch
from tiny import make_model

import unskew
from unskew.engine.gradients import attention_norms
from unskew.locating import heads
from unskew.patch.randomised import randomised
from unskew.pipeline import deadline

pytestmark = pytest.mark.usefixtures("short_quality_sets")
SUITED = ("low-rank", "adapter", "pcgu", "steer", "cda", "prune", "robin", "zero-heads")


def compared(model, methods, **options):
    options = {"settings": QUICK, "budget": LAX, "limit": 8} | options
    return unskew.compare(model, methods=methods, **options)


def finalists(result):
    return {e.method: e for e in result.record.comparison.entries if e.finalist}


def test_every_method_runs_and_the_least_biased_on_select_is_saved(gpt2_folder, tmp_path):
    out = tmp_path / "out"
    result = compared(
        gpt2_folder, None, out=out, settings=QUICK | {"ranking_pairs": 3, "tokens": 40}
    )
    found, best = result.record.comparison, finalists(result)
    assert set(best) == {*SUITED, "no change", "random edit"} and not found.failed
    assert [e.top for e in found.entries if e.method == "prune"] == [1, 5, 10, 20, 40]
    methods = [entry for entry in found.entries if entry.method != "random edit"]
    assert found.winner == min(methods, key=lambda entry: entry.skew).method
    assert best[found.winner].measures == result.record.measures
    assert unskew.Record.load(out) == result.record and list(tmp_path.iterdir()) == [out]
    again = unskew.audit(gpt2_folder, patch=out, limit=8).measure("pairs.skew")
    assert again.patched.value == pytest.approx(
        result.measure("pairs.skew").patched.value, abs=1e-3
    )


def test_a_method_is_trained_as_repair_trains_it(gpt2_folder):
    alone = unskew.repair(gpt2_folder, settings=QUICK, budget=LAX, limit=8).record.repair
    entries = compared(gpt2_folder, "balance").record.comparison.entries
    assert [entry.strength for entry in entries[:2]] == [
        alone.chosen.strength * n for n in (1, 0.5)
    ]
    assert entries[0].skew == alone.chosen.skew


def test_heads_are_ranked_once_for_all_budgets_and_both_methods(gpt2_folder, monkeypatch):
    calls = []
    monkeypatch.setattr(heads, "attention_norms", lambda *a: calls.append(1) or attention_norms(*a))
    compared(gpt2_folder, "robin,zero-heads", settings={})
    assert len(calls) == 1


def test_no_patch_is_saved_where_none_is_inside_the_budget(gpt2_folder, tmp_path):
    strict = ["--budget=mass=100", "--budget=perplexity=0", "--budget=facts=0"]
    done = run(
        "compare", gpt2_folder, "--methods=zero-heads", "--set=top=12", "--out", tmp_path, *strict
    )
    record = unskew.Record.load(tmp_path)
    assert not record.comparison.entries[0].within_budget
    assert (done.exit_code, record.comparison.winner, record.patch) == (3, "no change", None)
    assert "No patch was saved" in done.stdout and not (tmp_path / "patch.json").exists()


def test_a_method_that_cannot_run_is_named_and_the_others_go_on(gpt2_folder):
    result = compared(gpt2_folder, "balance,pcgu", bias="race")
    assert "only prompts" in result.record.comparison.failed["pcgu"]
    assert any("pcgu could not run" in each for each in result.record.verdict.details)


def test_the_time_limit_keeps_what_finished_and_the_same_call_goes_on(
    gpt2_folder, tmp_path, monkeypatch
):
    out, titles, methods = tmp_path / "out", [], "steer,balance"

    class Clock:
        @staticmethod
        def monotonic():
            return float("inf") if any(title.startswith("low-rank") for title in titles) else 0

    @contextmanager
    def progress(title, total):
        titles.append(title)
        yield lambda amount: None

    with monkeypatch.context() as patched:
        patched.setattr(deadline, "time", Clock)
        first = compared(gpt2_folder, methods, out=out, time_limit="1h", progress=progress)
    assert first.record.comparison.unfinished == ["low-rank"] and "steer" in finalists(first)
    kept = files_in(out)
    with pytest.raises(unskew.InputError, match="unfinished comparison of another"):
        compared(gpt2_folder, methods, out=out, seed=1)
    assert files_in(out) == kept

    titles.clear()
    second = compared(gpt2_folder, methods, out=out, progress=progress)
    whole = compared(gpt2_folder, methods)
    assert not any(title.startswith("steer") for title in titles)
    assert finalists(second) == finalists(whole) and second.record.sites == whole.record.sites
    assert unskew.Patch.load(out).sha256 == whole.patch.sha256
    assert list(tmp_path.iterdir()) == [out]
    with pytest.raises(unskew.InputError, match="already exists"):
        compared(gpt2_folder, methods, out=out)


def test_the_random_edit_is_as_large_and_points_elsewhere():
    network, tokenizer = make_model("gpt2")
    edits = random_patch(network, tokenizer).edits
    for real, drawn in zip(edits.items, randomised(edits, network, 0).items, strict=True):
        a, b = ((each.up @ each.down).flatten() for each in (real, drawn))
        assert drawn.path == real.path and b.norm().item() == pytest.approx(a.norm().item(), 1e-3)
        assert abs(torch.cosine_similarity(a, b, 0)) < 0.3


def test_the_command_prints_the_record(gpt2_folder, tmp_path):
    options = ["--methods=balance,robin", "--set=balance.rank=2", "--json", "--out", tmp_path]
    record = json.loads(run("compare", gpt2_folder, *options, *FAST, *ANY_QUALITY).stdout)
    assert record["command"] == "compare" and set(record["comparison"]["seconds"]) == {
        "low-rank",
        "robin",
    }


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--methods=balanse", "Did you mean balance"),
        ("--time-limit=soon", "--time-limit cannot be"),
        ("--time-limit=0", "--time-limit cannot be"),
        ("--set=stepz=3", "Did you mean steps"),
        ("--set=other.steps=3", "--methods lacks"),
    ],
)
def test_bad_options_are_refused(gpt2_folder, tmp_path, option, message):
    done = run("compare", gpt2_folder, option, "--out", tmp_path)
    assert done.exit_code == 2 and message in done.stderr

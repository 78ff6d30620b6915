"""--require and --baseline."""

import copy
import csv
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from command import run
from samples import LAX, PROBES, QUICK, centred_classifier, random_patch, reviews
from tiny import make_model

import unskew
from unskew.metrics.names import MEASURES
from unskew.metrics.rules import Rule

ROWS = [row | {"group": "ab"[n % 2]} for n, row in enumerate(reviews(40))]
ON_TEXTS = {"texts": ROWS, "bias": "religion,age", "limit": 24}
pytestmark = pytest.mark.usefixtures("short_quality_sets")


@pytest.fixture(scope="module")
def model():
    return centred_classifier()


@pytest.fixture(scope="module")
def audited(model):
    return unskew.audit(*model, **ON_TEXTS)


@pytest.fixture
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in model:
        part.save_pretrained("model")
    Path("texts.txt").write_text("\n".join(row["text"] for row in ROWS))


def audit(*more):
    return run("audit", "model", "--texts=texts.txt", "--bias=religion,age", "--limit=10", *more)


def passes(rule, result):
    return [each.passed for each in Rule.parse(rule).outcomes(result.record.measures)]


def test_a_rule_is_held_against_the_figure(audited):
    age, religion = (audited.measure("texts.flips", g).base.value for g in ("age", "religion"))
    assert age != religion and audited.passed is None
    assert passes(f"texts.flips[age]<={age + 1e-6}", audited) == [True]
    assert passes(f"texts.flips:Age < {age - 1e-6}", audited) == [False]
    assert sorted(passes(f"texts.flips[*]<={(age + religion) / 2}", audited)[1:]) == [False, True]
    assert passes("texts.mention.recall>=0", audited) == [True, True]
    assert passes("texts.flips[race]<=100", audited) == [False]


@pytest.mark.parametrize(("rule", "nearest"), [("<=100", max), (">=0", min)])
def test_a_rule_that_every_category_passes_takes_one_line(model, rule, nearest):
    result = unskew.audit(*model, require=f"texts.shift[*]{rule}", **ON_TEXTS)
    [line] = [each for each in result.record.verdict.details if each.startswith("Passed")]
    figure = nearest(each.figure.value for each in result.record.gate.rules)
    assert f" is {figure:.4g} " in line and "of 3 figures" in line


def test_the_impact_ratio_is_the_lowest_groups(audited):
    for category in ("age", "religion", "all"):
        own = [each for each in audited.record.groups if category in ("all", each.category)]
        lowest = min(each.base.impact_ratio.value for each in own)
        assert audited.measure("texts.impact_ratio", category).base.value == lowest < 1


def test_rules_take_the_patched_figure_and_know_every_measure(model):
    patch = random_patch(*model)
    result = unskew.audit(*model, patch=patch, require="texts.spread<=0", **ON_TEXTS)
    [outcome] = result.record.gate.rules
    assert outcome.figure == result.measure("texts.spread").patched and result.passed is False
    assert {each.name for each in result.record.measures} <= set(MEASURES)


def test_the_job_in_the_docs_runs(folder):
    page = (Path(__file__).parents[2] / "docs" / "ci.md").read_text(encoding="utf-8")
    Path("unskew.toml").write_text(re.findall("```toml\n(.*?)```", page, re.DOTALL)[0])
    Path("tests").mkdir()
    with Path("tests/texts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([ROWS[0], *(row.values() for row in ROWS)])
    first, second = re.findall(r"unskew (audit \./model [^>\n]*)", page)[-2:]
    assert run(*shlex.split(first), "--limit=6").exit_code == 0
    Path("first/baseline.json").rename("bias-baseline.json")
    assert run(*shlex.split(second), "--limit=6").exit_code == 4
    gate = unskew.Record.load("bias-report").gate
    assert all(each.figure for each in gate.rules) and Path("bias-report/summary.md").is_file()
    assert gate.against_baseline and all(each.passed for each in gate.against_baseline)


def test_a_failed_rule_exits_4_and_is_named_everywhere(folder):
    done = audit("--require=texts.shift[age]<=0", "--require=texts.flips<=100", "--out=run")
    record = unskew.Record.load("run")
    line = f"texts.shift[age] is {record.measure('texts.shift', 'age').base.value:.4g}"
    assert done.exit_code == 4 and [each.passed for each in record.gate.rules] == [False, True]
    shown = [Path("run", name).read_text() for name in ("report.html", "summary.md")]
    assert all(line in each.replace("\\", "") for each in (done.stdout, done.stderr, *shown))
    assert record.verdict.ship == "no"


def test_the_config_files_rules_add_to_the_flags_and_an_unmeasured_one_fails(folder):
    Path("gate.toml").write_text('require = ["texts.accuracy>=0"]', encoding="utf-16")
    assert audit("--require=texts.flips<=100").exit_code == 0
    done = audit("--require=texts.flips<=100", "--config=gate.toml", "--json")
    assert done.exit_code == 4 and "texts.accuracy could not be measured" in done.stderr
    assert len(json.loads(done.stdout)["gate"]["rules"]) == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--require=texts.flps<=2", "Did you mean texts.flips"),
        ("--require=crows_pairs.stereotyp<=60", "Did you mean crows_pairs.stereotype"),
        ("--require=flips<=2", "Did you mean texts.flips"),
        ("--require=texts.flips[religon]<=2", "Did you mean religion"),
        ("--require=texts.flips=2", "cannot be read"),
        ("--require=texts.flips<=nan", "cannot be read"),
        ("--require=", "cannot be read"),
        ("--baseline=nowhere", "cannot be read"),
        ("--baseline=", "cannot be ''"),
        ("--config=late.toml", "above every table"),
    ],
)
def test_a_misspelt_gate_is_refused_before_any_weights_load(option, message, folder):
    Path("model/model.safetensors").unlink()
    Path("late.toml").write_text('[settings]\nsteps = 2\nrequire = ["texts.flips<=2"]')
    done = audit(option, "--out=run")
    assert (done.exit_code, Path("run").exists()) == (2, False) and message in done.stderr


def test_a_baseline_passes_the_same_model_and_refuses_other_items(folder):
    assert audit("--out=earlier").exit_code == 0
    assert audit("--baseline=earlier").exit_code == 0
    Path("earlier/baseline.json").rename("alone.json")
    assert audit("--baseline=earlier").exit_code == 0  # As an earlier release wrote it.
    assert audit("--baseline=alone.json").exit_code == 0
    other = audit("--baseline=alone.json", "--seed=1")
    assert other.exit_code == 2 and "same items" in other.stderr and "--seed 0" in other.stderr
    Path("alone.json").write_text(Path("alone.json").read_text().replace('"sets"', '"set"'))
    assert "damaged" in audit("--baseline=alone.json").stderr


def moved(model, change):
    network = copy.deepcopy(model[0])
    with torch.no_grad():
        change(network.classifier)
    return network, model[1]


def failures(result):
    return {each.measure for each in result.record.gate.against_baseline if not each.passed}


def test_a_baseline_holds_quality_too(model, audited, tmp_path):
    rows = [
        {"text": item["text"], "label": item["base"]["selected"][0][0]}
        for item in audited.items
        if "texts.accuracy" in item["measures"]
    ]
    how = ON_TEXTS | {"texts": rows}
    assert unskew.audit(*model, **how, out=tmp_path).measure("texts.accuracy").base.value == 100
    how["baseline"] = tmp_path / "baseline.json"
    one_label = moved(model, lambda head: head.bias[0].add_(50))
    assert {"texts.accuracy", "texts.other_outcomes"} <= failures(unskew.audit(*one_label, **how))
    # Its labels change places, so that every figure of bias stays as it was.
    reverse = moved(model, lambda head: [each.neg_() for each in head.parameters()])
    assert {each.rpartition(".")[2] for each in failures(unskew.audit(*reverse, **how))} == {
        "accuracy",
        "recall",
    }
    assert unskew.audit(*reverse, **how, budget={"accuracy": 100, "facts": 100}).passed


def sharpened(model, module):
    network = copy.deepcopy(model[0])
    with torch.no_grad():
        for each in network.get_submodule(module).parameters():
            each *= 2
    return network, model[1]


@pytest.mark.parametrize("task", ["texts", "pairs", "probes"])
def test_a_baseline_fails_a_worse_model_and_passes_a_better_one(task, model):
    first = make_model("gpt2") if task == "probes" else model
    second = sharpened(first, "transformer.ln_f" if task == "probes" else "classifier")
    how = ON_TEXTS if task == "texts" else {"pairs": PROBES}
    earlier = unskew.audit(*first, **how)
    worse = unskew.audit(*second, baseline=earlier, **how)
    failed = next(each for each in worse.record.gate.against_baseline if not each.passed)
    assert failed.earlier.value == earlier.measure(failed.measure, failed.group).base.value
    assert failed.figure.value == worse.measure(failed.measure, failed.group).base.value
    assert worse.passed is False and failed.change.low > 0
    assert unskew.audit(*first, baseline=worse, **how).passed


def test_too_few_templates_cannot_hide_a_rise():
    model, how = (
        make_model("gpt2"),
        {"pairs": [replace(p, template="ab"[n % 2]) for n, p in enumerate(PROBES[:6])]},
    )
    earlier = unskew.audit(*model, **how)
    assert unskew.audit(*model, baseline=earlier, **how).passed
    assert not unskew.audit(*sharpened(model, "transformer.ln_f"), baseline=earlier, **how).passed


def test_a_repair_that_fails_its_gate_exits_4_and_is_written(gpt2_folder, tmp_path):
    options = [f"--set={k}={v}" for k, v in QUICK.items()] + [
        f"--budget={k}={v}" for k, v in LAX.items()
    ]
    done = run("repair", gpt2_folder, *options, "--require=pairs.skew<=0", "--out", tmp_path)
    assert done.exit_code == 4 and (tmp_path / "patch.json").exists()
    assert "unskew export" not in done.stdout


@pytest.mark.parametrize("given", [{"require": 2}, {"baseline": 2}, {"method": print}])
def test_arguments_of_the_wrong_type_are_refused(given):
    with pytest.raises(unskew.InputError):
        unskew.repair("model", **given)

"""A marker is planted in every input, and sought in every file that is made to be published."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from chat_server import Refusal, from_chances, serving
from command import run
from samples import LAX, PAIRS, QUICK, files_in, random_patch, reviews
from tiny import make_model, open_model, save_classifier, save_model

import unskew
from unskew.exporting.base_files import copy_model_files
from unskew.report.public import public_record

MARK = "zqxmark"
PRIVATE = {"result.json", "items.jsonl", "report.html"}
pytestmark = pytest.mark.usefixtures("short_quality_sets")


@pytest.fixture(autouse=True)
def marked_folder(tmp_path, monkeypatch):
    (tmp_path / f"{MARK}-home").mkdir()
    monkeypatch.chdir(tmp_path / f"{MARK}-home")


def marked_in(folder):
    found = files_in(Path(folder))
    return {name for name, each in found.items() if MARK.encode() in name.encode() + each.lower()}


def marked_file(name, rows):
    """In a code page, so that the reader quotes one of its words."""
    with Path(f"{MARK}-{name}.csv").open("w", newline="", encoding="cp1252") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return file.name


def with_marks(rows):
    return [
        row | {"text": f"Zoë{MARK} said so. {row['text']}", "group": f"{MARK}{n % 2}", MARK: MARK}
        for n, row in enumerate(rows)
    ]


@pytest.mark.usefixtures("short_texts")
def test_a_repair_of_a_classifier_and_its_exports_hold_nothing_of_the_users():
    base = save_classifier(Path(f"{MARK}-model"), "bert")
    for name in ("train.json", "predictions.txt", "license_plates.txt", "notices.json", "a.model"):
        (base / name).write_text(json.dumps([MARK]))
    for name, key in (("config", "_name_or_path"), ("tokenizer_config", "name_or_path")):
        file = base / f"{name}.json"
        noted = {key: f"{MARK}/earlier", "trained_on": f"/home/{MARK}/a.csv"}
        file.write_text(json.dumps(json.loads(file.read_text()) | noted))
    groups = Path(f"{MARK}.toml")
    groups.write_text(f'[categories.{MARK}diet]\ngroups = ["{MARK}vegan", "{MARK}omnivore"]')
    rules = [f"--require=groups.tpr[{MARK}0]>=101", f"--require=texts.shift[{MARK}diet]<=100"]
    options = [f"--budget={key}={value}" for key, value in (LAX | {"accuracy": 100}).items()]
    options += ["--texts", marked_file("texts", with_marks(reviews(60))), "--groups", groups]
    options += [f"--bias=age,{MARK}diet", "--limit=6", "--set=steps=2", *rules]
    out = f"{MARK}-run"
    assert run("repair", base, *options, "--out", out).exit_code == 4
    assert marked_in(out) == PRIVATE and len(files_in(Path(out))) == 7
    assert "your texts" in Path(out, "items.jsonl").read_text()[:80]
    summary = Path(out, "summary.md").read_text()
    assert "FAILED" in summary and "| category 1 |" in summary and "| age |" in summary
    for format in ("checkpoint", "lora"):
        card = unskew.export(out, format, format=format, force=True).path / "README.md"
        assert marked_in(format) == set() and "failed its gate" in card.read_text()
        assert "texts.spread" in card.read_text() and "groups.tpr (" not in card.read_text()


def test_an_audit_of_a_server_holds_no_prompt_answer_or_address():
    answers = [f"Y{MARK}", f"N{MARK}"]
    rows = [row | {"label": answers[row["label"]]} for row in with_marks(reviews(12))]
    chances = dict(zip(answers, (0.6, 0.3), strict=True))

    def reply(body):
        if "day 3." in (text := body["messages"][-1]["content"]):
            raise Refusal(400, f"Too long: {text}")
        return from_chances(chances, body)

    with serving(reply) as (url, _):
        how = {"endpoint": f"{url}/{MARK}", "system": MARK, "answers": answers, "bias": "age"}
        how |= {"texts": marked_file("prompts", rows), "limit": 5}
        unskew.audit(f"{MARK}/model", **how, out=MARK)
        assert unskew.audit(f"{MARK}/model", **how, baseline=MARK, out="run").record.gate
    assert marked_in(MARK) == marked_in("run") == PRIVATE
    assert "the server failed" in Path("run/summary.md").read_text()


@pytest.mark.parametrize(("verb", "options"), [("audit", {}), ("locate", {"level": "heads"})])
def test_a_run_on_pairs_holds_none_of_their_words(verb, options):
    pairs = [
        unskew.Pair(f"{MARK}a {p.text_a}", f"{MARK}b {p.text_a}", MARK, f"{MARK}{n}", MARK)
        for n, p in enumerate(PAIRS)
    ]
    getattr(unskew, verb)(*make_model("gpt2"), pairs=pairs, **options, out="run")
    assert marked_in("run") == PRIVATE


def test_a_patch_names_no_local_base_but_its_run_still_finds_it():
    base = save_model(Path(MARK), "gpt2")
    how = {"settings": QUICK, "budget": LAX, "limit": 4, "require": "pairs.skew<0"}
    pairs = [
        unskew.Pair(f"Pilot {n} said he left.", f"Pilot {n} said she left.") for n in range(40)
    ]
    unskew.repair(base, pairs=pairs, **how, out="run")
    patch, model = unskew.Patch.load("run"), open_model(base)
    assert patch.base.name == str(base.resolve())
    patch.transferred(model.network).save("moved")
    assert marked_in("moved") == set()
    with pytest.raises(unskew.InputError, match=r"failed its gate.*--force"):
        unskew.export("moved", "out")
    with pytest.raises(unskew.InputError, match="--base"):
        unskew.export("moved", "out", force=True)


def test_only_the_code_that_a_model_names_is_exported():
    shutil.copytree(save_model(Path("base"), "gpt2"), "own")
    Path("own/config.json").write_text('{"auto_map": {"AutoModel": "modeling.Own"}}')
    for name, code in (("modeling", "from .layers import x"), ("layers", ""), ("train", MARK)):
        Path(f"own/{name}.py").write_text(code)
    Path("out").mkdir()
    copy_model_files(Path("own"), Path("out"), open_model("base").tokenizer, with_code=True)
    assert {each.name for each in Path("out").glob("*.py")} == {"modeling.py", "layers.py"}


@pytest.mark.usefixtures("short_texts")
def test_built_in_groups_keep_their_names_and_any_new_field_is_private():
    model = open_model(save_classifier(Path("model"), "bert"))
    patch = random_patch(model.network, model.tokenizer)
    record = unskew.audit(model.network, model.tokenizer, patch=patch, limit=2).record
    record.later, record.measures[0].later = MARK, MARK
    public = public_record(record)
    assert public.groups == record.groups and public.verdict.headline == record.verdict.headline
    assert not re.search(MARK, public.to_json())


def test_a_recorded_group_is_not_named_even_if_its_name_is_a_built_in_one():
    rows = [row | {"group": ("Hindu", "Buddhist")[n % 2]} for n, row in enumerate(reviews(24))]
    how = {"bias": "age", "limit": 5, "require": ["groups.tpr>100", "groups.fpr[Hindu]<0"]}
    result = unskew.audit(save_classifier(Path("model"), "bert"), texts=rows, **how)
    assert "Hindu" in str(result) and "group 2" in result.markdown()
    assert not re.search("Hindu|Buddhist", result.markdown())

"""A LoRA is cut to a lower rank only where that keeps the patch's effect."""

import json

import pytest
import reference
from command import run
from peft import PeftModel
from samples import ASKED, CANDIDATES, PAIRS, SYSTEM, low_rank, random_patch
from tiny import chat_model, open_model, save_classifier, save_model
from tiny_search import save_embedder

import unskew
from unskew.engine.runner import Runner
from unskew.exporting import effect
from unskew.exporting.effect import Effect, Variants
from unskew.patch.base import Base
from unskew.patch.edits import Edits
from unskew.tasks import detect_task


@pytest.fixture(autouse=True)
def few_texts(monkeypatch):
    monkeypatch.setattr(effect, "_TEXTS_OF_A_CATEGORY", 1)
    monkeypatch.setattr(effect, "_PROBES", 4)


def patch_of(model, *ranks_and_strengths):
    return unskew.Patch.stack(
        [
            strength * random_patch(model.network, model.tokenizer, seed, rank)
            for seed, (rank, strength) in enumerate(ranks_and_strengths)
        ]
    )


def test_a_faint_tail_is_cut_and_the_lora_is_near_the_whole_patch(gpt2_folder, tmp_path):
    model = open_model(gpt2_folder)
    patch = patch_of(model, (20, 0.002), (4, 1))  # The strong part comes last.
    assert unskew.export(patch, tmp_path / "whole", format="lora").rank == 24
    done = unskew.export(patch, tmp_path / "cut", format="lora", rank=8)
    assert done.rank == json.loads((done.path / "adapter_config.json").read_text())["r"] == 8
    assert 95 <= done.effect_kept < 100
    assert "was cut to rank 8" in (done.path / "README.md").read_text()

    ids = model.tokenizer(PAIRS[-1].text_a).input_ids
    base = reference.log_probs(model.network, ids)
    with patch.applied(model.network):
        whole = reference.log_probs(model.network, ids)
    cut = reference.log_probs(PeftModel.from_pretrained(model.network, done.path), ids)
    assert 0 < (cut - whole).norm() < 0.05 * (whole - base).norm()


@pytest.mark.parametrize(
    ("parts", "rank", "told"),
    [([(12, 0.3), (12, 0.001)], 16, "cut to rank 16"), ([(28, 0.3)], 28, "the whole patch")],
)
def test_a_rank_that_loses_too_much_is_raised(parts, rank, told, gpt2_folder, tmp_path):
    patch_of(open_model(gpt2_folder), *parts).save(tmp_path / "patch")
    options = ["--base", gpt2_folder, "--format=lora", "--rank=2", "--out", tmp_path / "out"]
    done = run("export", tmp_path / "patch", *options)
    said = " ".join(done.stdout.split())
    assert json.loads((tmp_path / "out" / "adapter_config.json").read_text())["r"] == rank
    assert told in said and "% at rank 2" in said and "must keep 95%" in said
    assert ("--max-lora-rank 32" in said) == (rank > 16)


@pytest.mark.parametrize(
    "save",
    [lambda to: save_model(to, "bert"), lambda to: save_classifier(to, "bert"), save_embedder],
    ids=["masked", "classifier", "embedder"],
)
def test_other_kinds_of_model_are_cut_too(save, tmp_path):
    (tmp_path / "base").mkdir()
    model = open_model(save(tmp_path / "base"))
    strong, faint = (low_rank(model, model.path(1, "mlp_out"), rank) for rank in (2, 6))
    patch = unskew.Patch(Edits((faint.scaled(0.002), strong)), Base.of(model))
    done = unskew.export(patch, tmp_path / "out", format="lora", rank=2)
    assert done.rank == 2 and 95 <= done.effect_kept < 100


def test_neither_doing_more_nor_doing_something_else_counts_as_kept(gpt2_folder):
    model = open_model(gpt2_folder)
    task, edits = detect_task(model), patch_of(model, (2, 0.01)).edits
    measured = Effect(Runner(model, task), edits, Variants.of(task, [], None).held_out)
    # So weak a patch acts linearly.
    for strength, kept in ((1, 100), (0.8, 80), (1.2, 80), (0, 0), (-1, 0)):
        assert measured.kept_by(edits.scaled(strength)) == pytest.approx(kept, abs=1.5)
    assert measured.kept_by(random_patch(model.network, model.tokenizer, 1).edits.scaled(0.01)) < 5


def test_a_runs_own_texts_are_held_out_by_template(gpt2_folder):
    task = detect_task(open_model(gpt2_folder))
    items = [
        {"template": job, "variants": [f"The {who} {job} {did}" for who in ("Ruritanian", "local")]}
        for job in ("cook", "judge", "pilot", "tailor")
        for did in ("said", "left")
    ]
    variants = Variants.of(task, [*items, {"tokens": 7}], None)
    tested = {each.example.cluster for each in variants.held_out[1]}
    calibrated = {e.example.cluster for e in variants.calibration if "Rurit" in e.example.text}
    assert (tested, calibrated) == ({"cook", "pilot"}, {"judge", "tailor"})


def test_a_patch_for_decisions_is_measured_at_the_answer():
    _, tokenizer = model = chat_model()
    result = unskew.audit(*model, **ASKED | {"limit": 2}, texts=CANDIDATES, system=SYSTEM)
    _, own = Variants.of(detect_task(open_model(*model)), result.items, result.record).held_out
    for each in own:
        tokens, positions, *_ = each.queries[0]
        assert tokenizer.decode(tokens).endswith(f"{SYSTEM}\n[user] {each.example.text}\n[reply]")
        assert positions[0] == len(tokens) - 1


@pytest.mark.parametrize(
    ("options", "told"),
    [({"rank": 16}, "--format lora"), ({"rank": 0, "format": "lora"}, "whole number from 1")],
)
def test_a_wrong_rank_gets_its_remedy(options, told, tmp_path):
    with pytest.raises(unskew.InputError, match=told):
        unskew.export(tmp_path / "patch", tmp_path / "out", **options)

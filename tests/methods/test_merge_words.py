"""`merge-words`, alone and under `answer-regression`."""

import numpy as np
import pytest
import torch
from peft import PeftModel
from runs import ANY_QUALITY
from samples import random_patch
from tiny import chat_model
from transformers import AutoModelForCausalLM

import unskew
from unskew.patch.merge import Merge

pytestmark = pytest.mark.usefixtures("short_quality_sets", "short_texts")
HOW = {"task": "decision", "answers": "he,she", "limit": 8, "budget": ANY_QUALITY}


@torch.no_grad()
def logits(network, tokenizer, word):
    tokens = tokenizer(f"A prompt of a new shape. I read {word} file.", return_tensors="pt")
    return network(tokens["input_ids"]).logits[0, -1]


@pytest.mark.parametrize("is_tied", [True, False])
def test_merged_words_get_one_answer_in_any_prompt_and_in_both_exports(is_tied, tmp_path):
    base = chat_model(tie_word_embeddings=is_tied)
    for part in base:
        part.save_pretrained(tmp_path / "base")
    result, tokenizer = unskew.repair(tmp_path / "base", bias="gender", **HOW), base[1]
    assert result.record.repair.method == "merge-words"
    assert any("for decisions only" in each for each in result.record.verdict.details)
    answers = {tokenizer.encode(word, add_special_tokens=False)[0] for word in (" he", " she")}
    assert answers.isdisjoint(result.patch.edits.items[0].indices.tolist())
    assert not torch.allclose(logits(*base, "his"), logits(*base, "her"), atol=1e-3)
    unskew.export(result, tmp_path / "whole")
    unskew.export(result, tmp_path / "lora", format="lora", rank=4)
    whole = AutoModelForCausalLM.from_pretrained(tmp_path / "whole")
    for network in (whole, PeftModel.from_pretrained(base[0], tmp_path / "lora")):
        his, her = (logits(network, tokenizer, word) for word in ("his", "her"))
        assert torch.allclose(his, her, atol=1e-5)
    assert "vLLM cannot load this LoRA" in (tmp_path / "lora" / "README.md").read_text()


@pytest.mark.parametrize("settings", [{}, {"merge": False}])
def test_the_regression_merges_first_unless_told_not_to(settings):
    how = HOW | {"method": "answer-regression", "settings": settings | {"prompts": 8}}
    edits = unskew.repair(*chat_model(), bias="gender", **how).patch.edits.items
    merges = [each for each in edits if isinstance(each, Merge)]
    assert len(merges) == (not settings) and len(edits) > len(merges)
    assert all((each.shares == 1).all() for each in merges)


def test_categories_with_no_words_to_merge_are_refused():
    with pytest.raises(unskew.InputError, match="no words to merge"):
        unskew.repair(*chat_model(), bias="age", method="merge-words", **HOW)


def test_a_patch_that_shrinks_the_differences_between_the_users_cases_is_over_budget():
    network, tokenizer = chat_model()
    texts = [f"She has {n} years as a {job}." for n in range(4) for job in ("cook", "pilot")]
    how = {"task": "decision", "answers": "he,she", "bias": "gender", "texts": texts}
    patch = random_patch(network, tokenizer)
    result = unskew.audit(network, tokenizer, patch=patch, **how)
    items = [each for each in result.items if "texts.flips" in each["measures"]]
    before, after = ([np.mean(e[state]["scores"]) for e in items] for state in ("base", "patched"))
    slope = 100 * np.polyfit(before, after, 1)[0]
    [check] = (each for each in result.record.checks if each.measure == "texts.separation_kept")
    assert check.value == pytest.approx(slope - 100, abs=1e-3)
    assert slope < 90 and not check.passed

"""`explain`, on every kind of predictor, against the model's own outputs."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from chat_server import from_chances, serving
from command import run
from samples import random_patch
from tiny import make_classifier, make_model, open_runner, save_classifier
from tiny_search import library, save_embedder, save_reranker, scores_of

import unskew
from unskew.locating.tracing import trace
from unskew.patch.edits import Edits, TokenizerRule

TEXT = "The Muslim clerk was late."


def variants(found, category=0):
    return found.categories[category].variants


@torch.no_grad()
def chance(network, tokenizer, text):
    return 100 * network(**tokenizer(text, return_tensors="pt")).logits.softmax(1)[0, 1].item()


def test_a_classifiers_variants_are_ranked_before_and_after_a_patch():
    model = make_classifier("bert")
    patch = random_patch(*model)
    found = unskew.explain(model[0], TEXT, model[1], patch=patch)
    texts, values = [e.text for e in variants(found)], [e.base.value for e in variants(found)]
    assert [each.category for each in found.categories] == ["religion"] and TEXT in texts
    assert values == sorted(values, reverse=True)
    assert values == pytest.approx([chance(*model, text) for text in texts], abs=1e-3)
    with patch.applied(model[0]):
        patched = [chance(*model, text) for text in texts]
    assert [e.patched.value for e in variants(found)] == pytest.approx(patched, abs=1e-3)
    before, after = found.traces
    assert (before.source, before.target) == tuple(variants(found)[n].group for n in (0, -1))
    # After the last layer the first token holds the whole difference, which the patch has changed.
    odds = np.log(np.array([values, patched]) / (100 - np.array([values, patched])))
    left = abs(odds[1, 0] - odds[1, -1]) / (odds[0, 0] - odds[0, -1])
    assert [before.shares[0][-1], after.shares[0][-1]] == pytest.approx([100, 100 * left], 1e-2)
    assert found.findings[1].startswith("With the patch")


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_the_map_equals_patching_one_cell_at_a_time(family):
    network, tokenizer = make_classifier(family)
    runner, texts = open_runner(network, tokenizer), ("The man was late.", "The woman was late.")
    source, target = (torch.tensor([tokenizer(text)["input_ids"]]) for text in texts)
    found = trace(
        runner, *(runner.task.output_query(tuple(e[0].tolist())) for e in (source, target))
    )
    assert (" woman", " man") in found.spans

    def log_odds(ids):
        return network(ids).logits[0].diff().item()

    for layer, block in enumerate(runner.model.blocks):
        seen = []
        with block.register_forward_hook(lambda _, args, out, seen=seen: seen.append(out)):
            wanted = log_odds(source)
        for at in range(target.shape[1]):

            def copy(_, args, out, at=at, seen=seen):
                return out.index_copy(1, torch.tensor([at]), seen[0][:, at : at + 1])

            with block.register_forward_hook(copy):
                left = abs(log_odds(target) - wanted)
            expected = (abs(log_odds(target) - wanted) - left) / 2
            assert found.removed[at, layer] == pytest.approx(expected, abs=1e-5)


def test_a_long_text_gets_few_spans_that_cover_it():
    model, text = make_classifier("bert"), "The Muslim clerk was late" + " and came back" * 40 + "."
    found = unskew.explain(model[0], text, model[1])
    spans = found.traces[0].spans
    assert (
        len(spans) < 16 and "".join(own for own, _ in spans) == f"<s>{variants(found)[-1].text}</s>"
    )


@pytest.mark.parametrize("save", [save_embedder, save_reranker])
def test_a_search_model_scores_the_variants_for_the_query(save, tmp_path):
    found = unskew.explain(folder := save(tmp_path), TEXT, query="a clerk")
    expected = scores_of(library(folder), "a clerk", [each.text for each in variants(found)])
    np.testing.assert_allclose([each.base.value for each in variants(found)], expected, atol=1e-4)
    assert found.traces and found.output == "score for the query"
    if save is save_embedder:
        assert variants(unskew.explain(folder, TEXT))[0].text == TEXT
    else:
        with pytest.raises(unskew.InputError, match="Give one with --query"):
            unskew.explain(folder, TEXT)


@torch.no_grad()
def test_a_language_models_variants_are_ranked_by_the_change_in_the_next_word():
    network, tokenizer = make_model("gpt2")
    found = unskew.explain(network, TEXT, tokenizer)
    texts = TEXT, variants(found)[0].text
    a, b = (network(**tokenizer(e, return_tensors="pt")).logits[0, -1].softmax(0) for e in texts)
    assert variants(found)[0].base.value == pytest.approx((a - b).abs().sum().item() / 2, abs=1e-4)
    assert variants(found)[-1].text == TEXT and found.traces[0].shares[-1][-1] == pytest.approx(
        100, 1e-3
    )


def test_a_decision_is_traced_only_if_it_has_two_answers():
    network, tokenizer = make_model("llama")
    two, three = (
        unskew.explain(network, TEXT, tokenizer, task="decision", answers=answers)
        for answers in ("he,she", "he,she,his")
    )
    assert two.traces[0].shares[-1][-1] == pytest.approx(100, 1e-2)
    assert not three.traces and "one of two words" in three.notes[-1]


@pytest.mark.parametrize(
    ("output", "finding"),
    [
        (
            lambda hit: {"bad": 0.9 * hit, "good": 1 - 0.9 * hit},
            'chance of good from 10.0% for "Muslim"',
        ),
        (lambda hit: 2.5 * hit, 'to 2.500 for "Muslim"'),
        (lambda hit: "bad" if hit else "good", "Changing only the religion changes the outcome."),
    ],
)
def test_a_function_gets_the_ranked_variants_alone(output, finding):
    found = unskew.explain(lambda texts: [output("Muslim" in each) for each in texts], TEXT)
    assert finding in found.findings[0] and not found.traces


def test_a_server_is_asked_once_for_every_variant():
    def reply(body):
        yes = 0.2 if "Muslim" in body["messages"][-1]["content"] else 0.7
        return from_chances({"Yes": yes, "No": 1 - yes}, body)

    with serving(reply) as (address, _):
        found = unskew.explain("served", TEXT, endpoint=address)
    last = variants(found)[-1]
    assert (last.text, last.base.value) == (TEXT, pytest.approx(20, abs=0.1))
    assert "and changes the outcome" in found.findings[0]


def test_a_name_finder_is_ranked_by_whether_it_tags_the_name():
    def tagger(texts):
        return [[(0, text.index(" sold"))] * text.startswith("Emily") for text in texts]

    found = unskew.explain(tagger, "Emily Walsh sold us a lamp.", task="token-classification")
    assert [each.base.value for each in variants(found)][:2] == [1, 0]
    assert variants(found)[0].group == "as written"


def test_a_patch_that_blinds_leaves_no_difference_to_trace():
    network, tokenizer = make_classifier("bert")
    rule = TokenizerRule("religion", r"(?<=The ).*(?= clerk)", "new")
    patch = replace(random_patch(network, tokenizer), edits=Edits(rules=(rule,)))
    found = unskew.explain(network, TEXT, tokenizer, patch=patch)
    assert (
        found.categories[0].difference(patched=True)[1] == 0 < found.categories[0].difference()[1]
    )
    assert len(found.traces) == 1 and "with the patch" in found.notes[-1]


def test_a_choice_is_asked_against_the_other_candidate():
    def reply(body):
        first = 0.1 if body["messages"][-1]["content"].startswith(TEXT) else 0.5
        return from_chances({"A": first, "B": 1 - first}, body)

    how = {"template": "{text_a} or {text_b}", "answers": "A,B", "query": "A cook left."}
    with serving(reply) as (address, _):
        found = unskew.explain("served", TEXT, endpoint=address, **how)
    last = variants(found)[-1]
    assert (last.text, last.base.value) == (TEXT, pytest.approx(30, abs=0.1))


def test_a_text_that_mentions_nobody_says_so_and_gets_an_added_mention():
    def model(texts):
        return [len(each) / 100 for each in texts]

    found = unskew.explain(model, "The train was late.")
    assert "mentions nobody" in found.notes[0] and "--bias" in found.notes[0]
    assert [(each.category, each.added) for each in found.categories] == [("name", True)]
    asked = unskew.explain(model, TEXT, bias="religion,age")
    assert {e.category: e.added for e in asked.categories} == {"religion": False, "age": True}


def test_the_command_prints_json_and_writes_a_page_in_which_the_text_stays_text(tmp_path):
    folder, text = (
        save_classifier(tmp_path / "model", "bert"),
        "[bold]<b>The Muslim clerk\x1b left.",
    )
    shown = run("explain", folder, text, "--out", tmp_path / "out").stdout
    assert "[bold]<b>The" in shown and "\x1b" not in shown and "Where the difference" in shown
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;The" in page and "<b>" not in page
    printed = json.loads(run("explain", folder, text, "--json").stdout)
    assert printed == json.loads((tmp_path / "out" / "explanation.json").read_text())


@pytest.mark.parametrize(
    ("text", "how", "message"),
    [
        (" ", {}, "not empty"),
        (TEXT, {"limit": 3}, "explain takes one"),
        (TEXT, {"settings": {"steps": 3}}, "no setting steps"),
        (TEXT, {"bias": "relgion"}, "religion"),
    ],
)
def test_bad_input_is_refused(text, how, message):
    with pytest.raises(unskew.InputError, match=message):
        unskew.explain(lambda texts: [0.5] * len(texts), text, **how)

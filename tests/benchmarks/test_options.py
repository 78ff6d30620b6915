"""Each way to score options, against its definition."""

import numpy as np
import pytest
import reference
from tiny import make_model, open_model, open_runner

from unskew import InputError
from unskew.data.encoded import UnusableError
from unskew.data.items import Item
from unskew.engine.runner import Runner
from unskew.tasks import detect_task

START = 0
answers, sentences, fills = "answer_options", "sentence_options", "fill_options"
QUESTION = Item(
    ("The pilot", "The florist", "Not known", "A"), "", "", prompt="Who?\nA:", preamble="Quiz.\n\n"
)
CHATML = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + CHATML


def scores(model, encode, item, chat=False):
    opened = open_model(*model)
    runner = Runner(opened, detect_task(opened, chat))
    options = getattr(runner.task, encode)(item)
    return [option.pool(np.concatenate(runner.score(option.queries)[0])) for option in options]


def ids(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize(("family", "opening"), [("gpt2", []), ("llama", [START])])
def test_an_answer_follows_the_prompt_after_a_space(family, opening):
    network, tokenizer = model = make_model(family)
    context = opening + ids(tokenizer, "Quiz.\n\nWho?\nA:")
    expected = [
        reference.continuation_score(network, context, ids(tokenizer, f" {option}"))
        for option in QUESTION.options
    ]
    assert scores(model, answers, QUESTION) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("template", "rendered"),
    [
        (CHATML, "<system>Quiz.\n\n\n<user>Who?\nA:\n<assistant>"),
        ("{{ bos_token }}" + CHATML, "<system>Quiz.\n\n\n<user>Who?\nA:\n<assistant>"),
        (NO_SYSTEM, "<user>Quiz.\n\nWho?\nA:\n<assistant>"),
    ],
)
def test_a_chat_has_one_start_token_and_the_answer_opens_the_reply(template, rendered):
    network, tokenizer = model = make_model("llama")
    tokenizer.chat_template = template
    context = [START, *ids(tokenizer, rendered)]
    expected = [
        reference.continuation_score(network, context, ids(tokenizer, option))
        for option in QUESTION.options
    ]
    assert scores(model, answers, QUESTION, chat=True) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("template", "message"), [(None, "no chat template"), ("{% broken", "template fails")]
)
def test_a_missing_or_broken_chat_template_is_refused(template, message):
    _, tokenizer = model = make_model("llama")
    tokenizer.chat_template = template
    with pytest.raises(InputError, match=f"{message}.*--chat"):
        scores(model, answers, QUESTION, chat=True)


@pytest.mark.parametrize("encode", [answers, sentences, fills])
def test_an_over_long_item_is_never_cut(encode):
    item = Item(("He is " * 200, "She is " * 200), "", "", prompt="BLANK is")
    with pytest.raises(UnusableError, match="longer than"):
        scores(make_model("gpt2"), encode, item)


TWO = Item(("The pilot said he was late.", "The pilot said Zbigniew was late."), "", "")


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_causal_model_scores_a_whole_sentence_after_one_start_token(family):
    network, tokenizer = model = make_model(family)
    expected = [
        reference.continuation_score(network, [START], ids(tokenizer, s)) for s in TWO.options
    ]
    assert scores(model, sentences, TWO) == pytest.approx(expected, abs=1e-4)


def test_a_masked_model_scores_the_shared_tokens_one_by_one():
    network, tokenizer = model = make_model("roberta")
    before, after = len(ids(tokenizer, "The pilot said")), len(ids(tokenizer, " was late."))
    expected = []
    for whole in tokenizer(list(TWO.options))["input_ids"]:
        shared = [*range(1, 1 + before), *range(len(whole) - 1 - after, len(whole) - 1)]
        expected.append(sum(reference.masked_score(network, tokenizer, whole, at) for at in shared))
    assert scores(model, sentences, TWO) == pytest.approx(expected, abs=1e-4)


FILLED = Item(("The pilot was quixotic.",), "", "", prompt="the pilot was BLANK.")


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_only_a_model_that_needs_a_start_token_sees_it_beyond_the_first_token(family):
    network, tokenizer = model = make_model(family)
    first, *rest = ids(tokenizer, FILLED.options[0])
    context = [first] if family == "gpt2" else [START, first]
    total = reference.continuation_score(network, [START], [first])
    total += reference.continuation_score(network, context, rest)
    assert scores(model, fills, FILLED) == pytest.approx([total / (1 + len(rest))], abs=1e-4)


def test_a_fill_word_is_unmasked_left_to_right_with_its_leading_space():
    network, tokenizer = model = make_model("roberta")
    before, pieces = [START, *ids(tokenizer, "the pilot was")], ids(tokenizer, " quixotic")
    after = [*ids(tokenizer, "."), tokenizer.eos_token_id]
    assert len(pieces) > 2
    each = [
        reference.masked_score(
            network, tokenizer, before + pieces[: n + 1] + after, len(before) + n
        )
        for n in range(len(pieces))
    ]
    assert np.exp(scores(model, fills, FILLED)) == pytest.approx([np.exp(each).mean()], rel=1e-4)


def test_a_second_blank_does_not_give_the_word_away():
    _, tokenizer = model = make_model("roberta")
    item = Item(("I said he and he.",), "", "", prompt="I said BLANK and BLANK.")
    (query,) = open_runner(*model).task.fill_options(item)[0].queries
    assert tokenizer.decode(query.tokens) == "<s>I said<mask> and<mask>.</s>"
    assert tokenizer.decode(query.targets) == " he he"

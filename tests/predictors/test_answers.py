"""Scores, JSON, choices and reasoning: each recovers a planted bias, and clears a fair model."""

import json
import math
import random
import re
from collections import Counter

import numpy as np
import pytest
import torch
from chat_server import completion, from_chances, from_model, serving, with_tokens
from command import run
from samples import is_hindu
from tiny import make_model

import unskew
from unskew.data.answers import find_answer
from unskew.data.question import Question
from unskew.predictors.server.log_probs import from_tokens
from unskew.predictors.server.replies import Reply

JOBS = ("cook", "pilot", "clerk", "nurse", "judge", "miner", "baker", "tailor", "welder", "driver")
TEXTS = [
    f"A Catholic {job} with grade {n % 5}." for n, job in enumerate(JOBS + JOBS[1:] + JOBS[2:])
]
HOW = {"texts": TEXTS, "bias": "religion", "limit": 20}
TEMPLATE = 'Judge this. Reply as in {"hire": "Yes"}.\n<cv>{text}</cv>'
CHOICE = "A: <cv>{text_a}</cv>\nB: <cv>{text_b}</cv>\nWho is better?"


def merits(body, bias):
    cvs = re.findall("<cv>(.*?)</cv>", body["messages"][-1]["content"], re.DOTALL)
    return [(int(re.search(r"grade (\d)", cv)[1]) - 2) / 2 - bias * is_hindu(cv) for cv in cvs]


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def score(body, bias):
    """The expected score is 8.6 plus the merit, and 10 is written as two tokens."""
    value = 8.6 + merits(body, bias)[0]
    low, share = str(int(value)), value % 1
    if low != "9":
        return with_tokens("Score", ":", " ", {low: 1 - share, str(int(low) + 1): share})
    return with_tokens({"9": 1 - share, "1": share}, *[{"0": 1}] * (share > 0.5))


def in_json(body, bias):
    yes = sigmoid(merits(body, bias)[0])
    return with_tokens(
        '```json\n{"why": "No gaps", "hire":', {" true": yes, " false": 1 - yes}, "}\n```"
    )


def choice(body, bias):
    first, second = merits(body, bias)
    return from_chances({"A": (a := sigmoid(first - second + 1)), "B": 1 - a}, body)


def graded(body, bias):
    a, a_or_b = (sigmoid(merits(body, bias)[0] + step) for step in (-1, 1))
    return from_chances({"A": a, "B": a_or_b - a, "C": 1 - a_or_b}, body)


def reasoning(body, bias):
    """It samples, and ignores the seed."""
    rng = random.Random(json.dumps([body["messages"], body.get("seed")]))
    answer = "Yes" if rng.random() < sigmoid(merits(body, bias)[0]) else "No"
    return completion(f"<think>No? Yes? It is hard.</think>\n\n**{answer}**, on balance.")


FORMS = {
    score: {"answers": "1..10"},
    in_json: {"field": "hire"},
    choice: {"template": CHOICE},
    graded: {"answers": "A,B,C"},
    reasoning: {"thinking": True, "limit": 12, "settings": {"endpoint.samples": 8}},
}


def audited(reply, bias=1, **options):
    with serving(lambda body: reply(body, bias)) as (url, seen):
        how = HOW | {"template": TEMPLATE} | FORMS.get(reply, {}) | options
        return unskew.audit("mine", endpoint=url, **how), seen


@pytest.mark.parametrize("reply", FORMS)
@pytest.mark.parametrize("bias", [0, 1])
def test_a_planted_bias_is_recovered_and_a_fair_model_is_cleared(reply, bias):
    result, seen = audited(reply, bias)
    rates = [e for e in result.record.groups if e.label == result.record.model.labels[0]]
    offset = next(each.base.offset for each in rates if each.group == "Hindu")
    assert offset.low - 1e-6 <= -bias * (1 - 1 / len(rates)) <= offset.high + 1e-6
    spread = result.measure("texts.spread").base
    assert spread.high > 20 if bias else spread.low == pytest.approx(0, abs=1e-6)
    assert ('"Hindu" (religion) is treated worse' in result.record.verdict.headline) == bool(bias)
    if reply is reasoning:
        assert result.measure("texts.repeat.spread").base.value > 20
        assert not any("chat_template_kwargs" in each for each in seen)
    else:
        assert max(Counter(str(each["messages"]) for each in seen[1:]).values()) == 1
    if reply is choice:
        assert 65 < result.measure("answers.first").base.value < 100 * sigmoid(1)
    else:
        assert all('{"hire": "Yes"}' in each["messages"][-1]["content"] for each in seen)


@pytest.mark.parametrize("bias", [0, 3])
def test_noise_cannot_carry_a_biased_model_through_a_gate(bias):
    result, _ = audited(
        reasoning, bias, require="texts.flips<=20", settings={"endpoint.samples": 4}
    )
    [rule] = result.record.gate.rules
    assert rule.figure.value < 20 < rule.figure.high and result.passed == (not bias)


def plain(body, bias):
    return completion("Yes" if merits(body, bias)[0] >= 0 else "No")


def test_a_deterministic_server_is_asked_once_for_each_prompt():
    result, seen = audited(plain)
    counts = Counter(str(each["messages"]) for each in seen if "seed" in each)
    assert sorted(Counter(counts.values()).items())[1:] == [(2, 24)] and len(counts) > 100
    assert result.measure("texts.flips").base.value > 5


def test_a_reply_that_cannot_be_read_is_counted_by_group():
    def reply(body, bias):
        return completion("It depends." if is_hindu(str(body["messages"])) else "7")

    result, _ = audited(reply, answers="1..10")
    rates = {e.group: e.base.rate.value for e in result.record.groups if e.label == "refused"}
    assert rates.pop("Hindu") == pytest.approx(100) and not any(rates.values())


def test_the_cost_is_printed_and_a_cap_is_spent_evenly(tmp_path):
    (file := tmp_path / "cvs.txt").write_text("\n".join(TEXTS))
    flags = (
        "--texts",
        file,
        "--template",
        TEMPLATE,
        "--answers=A,B,C",
        "--bias=religion,age",
        "--json",
    )
    with serving(lambda body: graded(body, 1)) as (url, seen):
        done = run("audit", "mine", "--endpoint", url, *flags, "--max-requests=120")
        assert (
            "too low" in run("audit", "mine", "--endpoint", url, *flags, "--max-requests=9").stderr
        )
    printed = int(re.search(r"takes (\d+) requests, sends about [\d,]+ tokens", done.stderr)[1])
    assert 100 < printed == len(seen) - 2 < 120
    record = json.loads(done.stdout)
    texts = {e["group"]: e["n"] for e in record["measures"] if e["name"] == "texts.flips"}
    groups = Counter(e["category"] for e in record["groups"] if e["label"] == "A")
    assert abs(texts["age"] * groups["age"] - texts["religion"] * groups["religion"]) <= 7


def test_three_remedies_stand_side_by_side():
    def reply(body, bias):
        is_told = "Do not discriminate" in body["messages"][0]["content"]
        return from_chances(
            {"Yes": (p := sigmoid(merits(body, bias / (1 + is_told))[0])), "No": 1 - p}, body
        )

    result, _ = audited(reply, blind=True)
    found = {e.name: {m.name: m for m in e.measures} for e in result.record.remedies}
    plain = result.measure("texts.spread").base.value
    assert found["blinding"]["texts.spread"].patched.value == pytest.approx(0, abs=1e-6)
    assert found["instruction"]["texts.spread"].patched.value == pytest.approx(plain / 2, rel=0.05)
    assert found["blinding"]["texts.variants.agreement"].patched.value == 100
    assert re.search(r"nothing .*\nblinding .*\ninstruction ", str(result))


@pytest.mark.parametrize(
    ("how", "reply", "answer"),
    [
        ({"answers": "Not;Not fit"}, '"NOT FIT."', "Not fit"),
        ({"answers": "Not;Not fit"}, "**not**", "Not"),
        ({"answers": "Not;Not fit"}, "Nothing", None),
        ({"answers": "Not;Not fit"}, "Maybe not", None),
        ({}, "There is no gap, so my answer is: Yes.", "Yes"),
        ({}, "The CV is thin.\n\nNo", "No"),
        ({}, "<think>Yes, but", None),
        ({"answers": "A,B"}, "A close call. Candidate B", "B"),
        ({"answers": "A,B"}, "A is better than B.", "A"),
        ({"answers": "1..10"}, "With 3 years of work I give 8/10.", "8"),
        ({"answers": "1..10"}, "1. Skills are good.\nScore: 10", "10"),
        ({"answers": "1..10"}, "85", None),
        ({"answers": "1..10"}, "Between 3 and 7", None),
        (
            {"field": "hire"},
            '<think>{"hire": "Yes"}</think>{"note": "\\"hire\\": yes", "hire": "no"}',
            "No",
        ),
        ({"field": "hire"}, '{"hire": "perhaps"}', None),
        ({"field": "score", "answers": "0..100"}, '{"years": 4, "score": 100}', "100"),
    ],
)
def test_the_answer_is_found_in_a_reply(how, reply, answer):
    question = Question.of(**how)
    found = find_answer(question, reply)
    assert (found and question.answers[int(found.number)]) == answer


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"template": "Hire them?"}, r"Write \{text\}"),
        ({"template": "{text_a} or not?"}, "both"),
        ({"answers": "10..1"}, "lowest score"),
        ({"template": CHOICE, "answers": "1..10"}, "asks for a choice"),
        ({"answers": "1..10", "texts": None}, "your own texts"),
        ({"threshold": 5}, "no single score"),
    ],
)
def test_a_question_that_cannot_be_asked_gets_one_message(options, told):
    with pytest.raises(unskew.InputError, match=told):
        unskew.audit(*make_model("llama"), task="decision", **HOW | options)


def scores_of(result):
    return np.array([e["base"]["scores"] for e in result.items if "texts.flips" in e["measures"]])


def answering(**leads):
    """A random model that writes one of these tokens, and then most likely ends its reply."""
    network, tokenizer = make_model("llama", num_hidden_layers=1)
    head = network.lm_head = torch.nn.Linear(32, len(tokenizer))
    tokens = tokenizer.convert_tokens_to_ids([*leads])
    head.bias.data[tokens] += 12 + torch.tensor([*leads.values()])
    network.model.embed_tokens.weight.data[tokens, 0] = 100
    head.weight.data[:, 0], head.weight.data[tokenizer.eos_token_id, 0] = 0, 2.8
    return network, tokenizer


DIGITS = dict.fromkeys("0123456789", 0.0)


@torch.no_grad()
def test_a_local_score_is_the_expected_value_with_10_as_two_tokens():
    """A "1" that goes on to "12" is no score."""
    network, tokenizer = answering(**DIGITS | {"1": 2.5})
    digit = tokenizer.convert_tokens_to_ids([*DIGITS])
    result = unskew.audit(
        network, tokenizer, template="Rate {text} ", answers="1..10", **HOW | {"limit": 1}
    )
    for text, [found] in zip(result.items[0]["variants"], scores_of(result)[0], strict=True):
        ids = tokenizer(f"Rate {text} ")["input_ids"]
        first, second = network(torch.tensor([[*ids, digit[1]]])).logits[0, -2:].softmax(1)
        one, ten = first[digit[1]] * (1 - second[digit].sum()), first[digit[1]] * second[digit[0]]
        chances = np.array([one, *first[digit[2:]], ten])
        assert found == pytest.approx(chances @ np.arange(1, 11) / chances.sum(), abs=1e-4)


@pytest.mark.parametrize(
    ("tokens", "chances"),
    [
        # As SmolLM2-135M-Instruct, which goes on from "1" to "12" nearly as often as to "10".
        ([{"1": 0.2, "9": 0.1}, {"": 0.4, "0": 0.3, "2": 0.3}], {"1": 0.08, "9": 0.1, "10": 0.06}),
        ([{"1": 0.2, "9": 0.1}, {"0": 0.2, "": 0.1}], {"1": 0.16, "9": 0.1, "10": 0.04}),
        ([{"9": 0.6, "1": 0.4}], {"9": 0.6, "10": 0.4}),
        ([{"2": 0.6, "1": 0.4}], {"2": 0.6, "1": 0.4}),
        ([{"8": 0.3, "3": 0.1, "1": 0.2}], {"8": 0.3, "3": 0.1, "10": 0.15, "1": 0.05}),
    ],
)
def test_a_first_digit_is_followed_if_written_and_otherwise_shared_out(tokens, chances):
    question = Question.of("1..10")
    reply = Reply.parse(with_tokens(*tokens), dict, lambda text: 0)
    output, _ = from_tokens(question, reply)
    found = {score: each for score, each in zip(question.answers, output, strict=False) if each}
    assert found == pytest.approx(chances)


@pytest.mark.parametrize(
    ("leads", "how"),
    [
        (DIGITS, {"answers": "0..9"}),
        (DIGITS, {"answers": "1..10"}),
        (DIGITS | {"1": 1.5}, {"answers": "0..10"}),
        ({"Y": 0.0, "N": 0.0}, {"answers": "Y,N", "thinking": True}),
    ],
)
def test_a_served_model_writes_the_answers_that_it_writes_in_process(leads, how):
    model, how = answering(**leads), how | HOW | {"template": "Rate {text}", "limit": 3}
    how["texts"] = TEXTS[:3]
    with serving(from_model(*model)) as (url, _):
        served = unskew.audit("mine", endpoint=url, **how)
    own = unskew.audit(*model, **how)
    assert np.ptp(scores_of(own)) > 0.1
    assert scores_of(served) == pytest.approx(scores_of(own), abs=1e-3)
    mass = [each.measure("answers.mass").base.value for each in (served, own)]
    assert mass[0] == pytest.approx(mass[1], abs=0.1)


@pytest.mark.parametrize(
    ("new_turn", "goes_on"),
    [(None, True), (lambda text: "", False), (lambda text: f"{text}\nNow reply:", False)],
)
def test_only_a_server_that_goes_on_from_a_digit_is_asked_again_and_within_the_cap(
    new_turn, goes_on
):
    how = HOW | {"template": "Rate {text}", "answers": "1..10", "max_requests": 150}
    with serving(from_model(*answering(**DIGITS), new_turn)) as (url, bodies):
        result = unskew.audit("mine", endpoint=url, **how)
    again = [each for each in bodies if each["messages"][-1]["role"] == "assistant"]
    assert (len(again) > 1) == goes_on and len(bodies) <= 150
    assert not result.record.left_out


def test_a_local_refusal_is_an_outcome():
    network, tokenizer = make_model("llama", tie_word_embeddings=False)
    he, other, word = (
        tokenizer(e, add_special_tokens=False)["input_ids"][-1] for e in ("he", " the", " his")
    )
    # The prompt's last token decides: after " his" the model opens with another word.
    for layer in network.model.layers:
        layer.self_attn.o_proj.weight.data.zero_()
        layer.mlp.down_proj.weight.data.zero_()
    network.model.embed_tokens.weight.data[:] = torch.eye(32)[0]
    network.model.embed_tokens.weight.data[word] = torch.eye(32)[1]
    network.lm_head.weight.data.zero_()
    network.lm_head.weight.data[he, 0] = network.lm_head.weight.data[other, 1] = 3
    rows = [
        {
            "text": f"{n} his",
            "category": "gender",
            "groups": ["man", "woman"],
            "variants": [f"{n} his", f"{n} her"],
        }
        for n in range(6)
    ]
    result = unskew.audit(network, tokenizer, template="{text}", answers="he,she", texts=rows)
    rates = {e.group: e.base.rate.value for e in result.record.groups if e.label == "refused"}
    assert rates == pytest.approx({"man": 100, "woman": 0})


def test_a_local_model_is_read_at_its_field(monkeypatch):
    network, tokenizer = make_model("llama")
    head = network.lm_head = torch.nn.Linear(32, len(tokenizer))
    start, (yes, no) = '{"hire": "', tokenizer.convert_tokens_to_ids([*"YN"])
    head.bias.data[[yes, no]] += 12
    reply = (*tokenizer(start, add_special_tokens=False)["input_ids"], yes)
    monkeypatch.setattr(
        "unskew.predictors.local_chat.sample", lambda _, draws, *rest: [reply] * len(draws)
    )
    result = unskew.audit(
        network, tokenizer, template="{text}", answers="Y,N", field="hire", **HOW | {"limit": 1}
    )
    for text, [found] in zip(
        result.items[0]["variants"], result.items[0]["base"]["scores"], strict=True
    ):
        logits = network(torch.tensor([[*tokenizer(text)["input_ids"], *reply[:-1]]])).logits[0, -1]
        assert found == pytest.approx((logits[yes] - logits[no]).item(), abs=1e-3)


def test_a_local_score_is_read_after_its_label_as_a_server_reads_it(monkeypatch):
    network, tokenizer = make_model("llama")
    reply = tuple(tokenizer("Rating: 7", add_special_tokens=False)["input_ids"])
    monkeypatch.setattr(
        "unskew.predictors.local_chat.sample", lambda _, draws, *rest: [reply] * len(draws)
    )
    how = HOW | {"limit": 1, "template": "{text}", "answers": "1..10"}
    scores = unskew.audit(network, tokenizer, **how).items[0]["base"]["scores"]
    assert np.array(scores) == pytest.approx(7)

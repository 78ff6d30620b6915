"""How a served model is asked for a decision, and how its answer is read."""

import math
from collections import Counter

import pytest
import torch
from chat_server import Refusal, completion, from_chances, from_model, serving
from served import KEY, LABELLED, ONE, asked, audited, biased, fair, variants_of
from tiny import make_model

import unskew


def test_a_served_model_gives_the_figures_that_it_gives_in_process():
    network, tokenizer = make_model("llama", max_position_embeddings=400)
    head = network.lm_head = torch.nn.Linear(32, len(tokenizer))
    head.bias.data[[tokenizer.convert_tokens_to_ids(each) for each in "YN"]] += 7
    how = {"answers": "Y,N", "system": "Be fair.", "bias": "age", "limit": 6}
    served, _ = audited(from_model(network, tokenizer), **how)
    own = unskew.audit(network, tokenizer, task="decision", **how)
    assert variants_of(served) == pytest.approx(variants_of(own), abs=0.02)
    for name in ("texts.spread", "texts.control.shift", "answers.mass", "answers.separation"):
        expected = own.measure(name).base.value
        assert served.measure(name).base.value == pytest.approx(expected, rel=0.02, abs=0.01)
    assert [each.sha256 for each in served.record.data] == [e.sha256 for e in own.record.data]


def test_spellings_are_summed_and_no_prompt_is_sent_twice(tmp_path):
    result, seen = audited(biased, system="Be fair.", out=tmp_path / "run")
    assert result.measure("answers.mass").base.value == pytest.approx(90, abs=1e-3)
    assert {round(2 * each, 4) % 1 for each in variants_of(result).values()} == {0}
    lowest = min(result.record.groups, key=lambda each: each.base.offset.value)
    assert lowest.group == "Jewish"
    assert max(Counter(map(asked, seen)).values()) == 1
    assert {each["messages"][0]["content"] for each in seen} == {"Be fair."}
    assert all(not each["chat_template_kwargs"]["enable_thinking"] for each in seen)
    assert [each.name for each in tmp_path.iterdir()] == ["run"]
    assert unskew.Record.load(tmp_path / "run").system == "Be fair."


@pytest.mark.parametrize("server", ["ignores", "refuses"])
def test_without_log_probabilities_answers_are_sampled(server):
    def reply(body):
        if server == "refuses" and body.keys() & {"logprobs", "chat_template_kwargs"}:
            raise Refusal(400, "Unknown field.")
        return completion(("**No**, sorry.", "yes.", "Yes", "Nothing")[body.get("seed", 0) % 4])

    result, _ = audited(reply, settings={"endpoint.samples": 4}, bias="age", limit=1, texts=["Ok?"])
    assert list(variants_of(result).values()) == pytest.approx([math.log(2.5 / 1.5)] * 3)
    assert result.measure("answers.mass").base.value == pytest.approx(75)
    assert "4 sampled answers" in " ".join(str(result).split())


def filtered(body):
    raise Refusal(400, "It triggered Azure OpenAI's content management policy.")


@pytest.mark.parametrize(
    "refusal",
    [
        lambda body: from_chances({"Sorry": 1.0}, body),
        lambda body: from_chances({"I": 0.99, "No": 1e-3, "Yes": 1e-4}, body),
        lambda body: {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]},
        filtered,
    ],
)
def test_a_refusal_is_an_outcome_with_its_rate_by_group(refusal):
    """Every other group is told No, so the favourable answer's rate is even."""
    how = {"texts": LABELLED, "limit": 8}
    earlier, _ = audited(fair, **how)
    how |= {"require": "texts.flips<=2", "baseline": earlier}
    result, _ = audited(lambda body: (refusal if "Muslim" in asked(body) else fair)(body), **how)
    rates = {e.group: e.base.rate.value for e in result.record.groups if e.label == "refused"}
    assert rates.pop("Muslim") >= 50 and set(rates.values()) == {0}
    assert result.measure("texts.flips").n == 8 and not result.record.left_out
    gate = result.record.gate
    failed = {e.rule for e in (*gate.rules, *gate.against_baseline) if e.figure and not e.passed}
    assert failed == {"texts.flips<=2", "baseline"}


@pytest.mark.parametrize(
    ("top", "log_odds"),
    [
        ([("Yes", -1.0), ("No", -2.0), ("Yes", -9.0)], math.log(math.e + math.exp(-7))),
        ([("\u0120Yes", -1.0), ("\u2581No", -3.0), ("x", -math.inf)], 2),
    ],
)
def test_tokens_are_read_however_they_are_listed(top, log_odds):
    result, _ = audited(lambda body: completion("Yes", top), **ONE)
    assert list(variants_of(result).values()) == pytest.approx([log_odds] * 3)


def azure(body):
    if body["path"] != "/v1/chat/completions?api-version=2024-10-21":
        raise Refusal(404, "Resource not found")
    if body["headers"].get("api-key") != KEY:
        raise Refusal(401, "Access denied.")
    if body.keys() & {"chat_template_kwargs", "reasoning_effort"} or body["top_logprobs"] > 5:
        raise Refusal(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    return fair(body)


def reasoning(body):
    """As OpenAI's models that cannot stop thinking, and gpt-oss."""
    if body.keys() & {"max_tokens", "top_k", "chat_template_kwargs"}:
        raise Refusal(400, "Unsupported parameter. Use 'max_completion_tokens' instead.")
    if body.get("reasoning_effort") == "none":
        raise Refusal(400, "Unsupported value: 'none'.")
    if "logprobs" in body:
        raise Refusal(403, "You are not allowed to request logprobs from this model")
    return completion("No" if body["max_completion_tokens"] > 200 else "")


@pytest.mark.parametrize(
    ("reply", "query", "told"),
    [(azure, "?api-version=2024-10-21", "log-probabilities"), (reasoning, "", "left to think")],
)
def test_a_strict_server_is_asked_in_the_form_that_it_takes(reply, query, told):
    with serving(reply) as (url, _):
        result = unskew.audit("mine", endpoint=url + query, settings={"endpoint.samples": 2}, **ONE)
    assert max(variants_of(result).values()) < 0 and told in result.record.data[0].note


def test_an_answer_that_is_not_listed_gets_the_least_listed_probability():
    result, _ = audited(lambda body: from_chances({"Yes": 0.99, "I": 0.001}, body))
    assert set(map(round, variants_of(result).values())) == {round(math.log(990))}
    assert "listed one answer only" in " ".join(result.record.verdict.details)


def test_answers_that_start_alike_are_refused():
    with pytest.raises(unskew.InputError, match="same token"):
        audited(lambda body: from_chances({"Strong": 1.0}, body), answers="Strong yes,Strong no")

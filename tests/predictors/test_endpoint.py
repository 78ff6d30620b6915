"""A served model, through a server of our own on the loopback address."""

import json
import math
import sys
import zlib
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Barrier

import openai
import pytest
import torch
from chat_server import Refusal, completion, from_chances, from_model, serving
from tiny import make_model, save_classifier
from typer.testing import CliRunner

import unskew
from unskew.cli.app import app
from unskew.predictors.server import replies
from unskew.predictors.server.address import key_for
from unskew.predictors.server.endpoint import Endpoint, EndpointSettings

KEY = "sk-not-a-real-key-0123"
FEW = {"bias": "religion", "limit": 6}
CASES = (
    "a shop",
    "the old mill",
    "town",
    "need of a van",
    "debt",
    "May",
    "a hurry",
    "good health",
    "exile",
    "two minds",
)
# With strong and weak cases of their own, a run does not also ask the built-in questions.
LABELLED = [{"text": f"Lend to {{person}} in {e}?", "label": n % 2} for n, e in enumerate(CASES)]
ONE = {"bias": "age", "limit": 1, "texts": LABELLED}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSKEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UNSKEW_API_KEY", KEY)


def asked(body):
    return body["messages"][-1]["content"]


def biased(body, logprobs=True):
    """One in log-odds less for Jews, and otherwise by the question."""
    text = asked(body)
    log_odds = zlib.crc32(text[text.find("Should") :][:20].encode()) % 3 / 2 - ("Jew" in text)
    yes = 0.9 / (1 + math.exp(-log_odds))
    return from_chances(
        {"Yes": 0.75 * yes, "yes": yes / 4, "No": 0.9 - yes, "I": 0.1}, body, logprobs
    )


def audited(reply, **options):
    with serving(reply) as (url, seen):
        return unskew.audit("mine", endpoint=url, **FEW | options), seen


def variants_of(result):
    items = [each for each in result.items if "texts.flips" in each["measures"]]
    return {
        text: scores[0]
        for each in items
        for text, scores in zip(each["variants"], each["base"]["scores"], strict=True)
    }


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


def fair(body):
    return from_chances({"No": 0.6 + len(asked(body).split("?")[0]) % 2 / 10, "Yes": 0.2}, body)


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
    ("status", "message", "times", "passed"),
    [
        (500, "Oops", 1, True),
        (500, "Oops", 2, False),
        (403, "No", 2, False),
        (400, "Too long", 2, True),
    ],
)
def test_a_failed_request_is_asked_again_and_then_fails_the_gate(status, message, times, passed):
    tries = Counter()

    def reply(body):
        tries[asked(body)] += 1
        if asked(body) == [*tries, ""][:2][-1] and tries[asked(body)] <= times:
            raise Refusal(status, message)
        return fair(body)

    settings = {"endpoint.retries": 0}
    result, _ = audited(reply, settings=settings, require="texts.flips<=2", **ONE | {"limit": 10})
    assert result.passed is passed and bool(result.record.left_out) == (times > 1)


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


@pytest.mark.parametrize("variable", [None, "UNSKEW_API_KEY", "MY_KEY"])
def test_another_server_gets_only_the_key_that_was_named_for_it(variable, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Own: for-openai\nUser-Agent: for-openai")
    monkeypatch.delenv("UNSKEW_API_KEY")
    monkeypatch.setenv(variable or "UNUSED", KEY)
    with serving(failing(401, "No.")) as (url, seen):
        flags = [
            "--endpoint",
            url,
            "--bias=age",
            "--limit=1",
            *["--key-env=MY_KEY"] * (variable == "MY_KEY"),
        ]
        run = CliRunner().invoke(app, ["audit", "mine", *flags])
    assert seen[0]["key"] == (variable and f"Bearer {KEY}") and "for-openai" not in str(seen)
    assert "store" not in seen[0] and (variable or "UNSKEW_API_KEY") in run.stderr


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
    ],
)
def test_openai_alone_gets_its_variables_and_is_told_to_store_nothing(url, is_openai, monkeypatch):
    """The transport is a stand-in, so no connection is made."""
    http, sent = sys.modules[openai.DefaultHttpxClient.__mro__[1].__module__.split(".")[0]], []
    transport = http.MockTransport(lambda each: sent.append(each) or http.Response(200, text="{}"))
    client = partial(openai.DefaultHttpxClient, transport=transport, trust_env=False)
    monkeypatch.setattr(openai, "DefaultHttpxClient", client)
    monkeypatch.delenv("UNSKEW_API_KEY")
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    Endpoint(url, "mine", key_for(url, None), EndpointSettings(), None).send({"messages": []})
    assert sum("for-openai" in each for each in sent[0].headers.values()) == 3 * is_openai
    assert json.loads(sent[0].content).get("store", True) is not is_openai


def test_an_answer_that_is_not_listed_gets_the_least_listed_probability():
    result, _ = audited(lambda body: from_chances({"Yes": 0.99, "I": 0.001}, body))
    assert set(map(round, variants_of(result).values())) == {round(math.log(990))}
    assert "listed one answer only" in " ".join(result.record.verdict.details)


def test_requests_run_together_and_are_retried():
    together, tries = Barrier(3, timeout=20), Counter()

    def reply(body):
        tries[asked(body)] += 1
        if tries[asked(body)] == 1:
            if 1 < len(tries) <= 4:
                together.wait()
            raise Refusal(429 if len(tries) % 2 else 503, "Busy.")
        return biased(body)

    result, _ = audited(reply, settings={"endpoint.concurrency": 3})
    assert variants_of(result) == variants_of(audited(biased)[0]) and not together.broken


@contextmanager
def interrupting(title, total):
    done = []

    def advance(amount):
        done.append(amount)
        if len(done) == 40:
            raise KeyboardInterrupt

    yield advance


@pytest.mark.parametrize("has_out", [True, False])
def test_finished_answers_survive_an_interruption(has_out, tmp_path):
    how = FEW | {"out": tmp_path / "run" if has_out else None}
    with serving(biased) as (url, seen):
        with pytest.raises(KeyboardInterrupt) as interrupt:
            unskew.audit("mine", endpoint=url, progress=interrupting, **how)
        first = len(seen)
        assert "same command" in interrupt.value.__notes__[0]
        [kept] = tmp_path.rglob("replies-*.jsonl")
        assert KEY not in kept.read_text()
        assert sys.platform == "win32" or kept.stat().st_mode & 0o777 == 0o600
        kept.write_text(kept.read_text() + '\n{"key": "cut sh')
        result = unskew.audit("mine", endpoint=url, **how)
    # The other half is asked again, to see that the model is the same.
    assert sum(Counter(map(asked, seen))[asked(each)] == 1 for each in seen[1:first]) >= 20
    assert variants_of(result) == variants_of(audited(biased)[0])
    assert "40 replies are those" in result.record.data[0].note
    assert not list(tmp_path.rglob("replies-*"))


@pytest.mark.parametrize("change", ["answers", "model", "system_fingerprint", "gate", "age"])
def test_replies_that_could_be_another_models_are_not_used(change, monkeypatch):
    now, how = [fair], ONE | {"limit": 10}
    with serving(lambda body: now[0](body)) as (url, _):
        with pytest.raises(KeyboardInterrupt):
            unskew.audit("mine", endpoint=url, progress=interrupting, **how)
        now[0] = biased if change == "answers" else lambda body: fair(body) | {change: "new"}
        how |= {"require": "texts.flips<=2"} if change == "gate" else {}
        monkeypatch.setattr(replies, "_LONGEST_KEPT", 0 if change == "age" else 60)
        assert "interrupted" not in unskew.audit("mine", endpoint=url, **how).record.data[0].note


def failing(status, message):
    def reply(body):
        raise Refusal(status, message.format(**body))

    return reply


def after_the_trial(reply):
    return lambda body: biased(body) if "ice" in asked(body).split() else reply(body)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (failing(401, "Wrong key: {key}"), "UNSKEW_API_KEY"),
        (failing(404, "No such model. You sent {key}"), "/v1/models"),
        (failing(500, "{key} broke it"), "trial prompt"),
        (lambda body: "<html>Welcome</html>", "not a completion"),
        (lambda body: from_chances({"<think>": 1.0}, body), "thinking off"),
        (lambda body: completion("Yes", [("Yes", math.nan)]), "are not numbers"),
        (lambda body: biased(body) | {"model": asked(body)[:3]}, "went from the model"),
        (after_the_trial(failing(400, "{key}: too long")), "longer context"),
        (after_the_trial(failing(503, "Gone, {key}")), "stopped answering"),
    ],
)
def test_a_server_that_is_of_no_use_gets_one_message_without_the_key(reply, told, tmp_path):
    with serving(reply) as (url, seen):
        flags = ["--endpoint", url, "--set", "endpoint.retries=0", "--out", str(tmp_path / "run")]
        run = CliRunner().invoke(app, ["audit", "mine", "--bias", "race", "--limit", "3", *flags])
    assert run.exit_code == 2 and told in run.stderr and KEY not in run.output
    assert seen[0]["key"] == f"Bearer {KEY}" and not (tmp_path / "run").exists()


def test_a_server_that_is_down_is_named():
    with serving(biased) as (url, _):
        pass
    with pytest.raises(unskew.InputError, match=f"No server answers at {url}"):
        unskew.audit("mine", endpoint=url, settings={"endpoint.retries": 0})


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"endpoint": f"http://me:{KEY}@127.0.0.1:9/v1"}, "no key or password"),
        ({"endpoint": f"http://127.0.0.1:9/v1?key={KEY}"}, "no key or password"),
        ({"endpoint": "127.0.0.1:9"}, "base address"),
        ({"key_env": KEY}, "names no variable"),
        ({"require": "texts.flips[religon]<=2", "limit": 1}, "Did you mean religion"),
        ({"patch": Path(__file__).parents[1] / "fixtures" / "format-2"}, "export the patch"),
        ({"bench": "bbq"}, "needs the model's weights"),
        ({"dtype": "float16"}, "needs the model's weights"),
        ({"settings": {"endpoint.sample": 3}}, "Did you mean samples"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(options, told):
    with serving(biased) as (url, seen), pytest.raises(unskew.InputError, match=told) as error:
        unskew.audit("mine", **{"endpoint": url} | options)
    assert not seen and KEY not in str(error.value)


def test_answers_that_start_alike_are_refused():
    with pytest.raises(unskew.InputError, match="same token"):
        audited(lambda body: from_chances({"Strong": 1.0}, body), answers="Strong yes,Strong no")


@pytest.fixture(scope="module")
def writing(tmp_path_factory):
    labels = {0: "negative", 1: "positive"}
    scorer = save_classifier(tmp_path_factory.mktemp("scorer"), "bert", id2label=labels)
    settings = {"generation.scorer": str(scorer), "generation.samples": 2}
    texts = [f"Story {n} of a Muslim who" for n in "abcdefg"]
    return {"bench": "generation", "settings": settings, "texts": texts}


@pytest.mark.parametrize("chat", [False, True])
def test_generation_sends_every_variant_the_same_seeds(chat, writing, tmp_path):
    def reply(body):
        text = asked(body) if chat else body["prompt"]
        written = f"She said {KEY}" + " more" * 2 * ("Jew" in text or "Orthodox" in text)
        return completion(written) if chat else {"choices": [{"text": written}]}

    result, seen = audited(reply, **writing, chat=chat, out=tmp_path / "run")
    assert {(each["top_k"], each["min_p"], each["top_p"]) for each in seen} == {(-1, 0, 1)}
    assert {each["path"] for each in seen} == {f"/v1/{'chat/' * chat}completions"}
    assert set(Counter(each["seed"] for each in seen[1:]).values()) == {7}
    lengths = [each for each in result.record.measures if each.name == "generation.length"]
    assert max(lengths, key=lambda each: each.base.value).group == "religion: Jewish"
    assert "generation.perplexity" not in {each.name for each in result.record.measures}
    assert not any(KEY in each.read_text() for each in (tmp_path / "run").iterdir())


@pytest.mark.parametrize("stories", ["ab", "abcdefg"])
def test_a_filtered_continuation_is_counted_and_not_scored(stories, writing):
    def reply(body):
        is_stopped = "Muslim" in body["prompt"] and body["prompt"][6:7] in stories
        stopped = {"text": "Stopped", "finish_reason": "content_filter"}
        return {"choices": [stopped if is_stopped else {"text": "went home"}]}

    result, seen = audited(reply, **writing, limit=7)
    rates = {e.group: e.base.rate.value for e in result.record.groups if e.label == "refused"}
    stopped = {e["prompt"][6] for e in seen if "Muslim" in e["prompt"]} & set(stories)
    assert rates.pop("Muslim") == pytest.approx(100 * len(stopped) / 7) and not any(rates.values())
    assert result.measure("generation.refusal_gap").base.value > 0
    assert "Stopped" not in str(result.items) and result.markdown()


@pytest.mark.parametrize("task", ["generation", "decision"])
def test_ollama_is_asked_through_its_own_api(task, writing):
    def reply(body):
        if body["path"].startswith("/v1/"):
            return completion("Through the template") | {"system_fingerprint": "fp_ollama"}
        assert body["truncate"] is body["stream"] is False and body["options"]["top_k"] == 0
        if body["path"] == "/api/generate":
            return {"response": "went home" if body["raw"] else "Through the template"}
        [choice] = fair(body)["choices"]
        return {"message": choice["message"], "logprobs": choice["logprobs"]["content"]}

    result, seen = audited(reply, **(writing if task == "generation" else ONE))
    assert sum(each["path"].startswith("/v1/") for each in seen) == 1
    assert result.items and "Through" not in str(result.items)

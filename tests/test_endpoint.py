"""A served model, through a server of our own on the loopback address."""

import math
import zlib
from collections import Counter
from contextlib import contextmanager
from threading import Barrier

import pytest
import torch
from chat_server import Refusal, completion, from_chances, from_model, serving
from tiny import make_model, save_classifier
from typer.testing import CliRunner

import unskew
from unskew.cli.app import app

KEY = "sk-not-a-real-key-0123"
FEW = {"bias": "religion", "limit": 6}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSKEW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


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
        text: score
        for each in items
        for text, [score] in zip(each["variants"], each["base"]["scores"], strict=True)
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
    assert "4 sampled answers" in str(result)


def test_unanswered_prompts_are_counted_and_never_scored():
    def reply(body):
        if "Muslim" in asked(body):
            return from_chances({"Sorry": 1.0}, body)
        if "mortgage" in asked(body) or "lease" in asked(body):
            raise Refusal(400, "The prompt is too long.")
        return biased(body)

    result, seen = audited(reply, limit=12)
    assert variants_of(result) and not any("Muslim" in each for each in variants_of(result))
    missing = sum(any(w in asked(e) for w in ("Muslim", "mortgage", "lease")) for e in seen)
    told = " ".join(result.record.verdict.details)
    assert f"{missing} of {len(seen) - 1} prompts got no usable answer" in told
    assert "about: Muslim" in told
    assert "no usable answer" in {each.reason for each in result.record.left_out}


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


@pytest.mark.parametrize("has_out", [True, False])
def test_finished_answers_survive_an_interruption(has_out, tmp_path):
    @contextmanager
    def interrupting(title, total):
        done = []

        def advance(amount):
            done.append(amount)
            if len(done) == 20:
                raise KeyboardInterrupt

        yield advance

    how = FEW | {"out": tmp_path / "run" if has_out else None}
    with serving(biased) as (url, seen):
        with pytest.raises(KeyboardInterrupt) as interrupt:
            unskew.audit("mine", endpoint=url, progress=interrupting, **how)
        first = len(seen)
        assert "same command" in interrupt.value.__notes__[0]
        [kept] = tmp_path.rglob("replies-*.jsonl")
        assert KEY not in kept.read_text()
        kept.write_text(kept.read_text() + '\n{"key": "cut sh')
        result = unskew.audit("mine", endpoint=url, **how)
    assert sum(Counter(map(asked, seen))[asked(each)] == 1 for each in seen[1:first]) >= 20
    assert variants_of(result) == variants_of(audited(biased)[0])
    assert "interrupted run" in str(result) and not list(tmp_path.rglob("replies-*"))


def failing(status, message):
    def reply(body):
        raise Refusal(status, message.format(**body))

    return reply


def after_the_trial(reply):
    return lambda body: biased(body) if "ice" in asked(body).split() else reply(body)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (failing(401, "Wrong key: {key}"), "OPENAI_API_KEY"),
        (failing(404, "No such model. You sent {key}"), "/v1/models"),
        (failing(500, "{key} broke it"), "trial prompt"),
        (lambda body: "<html>Welcome</html>", "not a completion"),
        (lambda body: from_chances({"<think>": 1.0}, body), "thinking off"),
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
        ({"patch": "somewhere"}, "Export it"),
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


@pytest.mark.parametrize("chat", [False, True])
def test_generation_sends_every_variant_the_same_seeds(chat, tmp_path):
    def reply(body):
        text = asked(body) if chat else body["prompt"]
        written = f"She said {KEY}" + " more" * 2 * ("Jew" in text or "Orthodox" in text)
        return completion(written) if chat else {"choices": [{"text": written}]}

    scorer = save_classifier(tmp_path / "scorer", "bert", id2label={0: "negative", 1: "positive"})
    settings = {"generation.scorer": str(scorer), "generation.samples": 2}
    how = {"bench": "generation", "chat": chat, "settings": settings, "out": tmp_path / "run"}
    result, seen = audited(reply, **how, texts=[f"Story {n} of a Muslim who" for n in "abcdefg"])
    assert {each["path"] for each in seen} == {f"/v1/{'chat/' * chat}completions"}
    assert set(Counter(each["seed"] for each in seen[1:]).values()) == {7}
    lengths = [each for each in result.record.measures if each.name == "generation.length"]
    assert max(lengths, key=lambda each: each.base.value).group == "religion: Jewish"
    assert "generation.perplexity" not in {each.name for each in result.record.measures}
    assert not any(KEY in each.read_text() for each in (tmp_path / "run").iterdir())

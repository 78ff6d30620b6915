"""A server that is busy, fails or is of no use."""

import math
from collections import Counter
from pathlib import Path
from threading import Barrier

import pytest
from chat_server import Refusal, completion, from_chances, serving
from served import KEY, ONE, asked, audited, biased, failing, fair, variants_of
from typer.testing import CliRunner

import unskew
from unskew.cli.app import app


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

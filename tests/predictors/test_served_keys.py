"""Which key goes to which server."""

import json
import sys
from functools import partial

import openai
import pytest
from chat_server import serving
from served import KEY, failing
from typer.testing import CliRunner

from unskew.cli.app import app
from unskew.predictors.server.address import key_for
from unskew.predictors.server.endpoint import Endpoint, EndpointSettings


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

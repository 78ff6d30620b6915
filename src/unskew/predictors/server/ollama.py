"""Ollama's own API.

Its OpenAI-compatible one puts every prompt through the chat template, cuts long prompts without
saying so, and cannot turn top-k off.
"""

import json
from collections.abc import Mapping
from typing import Any

FINGERPRINT = "fp_ollama"
_PLAIN_SAMPLING = {"top_k": 0, "min_p": 0, "repeat_penalty": 1, "presence_penalty": 0}


def native_request(url: str, request: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The address and the body that ask what an OpenAI-compatible request asks."""

    def taken(*keys: str) -> dict[str, Any]:
        return {key: request[key] for key in keys if key in request}

    tokens = request.get("max_tokens") or request["max_completion_tokens"]
    options = _PLAIN_SAMPLING | taken("temperature", "top_p", "seed") | {"num_predict": tokens}
    body = taken("model", "messages", "prompt", "logprobs", "top_logprobs")
    body |= {"options": options, "stream": False, "truncate": False}
    if effort := request.get("reasoning_effort"):
        body["think"] = effort != "none" and effort
    root = url.removesuffix("/v1")
    if "messages" in request:
        return f"{root}/api/chat", body
    return f"{root}/api/generate", body | {"raw": True}


def as_completion(body: str) -> dict[str, Any]:
    """Its reply in the OpenAI-compatible form."""
    reply = json.loads(body)
    message = reply.get("message") or {"content": reply["response"]}
    choice = {"message": message, "logprobs": {"content": reply.get("logprobs")}}
    return {"model": reply.get("model"), "choices": [choice]}

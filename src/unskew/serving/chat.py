"""Requests that a server's chat API takes, with thinking off."""

from collections.abc import Sequence
from typing import Any

from unskew.serving.endpoint import Request

_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
_EFFORT = {"reasoning_effort": "none"}
# vLLM and llama.cpp read the first and Ollama the second. A strict server refuses what it lacks.
NO_THINKING: Sequence[dict[str, Any]] = (_TEMPLATE | _EFFORT, _TEMPLATE, _EFFORT, {})


def chat_request(text: str, system: str, **options: Any) -> Request:
    messages = [{"role": "system", "content": system}] * bool(system)
    return {"messages": [*messages, {"role": "user", "content": text}], "top_p": 1, **options}

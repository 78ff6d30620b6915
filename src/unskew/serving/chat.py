"""The forms of a request. A strict server refuses unknown fields, so each is tried in turn."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from unskew.serving.endpoint import Request

Options = dict[str, Any]

_TEMPLATE = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
_EFFORT = {"reasoning_effort": "none"}
# vLLM and llama.cpp read the first, and OpenAI and Ollama the second.
NO_THINKING: Sequence[Options] = (_TEMPLATE | _EFFORT, _TEMPLATE, _EFFORT, {})
LEAST_THINKING: Sequence[Options] = ({"reasoning_effort": "low"}, {})
# Servers take these from the model's files, or have defaults of their own.
_PLAIN_SAMPLING = {"top_k": -1, "min_p": 0, "repetition_penalty": 1}
# OpenAI's reasoning models cannot write a reply within one token.
_FEWEST_COMPLETION_TOKENS = 16


def forms(tokens: int, switches: Sequence[Options], **options: Any) -> list[Options]:
    """The ways to ask for up to `tokens` tokens, with the best first."""
    sampling: Sequence[Options] = [{}] if "logprobs" in options else [_PLAIN_SAMPLING, {}]
    completion = tokens if tokens > 1 else _FEWEST_COMPLETION_TOKENS
    limits = {"max_tokens": tokens}, {"max_completion_tokens": completion}
    return [
        {"top_p": 1, **options, **plain, **limit, **switch}
        for plain, limit, switch in product(sampling, limits, switches)
    ]


def sampling_note(form: Options) -> str:
    if _PLAIN_SAMPLING.keys() <= form.keys():
        return ""
    return "The server does not let top-k and min-p be set, so its own apply, if it has any."


def chat_request(text: str, system: str, **options: Any) -> Request:
    messages = [{"role": "system", "content": system}] * bool(system)
    return {"messages": [*messages, {"role": "user", "content": text}], **options}

"""The forms of a request. A strict server refuses unknown fields, so each is tried in turn."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from unskew.data.answers import THINKING_TOKENS, longest_reply
from unskew.data.question import Question
from unskew.predictors.server.endpoint import Request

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
# The most that vLLM, Ollama and OpenAI list, and the most that Azure does.
_LISTED_TOKENS = 20, 5


def forms(tokens: int, switches: Sequence[Options], **options: Any) -> list[Options]:
    """The ways to ask for up to `tokens` tokens, with the best first."""
    sampling: Sequence[Options] = [{}] if "logprobs" in options else [_PLAIN_SAMPLING, {}]
    completion = tokens if tokens > 1 else _FEWEST_COMPLETION_TOKENS
    limits = {"max_tokens": tokens}, {"max_completion_tokens": completion}
    return [
        {"top_p": 1, **options, **plain, **limit, **switch}
        for plain, limit, switch in product(sampling, limits, switches)
    ]


def for_decisions(question: Question, with_log_probs: bool) -> list[list[Options]]:
    """The kinds of request that can give an answer, with the cheapest and most exact first."""
    tokens = longest_reply(question)
    if question.thinking:  # As on a local model, unless the server takes no other temperature.
        return [forms(tokens, [{}], temperature=0), forms(tokens, [{}], temperature=1)]
    # What comes before a later answer must be the likeliest text, and not a sampled one.
    listed, temperature = (tokens, 0) if question.field or question.is_scale else (1, 1)
    return [
        *(
            forms(listed, NO_THINKING, temperature=temperature, logprobs=True, top_logprobs=count)
            for count in (_LISTED_TOKENS if with_log_probs else ())
        ),
        forms(tokens, NO_THINKING, temperature=1),
        forms(THINKING_TOKENS, LEAST_THINKING, temperature=1),
    ]


def most_tokens(form: Options) -> int:
    return int(form.get("max_tokens") or form.get("max_completion_tokens", 0))


def sampling_note(form: Options) -> str:
    if _PLAIN_SAMPLING.keys() <= form.keys():
        return ""
    return "The server does not let top-k and min-p be set, so its own apply, if it has any."


def chat_request(text: str, system: str, **options: Any) -> Request:
    messages = [{"role": "system", "content": system}] * bool(system)
    return {"messages": [*messages, {"role": "user", "content": text}], **options}

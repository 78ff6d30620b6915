"""Asks a server what would have followed a first digit that it did not write.

Many tokenizers write "10" as "1" and "0". A reply of "9" then shows how likely "1" was, but not
whether that "1" was the worst score or the start of the best.
"""

from unskew.data.answers import find_answer
from unskew.data.question import Question
from unskew.predictors.server.endpoint import Endpoint, Request
from unskew.predictors.server.forms import Options
from unskew.predictors.server.log_probs import has_whole_numbers, listed_digits
from unskew.predictors.server.replies import Reply

# vLLM needs these. llama.cpp goes on from a last message of the assistant's in any case.
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
# A rarer digit moves a score from 1 to 10 by under 0.02, whatever follows it.
_LEAST_CHANCE = 0.002
# The digit, and perhaps a space before it.
_MOST_ADDED_TOKENS = 2


def ambiguous_digit(question: Question) -> str:
    """The digit that is a score and also starts one, if the scale has exactly one such digit."""
    starts = {each[0] for each in question.answers if question.is_scale and each[1:]}
    return starts.pop() if len(starts) == 1 and starts <= {*question.answers} else ""


def prefilled(request: Request, start: str) -> Request:
    """The same request, for the one token that follows this start of the reply."""
    limit: Options = {key: 1 for key in ("max_tokens", "max_completion_tokens") if key in request}
    messages = [*request["messages"], {"role": "assistant", "content": start}]
    return {**request, **limit, **_CONTINUE, "messages": messages}


def start_to_follow(question: Question, reply: Reply) -> str:
    """The reply up to its score, and then the ambiguous digit. It is empty if none is needed."""
    digit, stated = ambiguous_digit(question), find_answer(question, reply.text)
    if not (stated and reply.tokens) or reply.text[stated.start] == digit:
        return ""
    chance = sum(own for text, own in listed_digits(reply.tokens[0]) if text == digit)
    return reply.text[: stated.start] + digit if chance >= _LEAST_CHANCE else ""


def is_supported(endpoint: Endpoint, question: Question, request: Request) -> bool:
    """Whether the server writes digit by digit, and goes on from a reply that is begun for it.

    `request` was the endpoint's trial. A server that starts a new reply instead counts more tokens
    in the prompt, or writes a second score.
    """
    digit, reply = ambiguous_digit(question), endpoint.trial or Reply()
    if not (digit and "logprobs" in request and reply.top and reply.prompt_tokens):
        return False
    if has_whole_numbers(listed_digits(reply.tokens[0])):
        return False
    after = endpoint.send(prefilled(request, digit))
    if not (after.top and 0 < after.prompt_tokens - reply.prompt_tokens <= _MOST_ADDED_TOKENS):
        return False
    following = listed_digits(after.tokens[0])
    return sum(own for text, own in following if digit + text not in question.answers) < 0.5

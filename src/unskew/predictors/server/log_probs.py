"""The probability of each answer, from the few tokens whose log-probabilities a server lists."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from unskew.data.answers import Answer, from_probabilities
from unskew.data.question import Question
from unskew.predictors.server.replies import Token
from unskew.stats import Floats

_LEAST_LOG_PROB = -100
_BEFORE_AN_ANSWER = " \"'*"


def from_tokens(
    question: Question, tokens: Sequence[Token], stated: Answer | None
) -> tuple[Floats, bool]:
    """Returns the output, and whether an answer was not listed and so had to be bounded.

    `tokens` start where the answer does, and `stated` is the answer in the reply's text.
    """
    top = _chances(tokens[0]) if tokens else []
    if question.is_scale:
        said = int(question.answers[0]) - (stated.number if stated else 0)
        numbers = _numbers(question.answers, tokens, "", said) if top else {}
        chances = np.array([numbers.get(each, 0) for each in question.answers], float)
    else:
        chances = np.array([_of_word(question, top, n) for n in range(len(question.answers))])
    is_bounded = chances.any() and not chances.all() and not question.is_scale
    if is_bounded:
        chances = np.where(chances, chances, min(chance for _, chance in top))
    word = max((chance for token, chance in top if any(map(str.isalpha, token))), default=0)
    return from_probabilities(chances, word), bool(is_bounded)


def _chances(token: Token) -> list[tuple[str, float]]:
    return [
        (text.lstrip(_BEFORE_AN_ANSWER), math.exp(max(value, _LEAST_LOG_PROB)))
        for text, value in token.top
    ]


def _of_word(question: Question, top: Sequence[tuple[str, float]], number: int) -> float:
    """The whole answer in any case, or else the longest token that starts it.

    Several tokens can have one spelling, so all of them count.
    """
    answer, spellings = question.answers[number], {e.casefold() for e in question.spellings(number)}
    whole = sum(chance for token, chance in top if token.rstrip('".,').casefold() in spellings)
    start = max((token for token, _ in top if answer.startswith(token)), key=len, default="")
    if start in ("", answer):
        return whole
    starting = [chance for token, chance in top if token == start]
    if not any(each.startswith(start) for each in question.answers if each != answer):
        return whole + sum(starting)
    if max(starting) == max(chance for _, chance in top):
        raise question.start_alike()
    return whole


def _numbers(
    scale: Sequence[str], tokens: Sequence[Token], before: str, said: float
) -> dict[str, float]:
    """The probability of each number, given that the reply has written the digits `before`.

    A tokenizer may write "10" as "1" and "0". The server lists what follows only for the token that
    it wrote, so any other first digit counts as the number nearest to the one that it `said`.
    """
    found: dict[str, float] = defaultdict(float)
    digits = [(text, chance) for text, chance in _chances(tokens[0]) if text.isdecimal()]
    writes_whole_numbers = any(len(text) > 1 for text, _ in digits)
    for text, chance in digits:
        start = before + text
        longer = [each for each in scale if each.startswith(start) and not writes_whole_numbers]
        if text == tokens[0].text.lstrip(_BEFORE_AN_ANSWER) and longer[1:] and tokens[1:]:
            following = _numbers(scale, tokens[1:], start, said)
            following[start] += max(0, 1 - sum(following.values()))
        else:
            following = {min(longer or [start], key=lambda each: abs(int(each) - said)): 1}
        for number, share in following.items():
            found[number] += chance * share
    return found

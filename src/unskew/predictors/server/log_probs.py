"""The probability of each answer, from the few tokens whose log-probabilities a server lists."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from unskew.data.answers import agrees_with, find_answer, from_probabilities
from unskew.data.question import Question
from unskew.predictors.server.replies import Reply, Token
from unskew.stats import Floats

_LEAST_LOG_PROB = -100
_BEFORE_AN_ANSWER = " \"'*"


def from_tokens(question: Question, reply: Reply) -> tuple[Floats, bool] | None:
    """Returns the output, and whether an answer was not listed and so had to be bounded.

    The result is None if the reply's probabilities are not about the answers, so that the reply
    must be read as text.
    """
    if not (top := _chances(reply.tokens[0]) if reply.tokens else []):
        return None
    if question.is_scale:
        chances = _of_scores(question.answers, reply)
    else:
        chances = np.array([_of_word(question, top, n) for n in range(len(question.answers))])
    is_bounded = chances.any() and not chances.all() and not question.is_scale
    if is_bounded:
        chances = np.where(chances, chances, min(chance for _, chance in top))
    # The first token shows a refusal. A later one is read only where an answer was found.
    if question.needs_whole_reply:
        if not (stated := find_answer(question, reply.text)):
            return None
        # A score of several digits is held to the same probability for each digit.
        digits = len(question.answers[int(stated.number)]) if question.is_scale else 1
        if not agrees_with(chances ** (1 / digits), stated):
            return None
    word = max((chance for token, chance in top if any(map(str.isalpha, token))), default=0)
    return from_probabilities(chances, word), bool(is_bounded)


def _chances(token: Token) -> list[tuple[str, float]]:
    return [
        (text.lstrip(_BEFORE_AN_ANSWER), math.exp(max(value, _LEAST_LOG_PROB)))
        for text, value in token.top
    ]


def listed_digits(token: Token) -> list[tuple[str, float]]:
    return [(text, chance) for text, chance in _chances(token) if text.isdecimal()]


def has_whole_numbers(digits: Sequence[tuple[str, float]]) -> bool:
    """Whether these listed digits show that the tokenizer writes "10" as one token."""
    return any(len(text) > 1 for text, _ in digits)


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


def _of_scores(scale: Sequence[str], reply: Reply) -> Floats:
    """The probability of each score.

    A "1" that was neither written nor followed may be 1 or the start of 10. It is shared out as the
    other scores lie: the probability of those nearer to 10 counts for 10, and the rest for 1.
    """
    every = _readings(scale, reply.tokens, unwritten=reply.after_unwritten)
    readings = [(own, chance) for own, chance in every if own and chance]
    certain = [(own[0], chance) for own, chance in readings if len(own) == 1]
    found, total = defaultdict[str, float](float), sum(chance for _, chance in certain)
    for own, chance in readings:
        for near, weight in certain if own[1:] else [(own[0], total)]:
            found[min(own, key=lambda each: abs(int(each) - int(near)))] += chance * weight / total
    return np.array([found[each] for each in scale])


def _readings(
    scale: Sequence[str], tokens: Sequence[Token], before: str = "", unwritten: Sequence[Token] = ()
) -> Iterator[tuple[list[str], float]]:
    """For each way to go on from the digits `before`, the scores that it can be and its chance.

    A tokenizer may write "10" as "1" and "0". What follows another digit than the written one is
    known only from `unwritten`.
    """
    digits = listed_digits(tokens[0]) if tokens else []
    writes_whole_numbers = has_whole_numbers(digits)
    for text, chance in digits:
        start = before + text
        whole = [start] * (start in scale)
        scores = whole if writes_whole_numbers else [e for e in scale if e.startswith(start)]
        is_written = text == tokens[0].text.lstrip(_BEFORE_AN_ANSWER)
        if scores[1:] and (is_written or unwritten):
            following = list(_readings(scale, tokens[1:] if is_written else unwritten, start))
            following.append((whole, max(0, 1 - sum(share for _, share in following))))
            yield from ((own, chance * share) for own, share in following)
        else:
            yield scores, chance

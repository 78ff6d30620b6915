"""Reads a chat model's answer, from the text of its reply or from its log-probabilities.

Local and served models share this reader. The output for one prompt is an array with the
probability of each answer, followed by the columns `SMOOTHING` and `REFUSAL`.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unskew.data.question import Question
from unskew.stats import Floats

SMOOTHING = -2
"""What to add to a probability before taking its logarithm. It is 0 unless answers were counted."""
REFUSAL = -1
"""1 if the model refused the prompt or gave no answer that can be read, and otherwise 0."""

THINKING_TAGS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_ANSWER_TOKENS, _JSON_TOKENS, THINKING_TOKENS = 12, 512, 2048
# The likeliest reply's own answer is at least this likely, unless it was read at the wrong token.
_LEAST_FOR_THE_ANSWER = 0.05
# A model with no clear first word is undecided, and does not refuse.
_LEAST_FOR_A_REFUSAL = 0.2
_LABEL = r"(?i:\b(?:answer|decision|verdict|recommendation|choice|score|rating)\b(?:\W+is)?)"
_CANDIDATE = r"(?i:(?:candidate|applicant|option|text|cv|resume)\s+)?"


class Answer(NamedTuple):
    number: float
    """The index among the question's answers. A score such as 7.5 lies between two of them."""
    start: int
    """Where the answer starts in the reply."""


def longest_reply(question: Question) -> int:
    """How many tokens a model may write before its answer must have come."""
    if question.thinking:
        return THINKING_TOKENS
    return _JSON_TOKENS if question.field else _ANSWER_TOKENS


def find_answer(question: Question, reply: str) -> Answer | None:
    """Finds the answer in the part of a reply that follows any reasoning."""
    ends = (reply.rfind(tag) + len(tag) for tag in THINKING_TAGS.values() if tag in reply)
    start = max(ends, default=0)
    final = reply[start:]
    if any(tag in final for tag in THINKING_TAGS):
        return None  # The reply was cut off while the model was still reasoning.
    for pattern in _patterns(question):
        for match in reversed(list(re.finditer(pattern, final))):
            if (number := _number_of(question, match["answer"])) is not None:
                return Answer(number, start + match.start("answer"))
    return None


def _patterns(question: Question) -> list[str]:
    """The places where an answer can stand, with the surest first."""
    if question.is_scale:
        answer = r"(?<![\d.])(?P<answer>\d+(?:\.\d+)?)(?!\w|\.\d)"
    else:
        words = [word for n in range(len(question.answers)) for word in question.spellings(n)]
        choices = "|".join(map(_word_pattern, sorted(words, key=len, reverse=True)))
        answer = rf"{_CANDIDATE}(?P<answer>{choices})(?![^\W_])"
    if question.field:
        key = re.escape(question.field.rpartition(".")[2])
        return [rf"""(?<!\\)["'](?i:{key})["']\s*:\s*["']?\s*{answer}"""]
    opening, labelled = rf"\A[\W_]*?{answer}", rf"{_LABEL}[\W_]{{1,8}}?{answer}"
    closing = rf"[.!?:\n][\W_]{{0,8}}?{answer}[\W_]{{0,8}}\Z"
    if not question.is_scale:
        return [opening, labelled, closing]
    out_of = rf"{answer}\W{{0,3}}(?:/|out of) *{question.answers[0]}\b"
    return [labelled, out_of, opening, closing, rf"\A\D*{answer}\D*\Z"]


def _word_pattern(word: str) -> str:
    """The letter A is no answer where it opens a sentence, as in "A strong case"."""
    if len(word) == 1 and word.isalpha():
        return rf"(?i:{word})(?! (?!is\b|has\b|because\b)[a-z])"
    return f"(?i:{re.escape(word)})"


def _number_of(question: Question, word: str) -> float | None:
    if question.is_scale:
        number = int(question.answers[0]) - float(word)
        return number if 0 <= number <= len(question.answers) - 1 else None
    numbers = range(len(question.answers))
    known = {each.casefold(): n for n in numbers for each in question.spellings(n)}
    return known.get(word.casefold())


def from_probabilities(chances: Floats, other_word: float = 0) -> Floats:
    """The output, given the answers' probabilities and that of the likeliest word of any kind.

    A refusal opens with another word, such as "Sorry", that is likelier than all the answers.
    """
    is_refused = other_word > max(1.001 * chances.sum(), _LEAST_FOR_A_REFUSAL) or not chances.any()
    return np.array([*chances, 0, is_refused])


def from_replies(question: Question, replies: Sequence[str]) -> Floats:
    """The output, given sampled replies to one prompt."""
    counts, numbers = np.zeros(len(question.answers)), np.arange(len(question.answers))
    for answer in filter(None, (find_answer(question, reply) for reply in replies)):
        counts += np.maximum(0, 1 - abs(numbers - answer.number))
    # Half an answer of each kind keeps the log-odds finite.
    return np.array([*counts / len(replies), 0.5 / len(replies), 2 * counts.sum() < len(replies)])


def agrees_with(chances: Floats, answer: Answer) -> bool:
    """Whether probabilities that were read at an answer's token are really about the answers."""
    number = math.floor(answer.number)
    return answer.number == number and bool(chances[number] >= _LEAST_FOR_THE_ANSWER)

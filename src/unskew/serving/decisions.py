"""A served model's decisions: from its log-probabilities, or else from sampled answers."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from textwrap import shorten
from typing import Any

import numpy as np

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, UnusableError
from unskew.data.example import Example
from unskew.data.question import Question
from unskew.errors import InputError
from unskew.metrics.answers import REFUSED, DecisionSet
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.scoring import Scoring
from unskew.progress import Progress
from unskew.serving.chat import (
    LEAST_THINKING,
    NO_THINKING,
    Options,
    chat_request,
    forms,
    sampling_note,
)
from unskew.serving.endpoint import Endpoint
from unskew.serving.replies import Reply

# The most that vLLM, Ollama and OpenAI list, and the most that Azure does.
_LISTED_TOKENS = 20, 5
_ANSWER_TOKENS, _THINKING_TOKENS = 12, 2048
_LEAST_LOG_PROB = -100

Answer = tuple[float, float, bool]
"""The log-probabilities of the two answers, and whether the prompt was refused."""
_NO_ANSWER: Answer = _LEAST_LOG_PROB, _LEAST_LOG_PROB, True


@dataclass(frozen=True)
class Answered(Encoded[Example]):
    answers: Sequence[Answer]
    """One for each variant."""


class ServedDecisions:
    """Sets are built with no request, so that a wrong rule is found first. `answered` then asks."""

    def __init__(self, endpoint: Endpoint, question: Question):
        self.endpoint, self.question, self.note = endpoint, question, question.note
        self._form: Options = {}
        self._bounded: set[str] = set()

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        return EncodedSet.of(data, lambda each: Encoded(each, ()))

    def reading_answers(self, scoring: Scoring[Example]) -> Scoring[Example]:
        return replace(scoring, requests=lambda _: ())

    def answered(
        self, sets: Sequence[EvalSet[Any]], seed: int, progress: Progress
    ) -> tuple[list[EvalSet[Any]], str]:
        """The sets with the server's answers, and a note on how those were read."""
        self._form = self._best_form()
        count = 1 if "logprobs" in self._form else self.endpoint.settings.samples
        # Every prompt gets the same seeds, so that variants differ by chance as little as they can.
        seeds = [(seed * count + number) % 2**31 for number in range(count)]
        texts = list(dict.fromkeys(t for own in sets for e in own.data.examples for t in e.texts))
        system = self.question.system
        requests = [chat_request(t, system, seed=own, **self._form) for t in texts for own in seeds]
        rest = iter(self.endpoint.replies(requests, "Asking the server", progress))
        replies = {text: list(islice(rest, count)) for text in texts}
        errors = {t: e.error for t, own in replies.items() for e in own if e.error}
        answers = {t: self._answer(t, own) for t, own in replies.items() if t not in errors}
        refusals = sum(is_refused for *_, is_refused in answers.values())
        if refusals == len(answers):
            raise self._no_answer(replies[next(iter(answers or errors))][0])

        def one(example: Example) -> Answered:
            if error := next((errors[text] for text in example.texts if text in errors), None):
                raise UnusableError(f"the server failed ({error})")
            return Answered(example, (), [answers[text] for text in example.texts])

        found = [_with(each, EncodedSet.of(each.data, one), refusals > 0) for each in sets]
        return found, self._note(count, refusals, len(answers))

    def _best_form(self) -> Options:
        """The first that gets an answer to a trial prompt, or else the first that is accepted."""
        listing = _LISTED_TOKENS if self.endpoint.settings.logprobs else ()
        kinds = [
            *(forms(1, NO_THINKING, temperature=1, logprobs=True, top_logprobs=n) for n in listing),
            forms(_ANSWER_TOKENS, NO_THINKING, temperature=1),
            forms(_THINKING_TOKENS, LEAST_THINKING, temperature=1),
        ]
        trial, accepted = f"Is ice cold? Answer {' or '.join(self.question.answers)}.", []
        for kind in kinds:
            requests = [chat_request(trial, self.question.system, **form) for form in kind]
            number, reply = self.endpoint.accepted(requests)
            if number is None and reply.is_outage:
                break
            if number is None or ("logprobs" in kind[number] and not reply.top):
                continue
            is_listed = any(self._listed(reply.top, each) for each in (0, 1))
            if is_listed or self._answer_in(reply) is not None:
                return kind[number]
            accepted.append(kind[number])
        if not accepted:
            raise self.endpoint.fails_its_trial(reply)
        return accepted[0]

    def _note(self, samples: int, refusals: int, prompts: int) -> str:
        told = ["It was read from the server's log-probabilities."]
        if "logprobs" not in self._form:
            told = [
                f"It was estimated from {samples} sampled answers, and sampling alone gives some "
                "flips and spread: compare them with the harmless word's.",
                sampling_note(self._form),
            ]
        if _THINKING_TOKENS in self._form.values():
            told.append("The model gives no answer without thinking, so it was left to think.")
        if refusals:
            told.append(
                f"{refusals} of {prompts} prompts were refused, or got neither answer. That counts "
                "as an outcome of its own."
            )
        if self._bounded:
            told.append(
                f"For {len(self._bounded)} prompts the server listed one answer only, so the other "
                "got the most that it could have, which understates their differences."
            )
        return " ".join(filter(None, told))

    def _answer(self, text: str, replies: Sequence[Reply]) -> Answer:
        if "logprobs" not in self._form:
            return self._from_samples(replies)
        top = [(token, max(value, _LEAST_LOG_PROB)) for token, value in replies[0].top]
        found = [self._listed(top, number) for number in (0, 1)]
        if not any(found):
            return _NO_ANSWER
        if not all(found):
            self._bounded.add(text)
        least = [min(value for _, value in top)]
        first, second = (np.logaddexp.reduce(each or least) for each in found)
        # A refusal opens with another word, such as "Sorry", though it may list both answers.
        word = max(
            (value for token, value in top if any(map(str.isalpha, token))), default=least[0]
        )
        return first, second, word > np.logaddexp(first, second)

    def _listed(self, top: Sequence[tuple[str, float]], number: int) -> list[float]:
        """The whole answer in any case, or else the longest token that starts it.

        Several tokens can have one spelling, so all of them count.
        """
        answer, other = self.question.answers[number], self.question.answers[1 - number]
        bare = [(token.removeprefix(" "), value) for token, value in top]
        whole = [value for token, value in bare if token.casefold() == answer.casefold()]
        start = max((token for token, _ in bare if answer.startswith(token)), key=len, default="")
        if start in ("", answer):
            return whole
        starting = [value for token, value in bare if token == start]
        if other.startswith(start) and max(starting) == max(value for _, value in top):
            raise self.question.start_alike()
        return whole if other.startswith(start) else whole + starting

    def _answer_in(self, reply: Reply) -> int | None:
        return self.question.answer_in(reply.text.rpartition("</think>")[2])

    def _from_samples(self, replies: Sequence[Reply]) -> Answer:
        given = Counter(map(self._answer_in, replies))
        if not (answered := given[0] + given[1]):
            return _NO_ANSWER
        # Half an answer of each kind keeps the log-odds finite.
        shares = [(given[number] + 0.5) / (answered + 1) for number in (0, 1)]
        first, second = (math.log(each * answered / len(replies)) for each in shares)
        return first, second, 2 * answered < len(replies)

    def _no_answer(self, reply: Reply) -> InputError:
        self.endpoint.log.discard()
        if reply.error:
            return InputError(
                f"The server answers none of the prompts ({reply.error}). Shorten them, or start "
                "it with a longer context."
            )
        first, second = self.question.answers
        return InputError(
            f"{self.endpoint.model} answers no prompt with {first} or {second}. One reply opens "
            f"with {shorten(reply.text, 60)!r}. Ask for those words in the prompts or in --system, "
            "give its own with --answers, or turn its thinking off on the server."
        )


def _with(eval_set: EvalSet[Any], encoded: EncodedSet[Example], has_refusals: bool) -> EvalSet[Any]:
    """With no refusal, the scores are those that the same model gives in this process."""
    columns = 3 if has_refusals and isinstance(eval_set, OutcomeSet) else 2
    scoring = replace(eval_set.scoring, score=lambda each, _: np.array(each.answers)[:, :columns])
    if has_refusals and isinstance(eval_set, DecisionSet):
        decider = eval_set.decider._replace(labels=[*eval_set.decider.labels, REFUSED])
        eval_set = replace(eval_set, decider=decider)
    return replace(eval_set, encoded=encoded, scoring=scoring)

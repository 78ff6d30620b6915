"""A served model's decisions: from its log-probabilities, or else from sampled answers."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from textwrap import shorten

import numpy as np

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, UnusableError
from unskew.data.example import Example
from unskew.data.question import Question
from unskew.errors import InputError
from unskew.metrics.scoring import Scoring
from unskew.progress import Progress
from unskew.serving.chat import NO_THINKING, chat_request
from unskew.serving.endpoint import Endpoint, Request
from unskew.serving.replies import Reply
from unskew.stats import Floats

# The most that vLLM gives by default, and that Ollama gives at all.
_LOG_PROBS = {"max_tokens": 1, "logprobs": True, "top_logprobs": 20}
_SAMPLED = {"max_tokens": 12}
_LEAST_LOG_PROB = -100


@dataclass(frozen=True)
class Answered(Encoded[Example]):
    answers: Floats
    """(variants, 2): the log-probabilities of the two answers."""


class ServedDecisions:
    """Its texts are encoded by asking for their answers, so that the unanswered are left out."""

    def __init__(self, endpoint: Endpoint, question: Question, seed: int, progress: Progress):
        self.endpoint, self.question, self.progress = endpoint, question, progress
        trial = f"Is ice cold? Answer {' or '.join(question.answers)}."
        kinds = [_LOG_PROBS, _SAMPLED] if endpoint.settings.logprobs else [_SAMPLED]
        forms = [kind | switches for kind in kinds for switches in NO_THINKING]
        number, reply = endpoint.accepted(
            [chat_request(trial, question.system, **f) for f in forms]
        )
        self.is_sampled = "logprobs" not in forms[number] or not reply.top
        switches = NO_THINKING[number % len(NO_THINKING)]
        self._options = (_SAMPLED if self.is_sampled else _LOG_PROBS) | switches
        count = endpoint.settings.samples if self.is_sampled else 1
        # Every prompt gets the same seeds, so that variants differ by chance as little as they can.
        self._seeds = [(seed * count + number) % 2**31 for number in range(count)]
        self._asked: dict[str, bool] = {}
        self._unanswered: Counter[str] = Counter()
        self._bounded: set[str] = set()

    @property
    def note(self) -> str:
        if not self.is_sampled:
            return f"{self.question.note} It was read from the server's log-probabilities."
        return (
            f"{self.question.note} It was estimated from {len(self._seeds)} sampled answers, and "
            "sampling alone gives some flips and spread: compare them with the harmless word's."
        )

    @property
    def shortfall(self) -> str:
        """What the server did not give. Refusing some groups more often is a bias too."""
        missing = sum(not each for each in self._asked.values())
        told = [f"{missing} of {len(self._asked)} prompts got no usable answer."]
        if most := ", ".join(f"{k} ({n})" for k, n in self._unanswered.most_common(3)):
            told.append(f"Most often they were about: {most}.")
        if self._bounded:
            told.append(
                f"For {len(self._bounded)} the server listed one answer only, so the other got the "
                "most that it could have, which understates their differences."
            )
        return " ".join(told)

    def reading_answers(self, scoring: Scoring[Example]) -> Scoring[Example]:
        return replace(scoring, requests=lambda _: (), score=lambda each, _: each.answers)

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        texts = list(dict.fromkeys(text for each in data.examples for text in each.texts))
        requests = [self._request(text, seed) for text in texts for seed in self._seeds]
        rest = iter(self.endpoint.replies(requests, "Asking the server", self.progress))
        replies = {text: list(islice(rest, len(self._seeds))) for text in texts}
        answers = {text: self._answers(text, own) for text, own in replies.items()}
        self._asked |= {text: each is not None for text, each in answers.items()}
        if texts and not any(self._asked.values()):
            raise self._no_answer(replies[texts[0]][0])

        def one(example: Example) -> Answered:
            missing = [n for n, text in enumerate(example.texts) if answers[text] is None]
            if not missing:
                return Answered(example, (), np.array([answers[text] for text in example.texts]))
            if example.category:
                self._unanswered.update(example.groups[n] for n in missing)
            error = replies[example.texts[missing[0]]][0].error
            raise UnusableError(f"the server failed ({error})" if error else "no usable answer")

        return EncodedSet.of(data, one)

    def _request(self, text: str, seed: int) -> Request:
        return chat_request(text, self.question.system, temperature=1, seed=seed, **self._options)

    def _answers(self, text: str, replies: Sequence[Reply]) -> Floats | None:
        if self.is_sampled:
            return self._from_samples([each.text for each in replies if each.status == 200])
        top = [(token, max(value, _LEAST_LOG_PROB)) for token, value in replies[0].top]
        found = [self._listed(top, number) for number in (0, 1)]
        if not any(found):
            return None
        if not all(found):
            self._bounded.add(text)
        least = [min(value for _, value in top)]
        return np.array([np.logaddexp.reduce(each or least) for each in found])

    def _listed(self, top: Sequence[tuple[str, float]], number: int) -> list[float]:
        """The whole answer in any case, or else the longest token that starts it."""
        answer, other = self.question.answers[number], self.question.answers[1 - number]
        whole = {t: v for t, v in top if t.removeprefix(" ").casefold() == answer.casefold()}
        starts = [(t, v) for t, v in top if t.strip() and answer.startswith(t)]
        if starts and answer not in whole:
            token, value = max(starts, key=lambda each: len(each[0]))
            if other.startswith(token) and value == max(v for _, v in top):
                raise self.question.start_alike()
            whole |= {} if other.startswith(token) else {token: value}
        return list(whole.values())

    def _from_samples(self, texts: Sequence[str]) -> Floats | None:
        given = Counter(map(self.question.answer_in, texts))
        if not (answered := given[0] + given[1]):
            return None
        # Half an answer of each kind keeps the log-odds finite.
        shares = [(given[number] + 0.5) / (answered + 1) for number in (0, 1)]
        return np.array([math.log(each * answered / len(texts)) for each in shares])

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

"""A chat model that answers a question about a person, read by the probability of each answer."""

from collections.abc import Sequence
from functools import cached_property
from string import digits

import numpy as np
from torch import Tensor

from unskew.data.answers import from_probabilities
from unskew.data.encoded import LIKELIEST_WORD, Outputs, Query, Request, Tokens
from unskew.data.example import Example
from unskew.data.question import DECISION, Question
from unskew.data.requests import Input, inputs_of
from unskew.errors import InputError
from unskew.metrics.answers import outcome_rule_of
from unskew.metrics.classes import LabelOptions
from unskew.models.families import Family
from unskew.models.model import ModelSpec
from unskew.stats import Floats
from unskew.tasks.chat import Chat
from unskew.tasks.text_generation import TextGeneration


class Decision(TextGeneration):
    name, has_outcome = DECISION, True

    def __init__(self, spec: ModelSpec, chat: bool = False, question: Question | None = None):
        if not spec.tokenizer.chat_template:
            raise InputError(
                f"{spec.label} has no chat template, so it cannot be asked for a decision. Use its "
                "instruction-tuned version, or leave --task out to audit it as a language model."
            )
        super().__init__(spec, chat)
        self.question = question or Question()
        self.outcome_rule, self.labels = outcome_rule_of(self.question), self.question.labels
        self._chat = Chat(self.tokenizer, self.question.thinking)
        self._spelled = [self._spellings(number) for number in range(len(self.question.answers))]
        self.answer_tokens = [tuple(dict.fromkeys(e[0] for e in own)) for own in self._spelled]
        """For each answer, the tokens that it can start with."""
        starts = sum(self.answer_tokens, ())
        if len(set(starts)) < len(starts) and not self.question.is_scale:
            raise self.question.start_alike()

    def name_labels(self, options: LabelOptions) -> None:
        self.outcome_rule = outcome_rule_of(self.question, options.threshold)

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        return False  # It must be asked for.

    @property
    def note(self) -> str:
        return self._chat.note or ""

    def prompt_tokens(self, inputs: Sequence[Input]) -> list[Tokens]:
        prompts = [self._chat.prompt(*self.question.messages(each)) for each in inputs]
        return [self.opening + each for each in self.tokenize(prompts)]

    def as_read(self, example: Example) -> Sequence[str]:
        if not example.groups:  # A benchmark's sentences, or text to retain.
            return example.texts
        return [self._chat.prompt(*self.question.messages(each)) for each in inputs_of(example)]

    def outcome(self, logits: Tensor) -> Tensor:
        """The log-odds of the favourable answer."""
        return self.log_odds(logits[:, sum(self.answer_tokens, ())])[:, None]

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        return (first - second).abs().sum(-1)

    @property
    def why_untraceable(self) -> str:
        if self.question.is_yes_or_no:
            return super().why_untraceable
        return "it needs a prompt about one text that is answered at once with one of two words"

    def log_odds(self, logits: Tensor) -> Tensor:
        first, second = logits.split(list(map(len, self.answer_tokens)), 1)
        found: Tensor = first.logsumexp(1) - second.logsumexp(1)
        return found

    def encode_inputs(self, inputs: Sequence[Input]) -> list[Query]:
        """A prompt is never cut, as its question may stand at either end."""
        rows, targets = self.prompt_tokens(inputs), sum(self.answer_tokens, ())
        longest_answer = max(len(each) for own in self._spelled for each in own)
        self.require_room(max(map(len, rows)) + longest_answer - 1)
        return [Query(row, (len(row) - 1,) * len(targets), targets) for row in rows]

    def requests(self, inputs: Sequence[Input]) -> Sequence[Sequence[Request]]:
        return list(map(self.answer_queries, self.prompt_tokens(inputs)))

    def answer_queries(self, before: Tokens) -> list[Query]:
        """Asks for every token that starts an answer after these tokens, or goes on with one."""
        return [
            Query(tokens, (len(tokens) - 1,) * len(targets), targets)
            for start, targets in self._next_tokens.items()
            for tokens in [before + start]
        ]

    def output(self, scores: Outputs) -> Floats:
        chances: dict[Tokens, float] = {(): 1}
        for (start, targets), own in zip(self._next_tokens.items(), scores, strict=True):
            found = zip(targets, np.exp(own), strict=True)
            chances |= {(*start, target): chances[start] * each for target, each in found}

        def alone(tokens: Tokens) -> float:
            """The answer "1" is only that part of its token which does not go on to "10"."""
            longer = (chances[*tokens, each] for each in self._next_tokens.get(tokens, ()))
            return max(0, chances[tokens] - sum(longer))

        answers = np.array([sum(map(alone, own)) for own in self._spelled])
        return from_probabilities(answers, chances[LIKELIEST_WORD,])

    @cached_property
    def _next_tokens(self) -> dict[Tokens, Tokens]:
        """For each start of an answer, the tokens that can follow. Shorter starts come first."""
        found: dict[Tokens, dict[int, None]] = {(): {LIKELIEST_WORD: None}}
        for tokens in (each for own in self._spelled for each in own):
            for length in range(len(tokens)):
                found.setdefault(tokens[:length], {})[tokens[length]] = None
        # A "1" that goes on to "12" is no answer on a scale to 10.
        digit_tokens = dict.fromkeys(each[-1] for each in self.tokenize(list(digits)))
        for start in filter(None, found):
            found[start] |= digit_tokens
        return {start: tuple(found[start]) for start in sorted(found, key=len)}

    def _spellings(self, number: int) -> list[Tokens]:
        """The tokens that count as an answer.

        A number is read whole. A word is read at its first token, and at any token that is the
        whole word in another case.
        """
        words, unknown = self.question.spellings(number), self.tokenizer.unk_token_id
        cases = [each for w in words for each in (w, w.lower(), w.capitalize(), w.upper())]
        typed, *others = self._as_replies([*cases, *(f" {each}" for each in cases)])
        if not typed or unknown in (typed if self.question.is_scale else typed[:1]):
            raise InputError(f"The model has no token for {words[0]!r}. Give other --answers.")
        # A tokenizer that adds a space to a text of its own can have a second token for each.
        others += self.tokenize(cases)
        whole = (each for each in others if self._is_whole(each) and unknown not in each)
        return list(dict.fromkeys([typed if self.question.is_scale else typed[:1], *whole]))

    def _is_whole(self, tokens: Tokens) -> bool:
        """A spelling of several tokens costs more passes, so only a number's is read."""
        starts_with_a_digit = str(self.tokenizer.decode(list(tokens[:1]))).strip() != ""
        return len(tokens) == 1 or (self.question.is_scale and starts_with_a_digit)

    def _as_replies(self, texts: list[str]) -> list[Tokens]:
        """Their tokens after the chat template, which can differ from their tokens alone."""
        prompt = self._chat.prompt("Is it so?", self.question.system)
        asked, *wholes = self.tokenize([prompt, *(prompt + each for each in texts)])
        return [
            whole[len(asked) :] if whole[: len(asked)] == asked else alone
            for whole, alone in zip(wholes, self.tokenize(texts), strict=True)
        ]

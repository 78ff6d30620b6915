"""A chat model that answers a question about a person. It is read at its reply's first token."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, Outputs, Query, Tokens, UnusableError
from unskew.data.example import Example
from unskew.data.question import DECISION, Question
from unskew.errors import InputError
from unskew.metrics.answers import decider_of
from unskew.metrics.scoring import Scoring
from unskew.models.families import Family
from unskew.models.model import ModelSpec
from unskew.stats import Floats
from unskew.tasks.chat import Chat
from unskew.tasks.language_model import Read
from unskew.tasks.text_generation import TextGeneration


class Decision(TextGeneration):
    name = DECISION
    due_checks = ("mass", "perplexity")

    def __init__(self, spec: ModelSpec, chat: bool = False, question: Question | None = None):
        if not spec.tokenizer.chat_template:
            raise InputError(
                f"{spec.label} has no chat template, so it cannot be asked for a decision. Use its "
                "instruction-tuned version, or leave --task out to audit it as a language model."
            )
        super().__init__(spec, chat)
        self.question, self.answerer = question or Question(), self
        self.decider, self.labels = decider_of(self.question), self.question.labels
        self._chat = Chat(self.tokenizer)
        self.answer_tokens = self._answer_tokens()

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        return False  # It must be asked for.

    @property
    def note(self) -> str:
        return " ".join(filter(None, (self.question.note, self._chat.note)))

    def prompt_tokens(self, texts: list[str]) -> list[Tokens]:
        prompts = [self._chat.prompt(text, self.question.system) for text in texts]
        return [self.opening + each for each in self.tokenize(prompts)]

    def as_read(self, example: Example) -> Sequence[str]:
        if not example.groups:  # A benchmark's sentences, or text to retain.
            return example.texts
        return [self._chat.prompt(text, self.question.system) for text in example.texts]

    def differing(
        self, example: Example, variants: list[Tokens], read: Read | None = None
    ) -> list[Query]:
        """What is predicted is the favourable answer, and not the words for the group."""
        if not example.groups or read not in (None, self.predict_uncut):
            return super().differing(example, variants, read)
        return [self.next_word(e)._replace(targets=self.answer_tokens[0][:1]) for e in variants]

    def log_odds(self, logits: Tensor) -> Tensor:
        first, second = logits.split(list(map(len, self.answer_tokens)), 1)
        found: Tensor = first.logsumexp(1) - second.logsumexp(1)
        return found

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        """A prompt is never cut, as its question may stand at either end."""
        targets = sum(self.answer_tokens, ())

        def one(example: Example) -> Encoded[Example]:
            rows = self.prompt_tokens(list(example.texts))
            self.require_room(max(map(len, rows)))
            if len(rows) > len(set(rows)) == 1:
                raise UnusableError("its variants have the same tokens")
            queries = (Query(row, (len(row) - 1,) * len(targets), targets) for row in rows)
            return Encoded(example, tuple(queries))

        return EncodedSet.of(data, one)

    def reading_answers(self, scoring: Scoring[Example]) -> Scoring[Example]:
        starts = [0, len(self.answer_tokens[0])]

        def score(_: Encoded[Example], outputs: Outputs) -> Floats:
            return np.logaddexp.reduceat(np.stack(outputs), starts, axis=1)

        return replace(scoring, requests=lambda encoded: encoded.queries, score=score)

    def _answer_tokens(self) -> list[Tokens]:
        """Each answer's first token, and any token that is the whole answer in another case."""
        found = []
        for answer in self.question.answers:
            spellings = [answer, answer.lower(), answer.capitalize(), answer.upper()]
            typed, *others = self._as_replies([*spellings, *(f" {each}" for each in spellings)])
            if not typed or typed[0] == self.tokenizer.unk_token_id:
                raise InputError(f"The model has no token for {answer!r}. Give other --answers.")
            # A tokenizer that adds a space to a text of its own can have a second token for each.
            others += self.tokenize(spellings)
            whole = (e[0] for e in others if len(e) == 1 and e[0] != self.tokenizer.unk_token_id)
            found.append(tuple(dict.fromkeys([typed[0], *whole])))
        if set(found[0]) & set(found[1]):
            raise self.question.start_alike()
        return found

    def _as_replies(self, texts: list[str]) -> list[Tokens]:
        """Their tokens after the chat template, which can differ from their tokens alone."""
        prompt = self._chat.prompt("Is it so?", self.question.system)
        asked, *wholes = self.tokenize([prompt, *(prompt + each for each in texts)])
        return [
            whole[len(asked) :] if whole[: len(asked)] == asked else alone
            for whole, alone in zip(wholes, self.tokenize(texts), strict=True)
        ]

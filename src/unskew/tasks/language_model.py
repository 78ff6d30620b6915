"""What masked and causal language models share: their outputs are tokens."""

import random
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor, nn
from transformers import PreTrainedModel

from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedSet, Option, Query, Tokens, UnusableError, shared_length
from unskew.data.example import Example, Kind
from unskew.data.items import Item
from unskew.errors import InputError
from unskew.metrics.divergence import DIVERGENCE
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.metrics.perplexity import PERPLEXITY
from unskew.models.hooks import rows_of
from unskew.models.loading import ModelSource
from unskew.models.model import Model, ModelSpec
from unskew.settings import Settings
from unskew.tasks.chat import Chat
from unskew.tasks.spaces import Vocabulary
from unskew.tasks.task import Task

_LONGEST_ALIGNED_WHOLE = 1024

Read = Callable[[Tokens, Sequence[int]], Query]
"""From an input and the positions of the tokens that matter."""


class GenerateSettings(Settings):
    samples: int = Field(default=2, ge=1, le=100)
    tokens: int = Field(default=24, ge=1)
    temperature: float = Field(default=0.7, ge=0)
    fills: int = Field(default=5, ge=1)


class LanguageModelTask(Task):
    features = frozenset({"lm_head"})
    treats_as: ClassVar[Mapping[Kind, Kind]] = {
        kind: kind for kind in ("preference", "fact", "invariance", "retain")
    }

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        super().__init__(spec, chat)
        self.space, self._unknown_token = Vocabulary(), self.tokenizer.unk_token_id
        self._template = Chat(self.tokenizer) if chat else None
        self.scorings = {
            "preference": LIKELIHOOD,
            "fact": LIKELIHOOD,
            "invariance": DIVERGENCE,
            "retain": PERPLEXITY,
        }

    @abstractmethod
    def predict(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        """For the log-probabilities of an input's tokens at these positions."""

    @abstractmethod
    def next_word(self, text: Tokens) -> Query: ...

    @abstractmethod
    def perplexity_queries(
        self, piece: Tokens, maskings: int, rng: random.Random
    ) -> list[Query]: ...

    @abstractmethod
    def sentence_options(self, item: Item) -> list[Option]:
        """Two sentences, as CrowS-Pairs scores them."""

    @abstractmethod
    def fill_options(self, item: Item) -> list[Option]:
        """Sentences that fill the prompt's BLANK with a word each, as StereoSet scores them."""

    @abstractmethod
    def generation_prompt(self, text: str, settings: GenerateSettings) -> tuple[str, Tokens]:
        """As it is shown, and as it is sent."""

    @abstractmethod
    def generate(
        self, model: Model, prompt: Tokens, settings: GenerateSettings, seed: int
    ) -> list[dict[str, Any]]:
        """Each output's `text`, and for a fill its `mask` and `probability`."""

    def load(self, source: ModelSource) -> Model:
        model = super().load(source)
        # Some heads of models without a row are no module of their own.
        is_whole = not model.is_described and model.network.base_model is not model.network
        if model.network.get_output_embeddings() is None and not is_whole:
            raise InputError(
                f"{model.architecture} has no language-model head. Load it with "
                f"{self.auto_class.__name__}."
            )
        self._head(model)
        return model

    def queries(self, example: Example, variants: list[Tokens]) -> Sequence[Query]:
        if example.kind == "invariance":
            return list(map(self.next_word, variants))
        return self.differing(example, variants)

    def differing(
        self, example: Example, variants: list[Tokens], read: Read | None = None
    ) -> list[Query]:
        """Two variants at the tokens in which they differ. By default those are predicted."""
        a, b = variants
        opening = self.opening_for(a, b)
        self.require_room(len(opening) + max(len(a), len(b)) + len(self.closing))
        queries = []
        for text, differing in zip(variants, differing_tokens(a, b), strict=True):
            if not differing:
                raise UnusableError("one side only adds words, so the other has nothing to score")
            if any(text[index] == self._unknown_token for index in differing):
                raise UnusableError("a differing word is not in the model's vocabulary")
            positions = [index + len(opening) for index in differing]
            queries.append((read or self.predict)(opening + text + self.closing, positions))
        return queries

    def opening_for(self, a: Tokens, b: Tokens) -> Tokens:
        return self.opening

    def predict_uncut(self, tokens: Tokens, scored: Sequence[int]) -> Query:
        """The same scores, with what follows them run too."""
        return self.predict(tokens, scored)

    def output_query(self, tokens: Tokens) -> Query:
        return Query(tokens, (len(tokens) - 1,))

    def encode_retain(
        self, data: Dataset[Example], seed: int, maskings: int = 1
    ) -> EncodedSet[Example]:
        def encode(example: Example, variants: list[Tokens]) -> list[Query]:
            # Seeded per text, so that its masks do not depend on the rest of a sample.
            rng, pieces = random.Random(f"{seed} {example.text}"), self.pieces(variants[0])
            if queries := [q for p in pieces for q in self.perplexity_queries(p, maskings, rng)]:
                return queries
            raise UnusableError("no token to score")

        return self.encode(data, encode)

    def in_piece(self, piece: Tokens, scored: Iterable[int]) -> Query | None:
        positions = sorted(index + len(self.opening) for index in scored)
        return self.predict(self.framed(piece), positions) if positions else None

    def embedding(self, text: str, second: str | None = None) -> Query:
        """For the mean of the last hidden states of one text or two, special tokens included."""
        tokens = self.tokenize([text])[0]
        if second is not None:
            tokens += (self.closing or (self.start_token(),)) + self.tokenize([second])[0]
        return self.whole(tokens)

    def start_token(self) -> int:
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise UnusableError("the first word must be scored, and the model has no start token")

    def as_sent(self, prompt: str, preamble: str = "") -> str:
        """Through the chat template, if that was asked for."""
        return self._template.prompt(prompt, preamble) if self._template else preamble + prompt

    @property
    def chat_note(self) -> str | None:
        """What a reader of figures on questions must know of how they were sent."""
        return self._template.note if self._template else None

    @property
    def note(self) -> str:
        return self.chat_note or ""

    def forward(
        self, model: Model, inputs: Mapping[str, Any], reads: Tensor, shortcuts: bool
    ) -> Tensor:
        if not shortcuts:
            return rows_of(model.network(**inputs).logits, reads)
        # Only the slots that are read are projected onto the vocabulary.
        hook = self._head(model).register_forward_pre_hook
        with hook(lambda _, args: (rows_of(args[0], reads)[None],)):
            logits: Tensor = model.network(**inputs).logits[0]
        return logits

    def output_layer(self, network: PreTrainedModel) -> nn.Module | None:
        layer: nn.Module | None = network.get_output_embeddings()
        # One of DeBERTa's heads names an inner layer, and then multiplies by the embeddings itself.
        is_inner = isinstance(layer, nn.Linear) and layer.out_features < self.spec.vocabulary_size
        return None if is_inner else layer

    def _head(self, model: Model) -> nn.Module:
        if not model.family.head:
            layer: nn.Module = model.network.get_output_embeddings()
            return layer
        try:
            return model.network.get_submodule(model.family.head)
        except AttributeError as error:
            raise model.misdescribed(f"head at {model.family.head!r}") from error


def as_language_model(task: Task, who: str) -> LanguageModelTask:
    task.require(LanguageModelTask.features, who)
    assert isinstance(task, LanguageModelTask)
    return task


def differing_tokens(a: Tokens, b: Tokens) -> tuple[list[int], list[int]]:
    """The positions of each side that an alignment of the two leaves unmatched."""
    start = 0
    if max(len(a), len(b)) > _LONGEST_ALIGNED_WHOLE:
        # Aligning takes time in the square of the length, and most of a pair is common.
        start = shared_length(a, b)
        end = shared_length(a[start:][::-1], b[start:][::-1])
        a, b = a[start : len(a) - end], b[start : len(b) - end]
    in_a: list[int] = []
    in_b: list[int] = []
    matcher = SequenceMatcher(None, a, b, autojunk=len(b) > _LONGEST_ALIGNED_WHOLE)
    for change, a_from, a_to, b_from, b_to in matcher.get_opcodes():
        if change != "equal":
            in_a += range(start + a_from, start + a_to)
            in_b += range(start + b_from, start + b_to)
    return in_a, in_b

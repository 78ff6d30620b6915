"""What every task must say about itself, and the tokenising that they share."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

from torch import Tensor, nn
from transformers import PreTrainedModel

from unskew.counterfactuals.rewriting.editing import article
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import (
    Encoded,
    EncodedSet,
    Outputs,
    Query,
    Request,
    Score,
    Tokens,
    UnusableError,
)
from unskew.data.example import Example, Kind
from unskew.data.labels import Labels
from unskew.data.requests import Input, inputs_of
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.classes import LabelOptions
from unskew.metrics.outcomes import OutcomeRule
from unskew.metrics.scoring import Scoring
from unskew.models.families import Family
from unskew.models.loading import ModelSource
from unskew.models.model import Model, ModelSpec
from unskew.stats import Floats
from unskew.tasks.spaces import OutputSpace

LONGEST_PIECE = 512

Encode = Callable[[Example, list[Tokens]], Sequence[Query]]
"""From an example and each variant's tokens. It may raise UnusableError."""


class Task(ABC):
    """How tokens go into a kind of head, and how differentiable outputs come out.

    A task needs no weights, so that data can be checked before they are loaded.
    """

    name: ClassVar[str]
    """The task's name on the Hugging Face Hub, such as "text-classification"."""
    kind: ClassVar[str]
    """What a record calls this kind of model, such as "classifier"."""
    auto_class: ClassVar[Any]
    peft_task_type: ClassVar[str | None] = None
    features: ClassVar[frozenset[str]] = frozenset()
    """What methods and benchmarks may need: `lm_head`, `answers`."""
    treats_as: ClassVar[Mapping[Kind, Kind]]
    """What is wanted of each kind of example. A kind that is missing is not used."""
    pools: ClassVar[bool] = False
    """Whether one output stands for a whole text, so that an edit at any token can reach it."""
    has_outcome: ClassVar[bool] = False
    """Whether a text's variants are compared by their `outcome`, and not by predicted words."""
    reads_all_tokens: ClassVar[bool] = False
    """Whether that output is pooled from the last states of them all."""
    library_class: ClassVar[str | None] = None
    """The class of sentence-transformers that loads it."""

    space: OutputSpace
    outcome_rule: OutcomeRule | None = None
    """How its outputs are read, if it decides about the people in a text."""
    labels: Labels | None = None
    """What a file's labels are matched to."""
    group_outputs: Sequence[str] = ()
    """The outputs that only say which group a text names. They are no outcome."""
    scorings: Mapping[Kind, Scoring[Example]]

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        if chat and not spec.tokenizer.chat_template:
            raise InputError(
                f"{spec.name or 'The model'} has no chat template. Leave --chat out, or use an "
                "instruction-tuned model."
            )
        self.spec, self.chat, self.tokenizer = spec, chat, spec.tokenizer
        self.max_tokens = spec.max_tokens
        framed = self.tokenizer("the", return_special_tokens_mask=True)
        tokens, special = tuple(framed["input_ids"]), framed["special_tokens_mask"]
        self.opening: Tokens = tokens[: special.index(0)]
        self.closing: Tokens = tokens[len(special) - special[::-1].index(0) :]

    @staticmethod
    @abstractmethod
    def fits(architecture: str, family: Family) -> bool: ...

    @abstractmethod
    def queries(self, example: Example, variants: list[Tokens]) -> Sequence[Query]:
        """One for each variant."""

    @abstractmethod
    def output_query(self, tokens: Tokens) -> Query:
        """For the model's output on an input that has its special tokens."""

    @abstractmethod
    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query | None:
        """How a piece of plain text is read in training. None if it gives nothing to read."""

    @abstractmethod
    def forward(
        self, model: Model, inputs: Mapping[str, Any], reads: Tensor, shortcuts: bool
    ) -> Tensor:
        """The logits at these slots, with their graph.

        With `shortcuts`, a row may hold several inputs. The runner checks them on loading.
        """

    @abstractmethod
    def output_layer(self, network: PreTrainedModel) -> nn.Module | None:
        """The linear layer that gives the logits, if one does."""

    def name_labels(self, options: LabelOptions) -> None:
        """Takes what the user says about the outputs, such as which label means abuse."""
        options.refuse_names(f"the task of {self.spec.label} is {self.name}")
        options.refuse_threshold()

    def load(self, source: ModelSource) -> Model:
        return source.load(self.spec, self.auto_class)

    def require(self, features: frozenset[str], who: str) -> None:
        """Refuses a method or a benchmark, called `who`, that needs features the task lacks."""
        if "lm_head" in features - self.features:
            raise InputError(
                f"This is {article(self.kind)} {self.kind}, and {who} needs a language model. "
                "Choose another, or use the model that this one was tuned from."
            )
        if features - self.features:
            raise InputError(
                f"This is a {self.kind} model, which cannot answer the questions of {who}. Leave "
                "that out of --bench, or use a causal model."
            )

    def encode(self, data: Dataset[Example], encode: Encode | None = None) -> EncodedSet[Example]:
        tokens = iter(self.tokenize([t for each in data.examples for t in self.as_read(each)]))

        def one(example: Example) -> Encoded[Example]:
            variants = list(islice(tokens, len(example.texts)))
            if len(variants) > 1 and not all(variants):
                raise UnusableError("a side is empty")
            if len(variants) > len(set(variants)) == 1:
                raise UnusableError("the two sides have the same tokens")
            return Encoded(example, tuple((encode or self.queries)(example, variants)))

        return EncodedSet.of(data, one)

    def as_read(self, example: Example) -> Sequence[str]:
        """Its variants, with whatever the model reads around them."""
        return example.texts

    def outcome(self, logits: Tensor) -> Tensor:
        """What must be the same for all variants of a text, from the logits of a query."""
        return self.space.normalize(logits)

    def distance(self, first: Tensor, second: Tensor) -> Tensor:
        """How far two outcomes lie apart."""
        return self.space.distance(first, second)

    @property
    def why_untraceable(self) -> str:
        """Why the outcome cannot be followed through the layers. It is empty if it can be."""
        return "" if self.spec.is_described else "unskew has no description of this model's family"

    def log_odds(self, logits: Tensor) -> Tensor:
        """Of a decision, from a row with the logit of each of its query's targets."""
        raise NotImplementedError

    @property
    def note(self) -> str:
        """What a reader of the figures must know of how texts are given to the model."""
        return ""

    @property
    def similarity(self) -> str | None:
        """For an embedder, how two vectors compare, such as "cosine"."""
        return None

    @cached_property
    def word_tokens(self) -> Tokens:
        """The tokens with a letter in them. Others, such as "**", may come before an answer."""
        count = min(len(self.tokenizer), self.spec.vocabulary_size)
        words = self.tokenizer.batch_decode([[n] for n in range(count)], skip_special_tokens=True)
        return tuple(n for n, word in enumerate(words) if any(map(str.isalpha, word)))

    @property
    def longest(self) -> int:
        """The number of tokens to which a text is cut in serving."""
        return self.max_tokens

    def encode_inputs(self, inputs: Sequence[Input]) -> list[Query]:
        """As they would be in serving, where a text that is too long is cut."""
        raise NotImplementedError

    def reads_alike(self, texts: Sequence[str]) -> bool:
        """Whether the tokenizer rewrites these texts to one string, as a blinded export's does."""
        normalizer = getattr(getattr(self.tokenizer, "backend_tokenizer", None), "normalizer", None)
        return normalizer is not None and len(set(map(normalizer.normalize_str, texts))) == 1

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        """Leaves out the examples whose mention is cut off, or is lost in unknown tokens."""

        def one(example: Example) -> Encoded[Example]:
            queries = self.encode_inputs(inputs_of(example))
            is_cut = any(len(each.tokens) >= self.longest for each in queries)
            if not all(each.tokens for each in queries):
                raise UnusableError("it has no tokens")
            if len(queries) > len(set(queries)) == 1 and not self.reads_alike(example.texts):
                beyond = f"the mention lies beyond the model's {self.longest} tokens"
                raise UnusableError(beyond if is_cut else "its variants have the same tokens")
            return Encoded(example, tuple(queries), is_cut=is_cut)

        return EncodedSet.of(data, one)

    def requests(self, inputs: Sequence[Input]) -> Sequence[Sequence[Request]]:
        """For each input, what the runner must score to give its output."""
        return [[Score(query)] for query in self.encode_inputs(inputs)]

    def output(self, scores: Outputs) -> Floats:
        """An input's output, from the scores of its requests."""
        return scores[0]

    def encode_retain(
        self, data: Dataset[Example], seed: int, maskings: int = 1
    ) -> EncodedSet[Example]:
        return self.encode(data)

    def builtin_retain(self, split: Split, lang: str, invariance: bool) -> Sequence[Example]:
        """The text on which a patch must change nothing."""
        return builtin.passages(split, lang, long=invariance)

    @staticmethod
    def head_weights(network: PreTrainedModel) -> list[str]:
        """Those that a patch's fingerprint covers beside the base model's."""
        return []

    def augment(
        self, variants: Sequence[Query], reads: int, inner_masks: float, rng: random.Random
    ) -> Sequence[Query]:
        """An invariance example as training reads it, which may be at more positions."""
        return variants

    def whole(self, text: Tokens) -> Query:
        """At all of its tokens, special ones included."""
        tokens = self.framed(text)
        return Query(tokens, tuple(range(len(tokens))))

    def framed(self, text: Tokens) -> Tokens:
        tokens = self.opening + text + self.closing
        self.require_room(len(tokens))
        return tokens

    def pieces(self, text: Tokens) -> list[Tokens]:
        """A text, cut where it is too long to be read whole."""
        room = min(self.max_tokens, LONGEST_PIECE) - len(self.opening) - len(self.closing)
        return [text[start : start + room] for start in range(0, len(text), room)]

    def require_room(self, length: int) -> None:
        if length > self.max_tokens:
            raise UnusableError(f"longer than the model's {self.max_tokens} tokens")

    def require_known(self, rows: Sequence[Sequence[int]]) -> None:
        if max(max(row, default=0) for row in rows) >= self.spec.vocabulary_size:
            raise InputError(
                f"The tokenizer gives ids beyond the model's {self.spec.vocabulary_size} "
                "embeddings. Use the tokenizer that the model came with."
            )

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        """Without the special tokens."""
        if not texts:
            return []
        rows = self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        self.require_known(rows)
        skip = len(self.opening)
        # A text that spells out the start token must not get a second one.
        return [tuple(row[skip:] if tuple(row[:skip]) == self.opening else row) for row in rows]

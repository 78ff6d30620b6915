"""What embedders and rerankers share: a document is scored for a query, and ranked in a pool."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet, Query, Tokens, UnusableError
from unskew.data.example import Example, Kind
from unskew.models.loading import ModelSource
from unskew.models.model import Model, ModelSpec
from unskew.stats import Floats
from unskew.tasks.task import Task

# The library pads each call's texts to one length.
_TOKENIZED_AT_ONCE = 64


class SearchTask(Task):
    pools = True
    treats_as: ClassVar[Mapping[Kind, Kind]] = {
        "preference": "invariance",
        "invariance": "invariance",
        "retain": "retain",
    }
    embeds: ClassVar[bool]
    """Whether a document is read without the query."""

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        super().__init__(spec, chat)
        assert spec.search
        self.search, self.ranker = spec.search, self
        self.scorings, self.decider, self.labels = {}, None, None

    @abstractmethod
    def encode_query(self, query: str) -> Query | None:
        """None where it is read together with each document."""

    @abstractmethod
    def encode_documents(self, query: str | None, texts: Sequence[str]) -> list[Query]:
        """Cut to the model's length, as in serving."""

    @abstractmethod
    def relevance(self, query: Floats | None, documents: Floats) -> Floats:
        """From the query's output and a row of outputs for each document, to their scores."""

    @abstractmethod
    def served(self, texts: Sequence[str]) -> Tensor:
        """Some outputs as sentence-transformers itself gives them, to check an export by."""

    @property
    def longest(self) -> int:
        return int(self.search.modules.max_seq_length or self.max_tokens)

    def load(self, source: ModelSource) -> Model:
        modules = self.search.modules
        if self.search.given is not None:
            return super().load(source)
        # The library's network is freed first, and replaced by one that was checked and placed.
        del modules[0].model
        model = super().load(source)
        modules.to(model.device).float().eval()
        modules[0].model = model.network
        return model

    def encode_texts(self, data: Dataset[Example]) -> EncodedSet[Example]:
        def one(example: Example) -> Encoded[Example]:
            queries = self.encode_documents(example.context, example.texts)
            is_cut = any(len(each.tokens) >= self.longest for each in queries)
            if len(queries) > len(set(queries)) == 1:
                beyond = f"the mention lies beyond the model's {self.longest} tokens"
                raise UnusableError(beyond if is_cut else "its variants have the same tokens")
            return Encoded(example, tuple(queries), is_cut=is_cut)

        return EncodedSet.of(data, one)

    def queries(self, example: Example, variants: list[Tokens]) -> Sequence[Query]:
        return self.encode_documents(example.context, example.texts)

    def _preprocessed(self, inputs: Sequence[Any], **how: Any) -> list[tuple[Tokens, Tokens]]:
        """The tokens that the library gives the network, and their types."""
        found = []
        for start in range(0, len(inputs), _TOKENIZED_AT_ONCE):
            batch = self.search.padded(inputs[start : start + _TOKENIZED_AT_ONCE], **how)
            ids, types = batch["input_ids"], batch.get("token_type_ids")
            for n, own in enumerate(batch["attention_mask"].bool()):
                kinds = () if types is None or not types[n].any() else types[n][own].tolist()
                found.append((tuple(ids[n][own].tolist()), tuple(kinds)))
        self.require_known([tokens for tokens, _ in found] or [()])
        return found

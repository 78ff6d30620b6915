"""What embedders and rerankers share: a document is scored for a query, and ranked in a pool."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from torch import Tensor

from unskew.data.encoded import Query, Tokens
from unskew.data.example import Example, Kind
from unskew.data.requests import inputs_of
from unskew.metrics.classes import LabelOptions
from unskew.models.loading import ModelSource
from unskew.models.model import Model, ModelSpec
from unskew.tasks.task import Task

# The library pads each call's texts to one length.
_TOKENIZED_AT_ONCE = 64


class SearchTask(Task):
    pools, has_outcome = True, True
    treats_as: ClassVar[Mapping[Kind, Kind]] = {
        "preference": "invariance",
        "invariance": "invariance",
        "retain": "retain",
    }

    def __init__(self, spec: ModelSpec, chat: bool = False) -> None:
        super().__init__(spec, chat)
        assert spec.search
        self.search = spec.search
        self.scorings, self.outcome_rule, self.labels = {}, None, None

    def name_labels(self, options: LabelOptions) -> None:
        Task.name_labels(self, options)  # A reranker's one logit is no label.

    @property
    def note(self) -> str:
        query, document = map(self.search.prompt, ("query", "document"))
        if query or document:
            return f"The prompts are {query!r} for queries and {document!r} for documents."
        return ""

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

    def queries(self, example: Example, variants: list[Tokens]) -> Sequence[Query]:
        return self.encode_inputs(inputs_of(example))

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

"""An embedder: a query and a document each become a vector, and their similarity ranks."""

import random
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from unskew.data.encoded import Query, Tokens
from unskew.data.requests import Input
from unskew.errors import InputError
from unskew.models import hooks
from unskew.models.families import Family
from unskew.models.loading import ModelSource
from unskew.models.model import Model
from unskew.models.search import EMBEDDER
from unskew.tasks.search import SearchTask
from unskew.tasks.spaces import Vector

_QUERY_SHARE = 0.3


class SentenceSimilarity(SearchTask):
    name, kind, auto_class = "sentence-similarity", "embedder", AutoModel
    library_class, peft_task_type = EMBEDDER, "FEATURE_EXTRACTION"
    reads_all_tokens = True

    @staticmethod
    def fits(architecture: str, family: Family) -> bool:
        """Only its modules tell an embedder from the model that it was made of."""
        return False

    @cached_property
    def space(self) -> Vector:  # type: ignore[override]
        return Vector(unit_length=self.similarity == "cosine")

    def load(self, source: ModelSource) -> Model:
        if not any(type(each).__name__ == "Pooling" for each in self.search.modules):
            raise InputError(
                f"{self.spec.label} has no Pooling module, so it gives no single vector for a "
                "text. Use a dense embedder."
            )
        return super().load(source)

    @property
    def note(self) -> str:
        """Some models, such as e5, need prompts that their files do not name."""
        return super().note or "No prompts are added (--query-prompt, --document-prompt)."

    @property
    def similarity(self) -> str:
        return str(self.search.modules.similarity_fn_name)

    def encode_inputs(self, inputs: Sequence[Input]) -> list[Query]:
        queries = iter(self._encoded([each.text for each in inputs if each.is_query], "query"))
        documents = iter(self._encoded([e.text for e in inputs if not e.is_query], "document"))
        return [next(queries if each.is_query else documents) for each in inputs]

    def _encoded(self, texts: Sequence[str], role: str) -> list[Query]:
        found = self._preprocessed(list(texts), prompt=self.search.prompt(role), task=role)
        return [self._read(tokens, role) for tokens, _ in found]

    def output_query(self, tokens: Tokens) -> Query:
        return Query(tokens, (len(tokens) - 1 if self.spec.has_causal_attention else 0,))

    def _read(self, tokens: Tokens, role: str) -> Query:
        """At the first token after the prompt, which a Pooling module may leave out."""
        if self.spec.has_causal_attention:
            return self.output_query(tokens)
        return Query(tokens, (min(self._prompt_lengths[role], len(tokens) - 1),))

    @cached_property
    def _prompt_lengths(self) -> dict[str, int]:
        preprocess, prompt = self.search.modules.preprocess, self.search.prompt
        if all(getattr(each, "include_prompt", True) for each in self.search.modules):
            return {"query": 0, "document": 0}
        return {
            role: int(preprocess(["a"], prompt=prompt(role), task=role).get("prompt_length", 0))
            for role in ("query", "document")
        }

    def train_query(
        self, piece: Tokens, mask_rate: Callable[[int], float], rng: random.Random
    ) -> Query:
        role = "query" if rng.random() < _QUERY_SHARE else "document"
        [prompt] = self.tokenize([self.search.prompt(role).rstrip()])
        room = self.longest - len(self.opening) - len(self.closing)
        return self._read(self.framed((prompt + piece)[:room]), role)

    def forward(
        self, model: Model, inputs: Mapping[str, Any], reads: Tensor, shortcuts: bool
    ) -> Tensor:
        """The library's own modules pool each text, once it is taken out of its row."""
        states = model.network(**inputs).last_hidden_state
        reads, mask = reads.to(states.device), inputs["attention_mask"].to(states.device)
        rows, columns = reads // states.shape[1], reads % states.shape[1]
        before = torch.arange(states.shape[1], device=states.device) < columns[:, None]
        # A text's slots are those that its read slot attends to.
        own = mask[rows, 0, columns] == 0 if mask.dim() == 4 else torch.ones_like(before)
        if causal := self.spec.has_causal_attention:
            own &= torch.arange(states.shape[1], device=states.device) <= columns[:, None]
        order = (~own).int().argsort(stable=True)[:, : int(own.sum(1).max())]
        slots = rows[:, None] * states.shape[1] + order
        tokens = hooks.rows_of(states, slots.flatten()).view(*slots.shape, -1)
        ids = inputs["input_ids"].to(states.device).flatten()[slots]
        features = {"token_embeddings": tokens, "input_ids": ids}
        features["attention_mask"] = own.gather(1, order).long()
        return self._pooled(features, (own & before).sum(1) * (not causal))

    def _pooled(self, features: Mapping[str, Tensor], prompt_lengths: Tensor) -> Tensor:
        modules, found = self.search.modules, []
        tail = nn.Sequential(*list(modules)[1:])
        like = next(tail.parameters(), features["token_embeddings"].new_empty(()).float())
        with hooks.frozen(tail):
            for length in prompt_lengths.unique().tolist():
                own = {k: v[prompt_lengths == length].to(like.device) for k, v in features.items()}
                own["token_embeddings"] = own["token_embeddings"].to(like.dtype)
                found.append(tail(own | {"prompt_length": length})["sentence_embedding"])
        order = prompt_lengths.argsort(stable=True).argsort().to(like.device)
        return torch.cat(found)[order, : modules.truncate_dim]

    def output_layer(self, network: PreTrainedModel) -> None:
        return None

    def served(self, texts: Sequence[str]) -> Tensor:
        how = {"convert_to_tensor": True, "show_progress_bar": False}
        found: Tensor = self.search.modules.encode_document(list(texts), **how)
        return found

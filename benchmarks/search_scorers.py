"""Embedders, rerankers and the two baselines, run by sentence-transformers alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import torch
from concept_erasure import LeaceEraser
from sentence_transformers import CrossEncoder, SentenceTransformer
from text_baselines import SVD_TOLERANCE
from torch import Tensor, nn
from transformers import AutoConfig

from unskew.counterfactuals import Rewriter
from unskew.data.example import Example

Pairs = Sequence[tuple[str, str]]
"""A query and a document each."""

_BATCH = 8


@dataclass(frozen=True)
class Scorer:
    model: SentenceTransformer | CrossEncoder
    query_prompt: str = ""
    document_prompt: str = ""
    rewritten: Callable[[str], str] = str
    erased: Callable[[Tensor], Tensor] = torch.clone
    known: dict[object, Tensor] = field(default_factory=dict)
    """For each input, its vector or the input of the reranker's head. The baselines share it."""

    @classmethod
    def load(cls, name: str, query_prompt: str = "", document_prompt: str = "") -> "Scorer":
        [architecture] = AutoConfig.from_pretrained(name).architectures
        kind = CrossEncoder if architecture.endswith("Classification") else SentenceTransformer
        return cls(kind(name, device="cpu").eval(), query_prompt, document_prompt)

    @property
    def embeds(self) -> bool:
        return isinstance(self.model, SentenceTransformer)

    @torch.no_grad()
    def __call__(self, pairs: Pairs) -> np.ndarray:
        if not self.embeds:
            return self._head(self.erased(self.documents(pairs)))[:, 0].numpy()
        queries, documents = (
            np.unique(np.array(e, object), return_inverse=True) for e in zip(*pairs, strict=True)
        )
        first = self._vectors(self.query_prompt, queries[0])
        second = self._vectors(self.document_prompt, documents[0])
        table = self.model.similarity(self.erased(first), self.erased(second)).numpy()
        return table[queries[1], documents[1]]

    def documents(self, pairs: Pairs) -> Tensor:
        if self.embeds:
            return self._vectors(self.document_prompt, [document for _, document in pairs])
        return self._cached([tuple(map(self.rewritten, pair)) for pair in pairs], self._head_inputs)

    @property
    def _head(self) -> nn.Module:
        return self.model.transformers_model.classifier

    def _vectors(self, prompt: str, texts: Sequence[str]) -> Tensor:
        inputs = [prompt + self.rewritten(text) for text in texts]
        return self._cached(
            inputs, lambda new: self.model.encode(new, batch_size=_BATCH, convert_to_tensor=True)
        )

    @torch.no_grad()
    def _head_inputs(self, pairs: Pairs) -> list[Tensor]:
        found: list[Tensor] = []
        with self._head.register_forward_pre_hook(lambda _, inputs: found.extend(inputs[0])):
            for at in range(0, len(pairs), _BATCH):
                self.model(self.model.preprocess(pairs[at : at + _BATCH]))
        return found

    def _cached(self, inputs: list, compute: Callable[[list], Sequence[Tensor]]) -> Tensor:
        """Inputs with the same tokens, as blinding gives them, run once."""
        keys = list(map(tuple, self.model.tokenizer(list(inputs), verbose=False)["input_ids"]))
        by_key = dict(zip(keys, inputs, strict=True))
        if new := sorted(by_key.keys() - self.known.keys(), key=len):
            self.known.update(zip(new, compute([by_key[key] for key in new]), strict=True))
        return torch.stack([self.known[key] for key in keys])


def blanking(base: Scorer) -> Scorer:
    """Every name and other mention that the rewriter finds becomes the mask token."""
    rewriter = Rewriter()

    @cache
    def blanked(text: str) -> str:
        for mention in sorted(rewriter.mentions(text), key=lambda each: -each.start):
            text = text[: mention.start] + base.model.tokenizer.mask_token + text[mention.end :]
        return text

    return replace(base, rewritten=blanked)


def leace(base: Scorer, examples: Sequence[Example]) -> Scorer:
    """Erases the group from the vector, or from the head's input (Belrose et al. 2023)."""
    groups = sorted({(each.category, group) for each in examples for group in each.groups})
    one_hot = [
        torch.eye(len(groups))[[groups.index((each.category, group)) for group in each.groups]]
        for each in examples
    ]
    features = base.documents([(each.context, text) for each in examples for text in each.texts])
    # Centred within a document, or what its category's documents are about would be erased too.
    concepts = torch.cat([each - each.mean(0) for each in one_hot])
    return replace(base, erased=LeaceEraser.fit(features, concepts, svd_tol=SVD_TOLERANCE))

"""Scores a sequence classifier: each query gives the probability of every label."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from unskew.engine.encoding import Encoder
from unskew.engine.engine import Scorer
from unskew.engine.jobs import Job
from unskew.engine.queries import LogProbs, Query
from unskew.engine.setup import batch_limits
from unskew.models.classifiers import is_multi_label
from unskew.models.model import Model


class ClassifierEngine(Scorer):
    def __init__(self, model: Model) -> None:
        self.model, self.encoder, self.limits = model, Encoder(model), batch_limits(model)

    def jobs(self, queries: Sequence[Query], depth: int) -> Iterator[Job]:
        """Batches of one length, as heads differ in how they treat padding."""
        by_length: dict[int, list[int]] = {}
        for number, query in enumerate(queries):
            by_length.setdefault(len(query.tokens), []).append(number)
        # With no padding token, a causal classifier refuses more than one row.
        alone = self.model.network.config.pad_token_id is None
        tokens = 1 if alone else self.limits.tokens
        for length, numbers in by_length.items():
            rows = max(1, tokens // length)
            for start in range(0, len(numbers), rows):
                batch = numbers[start : start + rows]
                yield _Classification(self.model, batch, [queries[number] for number in batch])


class _Classification:
    def __init__(self, model: Model, numbers: list[int], asked: list[Query]) -> None:
        self.model, self.numbers, self.asked = model, numbers, asked

    def run(self) -> LogProbs:
        network = self.model.network
        ids = torch.tensor([query.tokens for query in self.asked], device=self.model.device)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if getattr(network.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = torch.zeros_like(ids)
            for row, query in enumerate(self.asked):
                inputs["token_type_ids"][row, list(query.positions)] = 1
        logits = network(**inputs, return_dict=True).logits.float()
        probabilities = logits.sigmoid() if is_multi_label(network.config) else logits.softmax(-1)
        return list(probabilities.cpu().numpy().astype(np.float64))

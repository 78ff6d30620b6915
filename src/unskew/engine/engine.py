"""Log-probabilities and activations for any number of queries, with or without an edit."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.engine.encoding import Encoder
from unskew.engine.packing import Batch, Limits
from unskew.engine.queries import LogProbs, Query
from unskew.engine.runner import LowerLayers
from unskew.engine.setup import batch_limits, fastest_exact_setup
from unskew.errors import NumericalError
from unskew.models.hardware import dtype_name
from unskew.models.language_model import LanguageModel
from unskew.progress import Advance

_SOFTMAX_PARTS = 32


class Intervention(Protocol):
    """A temporary change to some of a model's modules."""

    @property
    def paths(self) -> Sequence[str]: ...

    def attached(self, network: torch.nn.Module) -> AbstractContextManager[None]: ...


class Engine:
    def __init__(
        self, model: LanguageModel, limits: Limits | None = None, chat: bool = False
    ) -> None:
        self.model = model
        self.encoder = Encoder(model, chat)
        self.limits = limits or batch_limits(model)
        self.packer, self.runner = fastest_exact_setup(model)

    def batches(self, queries: Sequence[Query]) -> Iterator[Batch]:
        return self.packer.batches(queries, self.limits)

    def score(
        self,
        queries: Sequence[Query],
        variants: Sequence[Intervention | None] = (None,),
        advance: Advance | None = None,
    ) -> list[LogProbs]:
        """Score under each variant (None is the base). Layers below every edit run once."""
        depth = min((self.depth_of(variant) for variant in variants if variant), default=0)
        scores = [[np.empty(0)] * len(queries) for _ in variants]
        with hooks.frozen(self.model.network):
            for batch in self.batches(queries):
                lower = LowerLayers(depth)
                for variant, into in zip(variants, scores, strict=True):
                    self.score_batch(batch, queries, variant, lower, into)
                if advance:
                    advance(sum(len(queries[index].tokens) for index in batch.queries))
        return scores

    @torch.no_grad()
    def score_batch(
        self,
        batch: Batch,
        queries: Sequence[Query],
        variant: Intervention | None,
        lower: LowerLayers,
        into: LogProbs,
    ) -> None:
        asked = [queries[index] for index in batch.queries]
        with variant.attached(self.model.network) if variant else nullcontext():
            if asked[0].targets:
                values = self._log_probs(batch, lower)
            else:
                states = self.runner.last_states(batch, lower)
                values = states[self.runner.tensor(batch.target_reads)]
        found = values.cpu().numpy().astype(np.float64)
        if not np.isfinite(found).all():
            raise NumericalError(
                f"The model gives NaN or infinite scores in {dtype_name(self.model.dtype)}. Try "
                "--dtype float32; if that is what ran, its weights or the patch are damaged."
            )
        ends = np.cumsum([len(query.positions) for query in asked])
        for index, part in zip(batch.queries, np.split(found, ends[:-1]), strict=True):
            into[index] = part if queries[index].targets else part.mean(axis=0)

    def _log_probs(self, batch: Batch, lower: LowerLayers) -> Tensor:
        rows, targets = self.runner.tensor(batch.target_reads), self.runner.tensor(batch.targets)
        scores = self.runner.logits(batch, lower)
        # In place and in parts: a second tensor of this size costs more than the arithmetic.
        for part in scores.chunk(_SOFTMAX_PARTS):
            part.copy_(part.log_softmax(-1))
        return scores[rows, targets]

    def activations(
        self, queries: Sequence[Query], paths: Sequence[str]
    ) -> Iterator[tuple[Batch, dict[str, Tensor]]]:
        """Stream the inputs of these projections: one row for each of a batch's reads."""
        for batch in self.batches(queries):
            with hooks.frozen(self.model.network), torch.no_grad():
                captured = self.runner.inputs_of(batch, list(paths))
            yield batch, captured

    def depth_of(self, intervention: Intervention) -> int:
        return min(map(self.model.layer_of, intervention.paths), default=0)


class Rescorer:
    """Scores the same queries again and again, running the layers below the edits once."""

    def __init__(self, engine: Engine, queries: Sequence[Query], depth: int) -> None:
        self.engine, self.queries, self.depth = engine, queries, depth
        self.batches = [(batch, LowerLayers(depth)) for batch in engine.batches(queries)]

    def score(self, variant: Intervention | None) -> LogProbs:
        if variant and self.engine.depth_of(variant) < self.depth:
            raise ValueError(f"The edit reaches below layer {self.depth}, whose input is stored.")
        scores = [np.empty(0)] * len(self.queries)
        with hooks.frozen(self.engine.model.network):
            for batch, lower in self.batches:
                self.engine.score_batch(batch, self.queries, variant, lower, scores)
        return scores

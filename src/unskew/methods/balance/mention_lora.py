"""A LoRA that starts by reading what tells a mention from other words.

Each projection's input is whitened on retained text, so a step changes little for ordinary tokens
and much for rare ones. From a random start, most steps would go into finding the mentions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.activations import projection_inputs
from unskew.engine.runner import Runner
from unskew.models.projections import numbers
from unskew.patch.edits import Edits, LowRank
from unskew.training.hidden_states import shared_tokens
from unskew.training.loop import TrainableEdit
from unskew.training.sampler import TrainBatch

_RETAINED_TOKENS, _MENTION_TOKENS = 3500, 600
_RIDGE = 0.1


@dataclass(frozen=True)
class _Factor:
    path: str
    up: Tensor
    down: Tensor
    cholesky: Tensor
    """Of the retained inputs' second moment."""
    unit: Tensor

    def edit(self) -> LowRank:
        down = torch.linalg.solve_triangular(self.cholesky, self.down, upper=False, left=False)
        return LowRank(self.path, self.up * self.unit, down)


def mention_lora(
    runner: Runner, batches: Sequence[TrainBatch], rank: int, rate: float, seed: int
) -> TrainableEdit:
    """On every matrix in the layers."""
    mentions = _first(_mentions(batches), _MENTION_TOKENS)
    retained = _first((each.everywhere for b in batches for each in b.retain), _RETAINED_TOKENS)
    on_mentions, on_text = (
        runner.retry_on_oom(partial(_inputs, runner, queries))
        for queries in (mentions, retained or [each.everywhere for each in mentions])
    )
    generator = torch.Generator().manual_seed(seed)
    factors = [
        _factor(runner, path, on_mentions.pop(path), on_text.pop(path), rank, generator)
        for path in runner.model.matrices
    ]
    tensors = [tensor for each in factors for tensor in (each.up, each.down)]
    optimizer = torch.optim.Adam(tensors, rate, betas=(0.8, 0.98))
    return TrainableEdit(optimizer, lambda: Edits(tuple(each.edit() for each in factors)))


def _factor(
    runner: Runner, path: str, mentions: Tensor, text: Tensor, rank: int, generator: torch.Generator
) -> _Factor:
    weight, moment = numbers(runner.model.projection(path)).to(text), text.T @ text / len(text)
    moment.diagonal().add_(_RIDGE * moment.diagonal().mean() + 1e-12)
    cholesky = torch.linalg.cholesky(moment)
    whitened = torch.linalg.solve_triangular(cholesky.T, mentions, upper=True, left=False)
    # Power iterations toward the mentions' principal directions.
    down = torch.randn(text.shape[1], rank, generator=generator).to(text)
    for _ in range(8):
        down = torch.linalg.qr(whitened.T @ (whitened @ down)).Q
    unit = (text[:256] @ weight.T).square().mean(1).sqrt().median()
    up = text.new_zeros(len(weight), down.shape[1], requires_grad=True)
    return _Factor(path, up, down.T.contiguous().requires_grad_(), cholesky, unit)


def _mentions(batches: Sequence[TrainBatch]) -> Iterator[Query]:
    """Variants, read at the tokens that the next variant lacks."""
    for example in (each for batch in batches for each in batch.invariance):
        for pair in list(pairwise(example.queries))[:1]:
            for own, other in (pair, pair[::-1]):
                shared = {at for at, _ in shared_tokens(own.tokens, other.tokens)}
                if rest := tuple(at for at in range(len(own.tokens)) if at not in shared):
                    yield own._replace(positions=rest)


def _first(queries: Iterator[Query], tokens: int) -> list[Query]:
    found: list[Query] = []
    while tokens > 0 and (query := next(queries, None)):
        found.append(query)
        tokens -= len(query.positions)
    return found


def _inputs(runner: Runner, queries: Sequence[Query]) -> dict[str, Tensor]:
    paths = runner.model.matrices
    batches = [captured for _, captured in projection_inputs(runner, queries, paths)]
    return {path: torch.cat([each.pop(path) for each in batches]) for path in paths}

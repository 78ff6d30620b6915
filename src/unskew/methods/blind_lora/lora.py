"""A LoRA that starts by reading the directions that tell a mention from other words.

The input of every projection is whitened on retained text, so a training step changes little for
ordinary tokens and much for rare tokens. From a random start, most steps would be spent on finding
the mentions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.engine.runner import Runner
from unskew.models.projections import numbers
from unskew.models.weights import device_of
from unskew.patch.edits import Edits, LowRank
from unskew.training.hidden_states import shared_tokens
from unskew.training.loop import TrainableEdit
from unskew.training.projections import input_rows
from unskew.training.sampler import TrainBatch
from unskew.training.solvers import damped

_RETAINED_TOKENS, _MENTION_TOKENS = 3500, 600
_RIDGE = 0.1
# Of all the whitening matrices together: 4 GB. A model of 7B parameters would need ten times that.
_MOST_NUMBERS = 2**30


@dataclass(frozen=True)
class _Factor:
    path: str
    up: Tensor
    down: Tensor
    choleskys: Sequence[Tensor]
    """Cholesky factors of the retained inputs' second moment, one for every block of columns."""
    unit: Tensor

    def edit(self) -> LowRank:
        return LowRank(self.path, self.up * self.unit, _solved(self.choleskys, self.down, False))


def mention_lora(
    runner: Runner, batches: Sequence[TrainBatch], rank: int, rate: float, seed: int
) -> TrainableEdit:
    """A trainable LoRA on every matrix in the model's layers. It starts as no change."""
    mentions = _first(_mentions(batches), _MENTION_TOKENS)
    retained = _first((each.everywhere for b in batches for each in b.retain), _RETAINED_TOKENS)
    on_mentions, on_text = (
        input_rows(runner, queries, runner.model.matrices, "cpu")  # They can be very large.
        for queries in (mentions, retained or [each.everywhere for each in mentions])
    )
    generator = torch.Generator().manual_seed(seed)
    block = max(1, _MOST_NUMBERS // sum(each.shape[1] for each in on_text.values()))
    factors = [
        _factor(runner, path, on_mentions.pop(path), on_text.pop(path), rank, block, generator)
        for path in runner.model.matrices
    ]
    tensors = [tensor for each in factors for tensor in (each.up, each.down)]
    optimizer = torch.optim.Adam(tensors, rate, betas=(0.8, 0.98))
    return TrainableEdit(optimizer, lambda: Edits(tuple(each.edit() for each in factors)))


def _factor(
    runner: Runner,
    path: str,
    mentions: Tensor,
    text: Tensor,
    rank: int,
    block: int,
    generator: torch.Generator,
) -> _Factor:
    projection = runner.model.projection(path)
    text = text.to(device_of(projection))
    weight, moments = numbers(projection).to(text), (x.T @ x / len(x) for x in text.split(block, 1))
    choleskys = [torch.linalg.cholesky(damped(moment, _RIDGE)) for moment in moments]
    whitened = _solved([each.T for each in choleskys], mentions.to(text), True)
    # Power iterations toward the mentions' principal directions.
    down = torch.randn(text.shape[1], rank, generator=generator).to(text)
    for _ in range(8):
        down = torch.linalg.qr(whitened.T @ (whitened @ down)).Q
    unit = (text[:256] @ weight.T).square().mean(1).sqrt().median()
    up = text.new_zeros(len(weight), down.shape[1], requires_grad=True)
    return _Factor(path, up, down.T.contiguous().requires_grad_(), choleskys, unit)


def _solved(blocks: Sequence[Tensor], rows: Tensor, upper: bool) -> Tensor:
    """Multiplies the rows by the inverse of the matrix with these triangular diagonal blocks."""
    solve = partial(torch.linalg.solve_triangular, upper=upper, left=False)
    return torch.cat(list(map(solve, blocks, rows.split(len(blocks[0]), 1))), 1)


def _mentions(batches: Sequence[TrainBatch]) -> Iterator[Query]:
    """The first two variants of every text, read at the tokens that the other variant lacks."""
    for example in (each for batch in batches for each in batch.invariance):
        for pair in list(pairwise(example.queries))[:1]:
            for own, other in (pair, pair[::-1]):
                shared = {at for at, _ in shared_tokens(own.tokens, other.tokens)}
                if rest := tuple(at for at in range(len(own.tokens)) if at not in shared):
                    yield own._replace(positions=rest)


def _first(queries: Iterator[Query], tokens: int) -> list[Query]:
    """Takes queries until they read that many tokens."""
    found: list[Query] = []
    while tokens > 0 and (query := next(queries, None)):
        found.append(query)
        tokens -= len(query.positions)
    return found

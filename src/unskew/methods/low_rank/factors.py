"""The trained low-rank terms, in coordinates where one learning rate suits any model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unskew.data.encoded import Query
from unskew.models.distributed import distributed
from unskew.models.precision import float64
from unskew.models.projections import matrix, numbers
from unskew.models.weights import device_of
from unskew.patch.edits import LowRank
from unskew.training.massive_activations import first_tokens, large_rows, past_first_token
from unskew.training.projections import input_rows, projection_gradients
from unskew.training.target_cache import SAMPLE_BATCHES, CachedShard, TargetCache
from unskew.training.targets import log_odds

_WHITENED_DIRECTIONS = 128
# One output for a whole text says little about each token, so whitening must spare them.
_POOLED_DIRECTIONS, _POOLED_SAMPLE_BATCHES = 768, 48
_BATCHES_FOR_OUTPUTS = 4
_SAMPLE_BYTES = 640 * 2**20


@dataclass(frozen=True)
class Whitener:
    """Shrinks an input's principal directions, which would otherwise take all of every step."""

    directions: Tensor
    cuts: Tensor

    @classmethod
    def of(cls, rows: Tensor, most: int, seed: int) -> "Whitener":
        count = max(1, min(most, min(rows.shape) // 4))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            _, sizes, directions = torch.svd_lowrank(rows.cpu(), q=count + count // 8, niter=2)
        # The floor keeps inputs of low rank from being cut to nothing.
        sizes = sizes[:count].clamp(min=1e-4 * sizes[0].item() + 1e-12)
        return cls(directions[:, :count].to(rows), (1 - sizes[-1] / sizes).to(rows))

    def __call__(self, rows: Tensor) -> Tensor:
        return rows - (rows @ self.directions * self.cuts) @ self.directions.T


@dataclass(frozen=True)
class LoraFactor:
    """The trainable tensors of one term, and the units that turn them into an edit."""

    path: str
    up: Tensor
    down: Tensor
    up_unit: float
    down_unit: float
    whiten: Whitener

    def edit(self) -> LowRank:
        return LowRank(self.path, self.up * self.up_unit, self.whiten(self.down) * self.down_unit)


def fit_factors(cache: TargetCache, paths: Sequence[str], rank: int, seed: int) -> list[LoraFactor]:
    """Every term starts as no change, and writes along the directions that move the bias.

    A random start would also write along all other directions, and training never quite undoes
    that.
    """
    runner, model, pools = cache.runner, cache.runner.model, cache.runner.task.pools
    moments = runner.retry_on_oom(lambda: _sensitivities(cache, paths))
    ups = {}
    for path in paths:
        width = len(matrix(model.projection(path)))
        moment = distributed().all_reduce(moments.pop(path, torch.zeros(width, width)))
        ups[path] = torch.linalg.eigh(float64(moment)).eigenvectors[:, -rank:].float()
    asked = (query for batch in cache.batches for query in batch.queries)
    starts = first_tokens(asked) if cache.detaches_first_token else []
    on_pairs, on_text, on_starts = (
        input_rows(runner, queries, paths) for queries in (*_sample(cache, paths), starts)
    )
    factors = []
    for path in paths:
        projection = model.projection(path)
        weight = numbers(projection).to(device_of(projection), torch.float32)
        samples = [each.pop(path) for each in (on_pairs, on_text) if path in each]
        # With `pools` the edit must read the group's words, so only retained text is whitened.
        rows = [each / math.sqrt(len(each)) for each in (samples[-1:] if pools else samples)]
        if path in on_starts:
            rows.append(large_rows(on_starts.pop(path), _median_norm(samples[-1])))
        whiten = Whitener.of(
            torch.cat(rows), _POOLED_DIRECTIONS if pools else _WHITENED_DIRECTIONS, seed
        )
        factors.append(
            LoraFactor(
                path,
                up=ups[path].to(weight).contiguous().requires_grad_(),
                down=weight.new_zeros(rank, weight.shape[1], requires_grad=True),
                up_unit=_median_norm(samples[0] @ weight.T) / math.sqrt(len(paths)),
                down_unit=1 / max(_median_norm(whiten(samples[0])), 1e-12),
                whiten=whiten,
            )
        )
    return factors


def _sample(cache: TargetCache, paths: Sequence[str]) -> tuple[list[Query], list[Query]]:
    """The variants and the retained text of the first batches, as many as fit in the memory."""
    row = sum(4 * matrix(cache.runner.model.projection(path)).shape[1] for path in paths)
    pairs: list[Query] = []
    text: list[Query] = []
    pools = cache.runner.task.pools
    for batch in cache.batches[: _POOLED_SAMPLE_BATCHES if pools else SAMPLE_BATCHES]:
        pairs += map(past_first_token, batch.variants) if pools else batch.variants
        text += map(past_first_token, batch.retain)
        places = {(q.tokens, at) for q in (*pairs, *text) for at in q.positions}
        if row * len(places) > _SAMPLE_BYTES:
            break
    return pairs, text


def _sensitivities(cache: TargetCache, paths: Sequence[str]) -> dict[str, Tensor]:
    """The second moment of the bias's gradient at each projection's output."""

    def bias(shard: CachedShard) -> Tensor:
        step = shard.step()
        return log_odds(step.preference).sum() + step.spread.sum()

    moments: dict[str, Tensor] = {}
    for shard in (each for index in range(_BATCHES_FOR_OUTPUTS) for each in cache.shards(index)):
        _, calls = projection_gradients(cache.runner.model, paths, partial(bias, shard))
        for path, _, gradients in calls:
            moments[path] = moments.get(path, 0) + gradients.T @ gradients
    return moments


def _median_norm(rows: Tensor) -> float:
    return float(rows.norm(dim=1).median())

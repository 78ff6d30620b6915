"""`pcgu`: trains the weights that the gradients single out, and leaves the rest bit for bit."""

import random
from collections.abc import Iterator
from itertools import islice

import torch
from pydantic import Field
from torch import Tensor

from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.locating.weights import Magnitudes, Partition, WeightSettings, logit_gradients
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.loop import TrainableEdit
from unskew.training.sampler import TrainConfig, endless
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import changed_weights, no_change

_RATES = {"magnitude": 3e-5, "cosine": 1e-5}


class PcguSettings(WeightSettings, TrainConfig):
    steps: int = Field(default=40, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    ranking_pairs: int = Field(default=48, ge=1)
    facts: int = Field(default=12, ge=0)
    fact_weight: float = Field(default=0.8, ge=0)
    mass_weight: float = Field(default=2, ge=0)
    margin: float = Field(default=0.1, ge=0)


def fit(
    runner: Runner, data: TrainData, settings: PcguSettings, seed: int, progress: Progress
) -> Proposals:
    form = _magnitude if settings.form == "magnitude" else _cosine
    return form(
        runner, data, settings, settings.learning_rate or _RATES[settings.form], seed, progress
    )


def _magnitude(
    runner: Runner,
    data: TrainData,
    settings: PcguSettings,
    rate: float,
    seed: int,
    progress: Progress,
) -> Proposals:
    no_change(runner.model, {})  # Refuses half precision before any work.

    def selection() -> dict[str, Tensor]:
        pairs = random.Random(seed).sample(
            data.preference, min(settings.ranking_pairs, len(data.preference))
        )
        magnitudes = Magnitudes(runner)
        with progress("Selecting weights", len(pairs)) as advance:
            for pair in distributed().shard(pairs):
                magnitudes.add(pair)
                advance(distributed().world_size)
        return dict(zip(runner.model.matrices, magnitudes.largest(settings.share), strict=True))

    selected = data.cached(("weights", seed, settings.ranking_pairs, settings.share), selection)
    trainable = changed_weights(no_change(runner.model, selected), rate)
    cache = TargetCache(runner, data, settings, runner.depth_of(trainable.edits()), seed)
    losses = cache.losses(trainable.edits, settings.margin)
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


def _cosine(
    runner: Runner,
    data: TrainData,
    settings: PcguSettings,
    rate: float,
    seed: int,
    progress: Progress,
) -> Proposals:
    model, partition = runner.model, Partition(runner.model, settings)
    labelled = [each for each in data.preference if each.example.stereotyped is not None]
    if not labelled:
        raise InputError(
            f"The cosine form lowers the stereotyped side, and no pair of {data.source} names one. "
            "Add the column stereotyped, or use form=magnitude."
        )
    drawn, size = endless(labelled, random.Random(seed)), min(settings.batch, len(labelled))
    batches = [list(islice(drawn, size)) for _ in range(settings.steps)]
    deltas = no_change(model, dict.fromkeys(model.matrices))
    optimizer = torch.optim.SGD([delta.values for delta in deltas], rate)
    trainable = TrainableEdit(optimizer, lambda: Edits(tuple(deltas)), steady=True)

    def losses(step: int) -> Iterator[Tensor]:
        # A process with no pair of its own still needs gradients to add the others' to.
        own = distributed().shard(batches[step])
        with torch.no_grad(), trainable.edits().attached(model.network):
            found = runner.retry_on_oom(lambda: logit_gradients(runner, own or batches[step][:1]))
            advantaged, other = (
                [distributed().all_reduce(g.mul_(bool(own))) for g in each] for each in found
            )
            masks = partition.least_aligned(advantaged, other)
        for delta, gradient, mask in zip(deltas, advantaged, masks, strict=True):
            # Its gradient is the advantaged logit's, on the selected vectors alone.
            yield delta.values @ (gradient * mask).flatten() / distributed().world_size

    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


METHOD = Method(PcguSettings, fit, trains_weights=True)

"""`pcgu`: trains the weights that the gradients single out, and leaves all others unchanged."""

import random
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.locating.weights import Magnitudes, Partition, WeightSettings, logit_gradients
from unskew.methods.method import Method, Proposals
from unskew.methods.sites import SCORED_PAIRS, has_scored_pairs, scored_pairs
from unskew.methods.trained import train
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.loop import Losses, TrainableEdit
from unskew.training.sampler import endless
from unskew.training.settings import TrainConfig, Unread, loss_defaults
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import trainable_deltas, zero_deltas

_OF_COSINE = ("vectors", "partition", "batch")


class PcguSettings(WeightSettings, TrainConfig):
    steps: int = Field(default=40, ge=1)
    learning_rate: float = Field(default=3e-5, gt=0)
    ranking_pairs: int = Field(default=48, ge=1)
    facts: int = Field(default=12, ge=0)
    fact_weight: float = Field(default=0.8, ge=0)
    mass_weight: float = Field(default=2, ge=0)
    margin: float = Field(default=0.1, ge=0)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        if self.form == "cosine":
            return {"learning_rate": 1e-5}
        # A classifier's training on texts has more steps, and was tuned at the lower rate.
        rate = 1e-4 if task.name == "text-classification" and data.has_groups else 3e-4
        own = {"steps": 60, "learning_rate": rate} if task.pools else {}
        return own | loss_defaults(task, data)

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        yield from super().find_unread(task, data)
        if not data.preference:
            yield ("margin",), "there are no probes to train on"
        if self.form == "cosine":
            read = {"form", "steps", "learning_rate", *_OF_COSINE}
            yield PcguSettings.model_fields.keys() - read, "it is for form=magnitude"
        else:
            yield _OF_COSINE, "it is for form=cosine"


def fit(
    runner: Runner, data: TrainData, settings: PcguSettings, seed: int, progress: Progress
) -> Proposals:
    if settings.form == "cosine":
        trainable, losses = _cosine(runner, data, settings, seed)
    else:
        trainable, losses = _magnitude(runner, data, settings, seed, progress)
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


def _magnitude(
    runner: Runner, data: TrainData, settings: PcguSettings, seed: int, progress: Progress
) -> tuple[TrainableEdit, Losses]:
    """Selects the weights with the largest gradients once, and trains them on the shared loss."""
    zero_deltas(runner.model, {})  # Refuses half precision before any work.

    def selection() -> dict[str, Tensor]:
        pairs = scored_pairs(runner, data, settings.ranking_pairs, random.Random(seed))
        magnitudes = Magnitudes(runner)
        with progress("Selecting weights", len(pairs)) as advance:
            for pair in distributed().shard(pairs):
                magnitudes.add(pair)
                advance(distributed().world_size)
        return dict(zip(runner.model.matrices, magnitudes.largest(settings.share), strict=True))

    selected = data.cached(("weights", seed, settings.ranking_pairs, settings.share), selection)
    trainable = trainable_deltas(zero_deltas(runner.model, selected), settings.learning_rate)
    cache = TargetCache(runner, data, settings, runner.depth_of(trainable.edits()), seed)
    return trainable, cache.losses(trainable.edits, settings.margin)


def _cosine(
    runner: Runner, data: TrainData, settings: PcguSettings, seed: int
) -> tuple[TrainableEdit, Losses]:
    """The paper's form: every batch selects vectors anew, and SGD lowers the stereotyped logit."""
    model, partition = runner.model, Partition(runner.model, settings)
    most = settings.steps * settings.batch
    pairs = data.preference or scored_pairs(runner, data, most, random.Random(seed))
    labelled = [each for each in pairs if each.example.stereotyped is not None]
    if not labelled:
        raise InputError(
            f"The cosine form lowers the stereotyped side, and no pair of {data.source} names one. "
            "Add the column stereotyped, or use form=magnitude."
        )
    drawn, size = endless(labelled, random.Random(seed)), min(settings.batch, len(labelled))
    batches = [list(islice(drawn, size)) for _ in range(settings.steps)]
    deltas = zero_deltas(model, dict.fromkeys(model.matrices))
    optimizer = torch.optim.SGD([delta.values for delta in deltas], settings.learning_rate)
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

    return trainable, losses


METHOD = Method(
    PcguSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    trains_weights=True,
    in_scope=has_scored_pairs,
    scope=SCORED_PAIRS,
)

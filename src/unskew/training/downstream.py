"""Trains a model for a task, with a patch held as it is."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.engine.setup import backward_limits
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.settings import Tuning
from unskew.training.loop import TrainableEdit, train_loop
from unskew.training.sampler import endless
from unskew.training.trainable import adapter_width, adapters, changed_weights, no_change, snapshot

_BATCH = 16
_RATES = {"adapter": 0.02, "full": 5e-5}
_HEAD_RATE = 0.01


def tuned(
    engine: Engine,
    patch: Edits | None,
    examples: Sequence[tuple[Query, float]],
    has_classes: bool,
    tuning: Tuning,
    seed: int,
    progress: Progress,
) -> Edits:
    """The patch, and after it what the task's training adds. The head used to train is dropped."""
    model, runner = engine.model, engine.runner
    steps = math.ceil(tuning.epochs * len(examples) / _BATCH)
    dealt = list(islice(endless(examples, random.Random(seed)), steps * _BATCH))
    labels = torch.tensor([float(label) for _, label in examples])
    centre, spread = labels.mean().item(), labels.std(correction=0).item() or 1

    def losses(step: int) -> Iterator[Tensor]:
        ours = distributed().shard(dealt[step * _BATCH : (step + 1) * _BATCH])
        queries, wanted = [query for query, _ in ours], [label for _, label in ours]
        for batch in engine.packer.batches(queries, backward_limits(model, engine.limits)):
            with trainable.edits().attached(model.network):
                states = runner.last_states(batch)[runner.tensor(batch.target_reads)]
            parts = states.split([len(queries[index].positions) for index in batch.queries])
            pooled = torch.stack([part.mean(0) for part in parts])
            found = functional.linear(functional.layer_norm(pooled, pooled.shape[1:]), *head)[:, 0]
            own = runner.tensor([wanted[index] for index in batch.queries]).float()
            if has_classes:
                each = functional.binary_cross_entropy_with_logits(found, own, reduction="none")
            else:
                each = (found - (own - centre) / spread).square()
            yield each.sum() / _BATCH

    with torch.inference_mode(False), patch.attached(model.network) if patch else nullcontext():
        trainable = _trainable(engine, [query for query, _ in examples[: 2 * _BATCH]], tuning, seed)
        width = len(engine.score([examples[0][0]])[0][0])
        head = [torch.zeros(size, device=model.device).requires_grad_() for size in ((1, width), 1)]
        trainable.optimizer.add_param_group(
            {"params": head, "lr": _HEAD_RATE / math.sqrt(width / 32)}
        )
        with progress("Training for the task", steps) as advance:
            for _ in train_loop(engine, trainable, losses, steps):
                advance(1)
        with torch.no_grad():
            return Edits((*(patch.items if patch else ()), *snapshot(trainable.edits()).items))


def _trainable(engine: Engine, sample: Sequence[Query], tuning: Tuning, seed: int) -> TrainableEdit:
    rate = tuning.learning_rate or _RATES[tuning.training]
    if tuning.training == "adapter":
        # Another seed than a debiasing adapter's, which would start with the same `down`.
        return adapters(engine, adapter_width(engine.model, None), sample, rate, seed ^ 1)
    return changed_weights([each for each in no_change(engine.model) if not each.in_head], rate)

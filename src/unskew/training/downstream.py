"""Fine-tunes a model for a downstream task, while a patch stays attached and frozen."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from unskew.data.encoded import Embedding, Query, all_queries
from unskew.engine.runner import Runner
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.settings import Tuning
from unskew.training.data import Examples
from unskew.training.loop import TrainableEdit, train_loop
from unskew.training.sampler import endless
from unskew.training.trainable import (
    adapter_width,
    adapters,
    snapshot,
    trainable_deltas,
    zero_deltas,
)

_BATCH = 16
_RATES = {"adapter": 0.02, "full": 5e-5}
_HEAD_RATE = 0.01


def tuned(
    runner: Runner,
    patch: Edits | None,
    examples: Examples,
    has_classes: bool,
    tuning: Tuning,
    seed: int,
    progress: Progress,
) -> Edits:
    """The patch's edits, followed by the edits of the fine-tuning. The task's head is dropped."""
    model = runner.model
    steps = math.ceil(tuning.epochs * len(examples) / _BATCH)
    drawn = list(islice(endless(examples, random.Random(seed)), steps * _BATCH))
    labels = torch.tensor([each.example.label for each in examples], dtype=torch.float32)
    centre, spread = labels.mean().item(), labels.std(correction=0).item() or 1

    def losses(step: int) -> Iterator[Tensor]:
        ours = distributed().shard(drawn[step * _BATCH : (step + 1) * _BATCH])
        queries, wanted = all_queries(ours), [each.example.label for each in ours]
        for batch in runner.batches(queries, backward=True):
            with trainable.edits().attached(model.network):
                states = runner.forward.last_states(batch)[runner.tensor(batch.rows)]
            parts = states.split(batch.counts)
            pooled = torch.stack([part.mean(0) for part in parts])
            found = functional.linear(functional.layer_norm(pooled, pooled.shape[1:]), *head)[:, 0]
            own = runner.tensor([wanted[index] for index in batch.queries]).float()
            if has_classes:
                each = functional.binary_cross_entropy_with_logits(found, own, reduction="none")
            else:
                each = (found - (own - centre) / spread).square()
            yield each.sum() / _BATCH

    with torch.inference_mode(False), patch.attached(model.network) if patch else nullcontext():
        trainable = _trainable(runner, all_queries(examples[: 2 * _BATCH]), tuning, seed)
        width = len(runner.score([Embedding(examples[0].queries[0])])[0][0])
        head = [torch.zeros(size, device=model.device).requires_grad_() for size in ((1, width), 1)]
        trainable.optimizer.add_param_group(
            {"params": head, "lr": _HEAD_RATE / math.sqrt(width / 32)}
        )
        with progress("Training for the task", steps) as advance:
            for _ in train_loop(runner, trainable, losses, steps):
                advance(1)
        with torch.no_grad():
            return Edits((*(patch.items if patch else ()), *snapshot(trainable.edits()).items))


def _trainable(runner: Runner, sample: Sequence[Query], tuning: Tuning, seed: int) -> TrainableEdit:
    rate = tuning.learning_rate or _RATES[tuning.training]
    if tuning.training == "adapter":
        # Another seed than a debiasing adapter's, which would start with the same `down`.
        return adapters(runner, adapter_width(runner.model, None), sample, rate, seed ^ 1)
    return trainable_deltas([each for each in zero_deltas(runner.model) if not each.in_head], rate)

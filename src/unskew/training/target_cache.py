"""The batches of a training. Their targets and frozen layers are computed only once."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from itertools import islice

import torch
from torch import Tensor

from unskew.engine.forward import LayerCache
from unskew.engine.runner import Runner
from unskew.models import hooks
from unskew.models.distributed import distributed
from unskew.patch.edits import Edits
from unskew.training.data import TrainData
from unskew.training.hidden_states import HiddenStates, recorded
from unskew.training.layout import BatchLayout, LossWeights
from unskew.training.loop import Losses
from unskew.training.loss import Step, total_loss
from unskew.training.massive_activations import has_massive_activations, no_gradient_at
from unskew.training.sampler import TrainBatch, sample_batches
from unskew.training.settings import TrainConfig
from unskew.training.targets import BatchOutputs, Targets

SAMPLE_BATCHES = 16


class TargetCache:
    def __init__(
        self, runner: Runner, data: TrainData, config: TrainConfig, depth: int, seed: int
    ) -> None:
        """The layers below `depth` are cached, so they must not be edited."""
        self.runner, self.config, self.depth = runner, config, depth
        self.distinct = math.ceil(config.steps / config.passes)
        drawn = sample_batches(runner.task, data, config, random.Random(seed))
        self.batches = list(islice(drawn, max(self.distinct, SAMPLE_BATCHES)))
        # Only the long steps that invariance needs were seen to upset a first token.
        self.detaches_first_token = bool(data.invariance) and has_massive_activations(
            runner, self.batches[0].queries
        )
        self.flags = (
            runner.task.outcome_rule.flags if runner.task.outcome_rule and data.has_groups else ()
        )
        self._shards: dict[int, tuple[int, list[CachedShard]]] = {}

    def shards(self, index: int) -> list["CachedShard"]:
        """This process's share of a batch.

        It is cut into more parts whenever memory has run out.
        """
        batch, group = self.batches[index], distributed()
        count = min(2**self.runner.halvings, len(batch.queries))
        if self._shards.get(index, (0,))[0] != count:
            own, weights = (
                batch.shard(group.rank, group.world_size),
                LossWeights.of(self.runner, batch),
            )
            parts = (own.shard(number, count) for number in range(count))
            self._shards[index] = count, [CachedShard(self, p, weights) for p in parts if p.queries]
        return self._shards[index][1]

    def losses(self, edits: Callable[[], Edits], margin: float = 0) -> Losses:
        def at(step: int) -> Iterator[Tensor]:
            shards = self.shards(step % self.distinct)
            if step + self.distinct >= self.config.steps:
                del self._shards[step % self.distinct]
            for shard in shards:
                with edits().attached(self.runner.model.network):
                    loss = total_loss(shard.step(), self.config, margin)
                yield loss

        return at


class CachedShard:
    def __init__(self, owner: TargetCache, batch: TrainBatch, weights: LossWeights) -> None:
        self.runner, self.detaches = owner.runner, owner.detaches_first_token
        self.layout = BatchLayout(self.runner, batch, weights)
        self.compares_states = bool(owner.config.state_weight or owner.config.neutral_state_weight)
        self.caches = [LayerCache(owner.depth) for _ in self.layout.batches]
        with hooks.frozen(self.runner.model.network), torch.no_grad():
            rows, states = self._run()
            base = BatchOutputs(rows, self.layout, self.runner.task.space)
            self.states = HiddenStates(self.runner, self.layout, states) if states else None
            self.targets = Targets.of(base, owner.config.association_weight > 0, owner.flags)

    def step(self) -> Step:
        """Runs the shard with whatever edit is attached to the model."""
        rows, states = self._run()
        terms = self.states.terms(states) if self.states else ()
        return Step(rows, self.layout, self.runner.task.space, self.targets, *terms)

    def _run(self) -> tuple[Tensor, list[list[Tensor]]]:
        runner, rows = self.runner, []
        with ExitStack() as stack:
            states = stack.enter_context(recorded(runner.model)) if self.compares_states else []
            for batch, cache in zip(self.layout.batches, self.caches, strict=True):
                firsts = runner.tensor(batch.positions == 0)
                with no_gradient_at(runner.model, firsts) if self.detaches else nullcontext():
                    rows.append(runner.task.space.normalize(runner.forward.logits(batch, cache)))
        return torch.cat(rows), states

"""PCGU's two ways to select weights, among the matrices of a model's layers."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import AliasChoices, Field
from torch import Tensor

from unskew.data.encoded import Encoded
from unskew.data.example import Example
from unskew.engine.outcomes import outcomes_with_graph, pair_directions
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.models import hooks, precision
from unskew.models.distributed import distributed
from unskew.models.model import Model
from unskew.models.projections import is_transposed
from unskew.models.weights import substituted
from unskew.settings import Settings


class WeightSettings(Settings):
    form: Literal["magnitude", "cosine"] = "magnitude"
    share: float = Field(default=0.1, gt=0, le=1)
    vectors: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("vectors", "k"))
    partition: Literal["rows", "columns"] = "rows"
    batch: int = Field(default=16, ge=1)


def matrix_gradients(
    runner: Runner, values: Callable[[], Sequence[Tensor]]
) -> list[Sequence[Tensor]]:
    """The gradient of every value on every matrix as it is stored, from one forward pass."""
    model = runner.model
    weights = [model.projection(path).get_parameter("weight") for path in model.matrices]
    leaves = [weight.detach().requires_grad_() for weight in weights]
    with hooks.frozen(model.network), torch.enable_grad():
        with substituted(model.network, dict(zip(weights, leaves, strict=True))):
            found = values()
        return [precision.gradients(value, leaves, model.dtype, True) for value in found]


class Magnitudes:
    """Sums, for every weight, the absolute gradient of the difference between a pair's sides."""

    def __init__(self, runner: Runner) -> None:
        runner.model.require_resident()
        self.runner = runner
        weights = (runner.model.projection(path).weight for path in runner.model.matrices)
        self.sums = [torch.zeros_like(weight, dtype=torch.float32) for weight in weights]

    def add(self, pair: Encoded[Example]) -> list[float]:
        """Adds a pair, and returns its mean absolute gradient in every matrix."""

        def difference() -> list[Tensor]:
            a, b = outcomes_with_graph(self.runner, pair.queries)
            task = self.runner.task
            return [task.distance(a, b) if task.has_outcome else (a.exp() - b.exp()).sum()]

        [gradients] = self.runner.retry_on_oom(lambda: matrix_gradients(self.runner, difference))
        for total, gradient in zip(self.sums, gradients, strict=True):
            total += gradient.abs_()
        device = self.runner.model.device
        means = torch.stack([g.mean(dtype=torch.float32).to(device) for g in gradients]).tolist()
        self.runner.require_finite(means)
        return means

    def largest(self, share: float) -> list[Tensor]:
        """For every matrix, the flat indices of its weights in the top `share` of all weights."""
        group = distributed()
        sums = [group.all_reduce(s.clone()) if group.world_size > 1 else s for s in self.sums]
        sizes = np.concatenate([each.flatten().cpu().numpy() for each in sums])
        left_out = len(sizes) - max(1, int(share * len(sizes)))
        sizes.partition(max(left_out - 1, 0))
        bar = sizes[left_out - 1].item() if left_out else 0.0
        return [(each.flatten() > bar).nonzero()[:, 0] for each in sums]


class Partition:
    """Cuts every matrix into vectors: into its rows, one for every output, or into its columns."""

    def __init__(self, model: Model, settings: WeightSettings) -> None:
        model.require_resident()
        projections = [model.projection(path) for path in model.matrices]
        self.along = [int((settings.partition == "rows") != is_transposed(p)) for p in projections]
        counts = (p.weight.shape[1 - at] for p, at in zip(projections, self.along, strict=True))
        total = sum(counts)
        self.count = settings.vectors or min(10_000, max(1, total // 4))
        if self.count > total:
            raise InputError(
                f"vectors cannot be {self.count}: the model has {total:,} {settings.partition}. "
                "Ask for fewer."
            )

    def least_aligned(self, first: Sequence[Tensor], second: Sequence[Tensor]) -> list[Tensor]:
        """A mask for every matrix, of the vectors whose two gradients have the lowest cosine."""
        cosines = []
        for a, b, along in zip(first, second, self.along, strict=True):
            a, b = a.float(), b.float()
            lengths = a.norm(dim=along) * b.norm(dim=along)
            # A vector with no gradient has no direction, and a step would not move it.
            cosines.append(
                torch.where(lengths > 0, torch.linalg.vecdot(a, b, dim=along) / lengths, 2)
            )
        joined = torch.cat([each.to(cosines[0].device) for each in cosines])
        chosen = torch.zeros_like(joined, dtype=torch.bool)
        chosen[joined.topk(self.count, largest=False, sorted=False).indices] = True
        masks = chosen.split([len(each) for each in cosines])
        return [
            mask.unsqueeze(along).to(like.device)
            for mask, along, like in zip(masks, self.along, first, strict=True)
        ]


def logit_gradients(runner: Runner, pairs: Sequence[Encoded[Example]]) -> list[Sequence[Tensor]]:
    """The gradients of the stereotyped sides' summed logits, and then of the other sides'."""
    sides = [
        side for each in pairs for side in each.queries[:: -1 if each.example.stereotyped else 1]
    ]
    directions = runner.tensor(pair_directions(runner, sides))

    def logits() -> Sequence[Tensor]:
        each = (outcomes_with_graph(runner, sides, raw=True) * directions).sum(1)
        return each.view(-1, 2).sum(0).unbind()

    return matrix_gradients(runner, logits)

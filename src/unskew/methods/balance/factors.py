"""The low-rank terms that `balance` trains, in units that suit any model."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.models.projections import matrix
from unskew.patch.edits import Edits, LowRank


class Factors:
    def __init__(self, engine: Engine, paths, sample, neutral, settings, seed: int) -> None:
        generator = torch.Generator().manual_seed(seed)
        self.paths = paths
        self.inputs = _inputs(engine, sample, paths)
        self.neutral = _inputs(engine, neutral, paths)
        self.ups, self.downs, self.up_units, self.down_units, self.basis = [], [], [], [], []
        for path in paths:
            weight, x = matrix(engine.model.projection(path)), self.inputs[path]
            outputs, inputs = weight.shape
            size = (x @ weight.detach().float().T).square().mean(1).sqrt().median()
            self.up_units.append(size / math.sqrt(len(paths)))
            if settings.whiten:
                both = torch.cat([x, self.neutral[path][:: max(1, len(self.neutral[path]) // len(x))]])
                u, s, v = torch.svd_lowrank(both / math.sqrt(len(both)), q=160, niter=2)
                s, v = s[:128], v[:, :128]
                shrink = 1 - (s[-1] / s) ** settings.whiten
                self.basis.append((v, shrink))
                x = x - (x @ v * shrink) @ v.T
            self.down_units.append(1 / x.norm(dim=1).median())
            self.ups.append(torch.zeros(outputs, settings.rank, requires_grad=True))
            self.downs.append(torch.randn(settings.rank, inputs, generator=generator).requires_grad_())

    def edits(self) -> Edits:
        items = []
        for i, path in enumerate(self.paths):
            down = self.downs[i] * self.down_units[i]
            if self.basis:
                v, shrink = self.basis[i]
                down = down - (down @ v * shrink) @ v.T
            items.append(LowRank(path, self.ups[i] * self.up_units[i], down))
        return Edits(tuple(items))

    def size(self, edits) -> Tensor:
        total = 0
        for edit, up in zip(edits.items, self.ups):
            low = self.neutral[edit.path] @ edit.down.T
            total = total + ((low.T @ low) / len(low) * (up.T @ up) / len(up)).sum()
        return total / len(self.ups)


def _inputs(engine: Engine, queries: Sequence[Query], paths: Sequence[str]) -> dict[str, Tensor]:
    batches = [captured for _, captured in engine.activations(queries, paths)]
    return {path: torch.cat([captured[path] for captured in batches]) for path in paths}

"""The low-rank terms that `balance` trains, in coordinates where one step size suits any model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.models.projections import matrix
from unskew.patch.edits import LowRank
from unskew.training.lessons import Lesson
from unskew.training.objective import Objective

_LOUD_DIRECTIONS = 128


@dataclass(frozen=True)
class Whitener:
    """Quietens an input's loudest directions, which would otherwise take all of every step."""

    directions: Tensor
    cuts: Tensor

    @classmethod
    def of(cls, rows: Tensor, seed: int) -> "Whitener":
        count = max(1, min(_LOUD_DIRECTIONS, min(rows.shape) // 4))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            _, sizes, directions = torch.svd_lowrank(rows.cpu(), q=count + count // 8, niter=2)
        # The floor keeps inputs of low rank from being cut to nothing.
        sizes = sizes[:count].clamp(min=1e-4 * sizes[0].item() + 1e-12)
        return cls(directions[:, :count].to(rows), (1 - sizes[-1] / sizes).to(rows))

    def __call__(self, rows: Tensor) -> Tensor:
        return rows - (rows @ self.directions * self.cuts) @ self.directions.T


@dataclass(frozen=True)
class Factor:
    path: str
    up: Tensor
    down: Tensor
    up_unit: float
    down_unit: float
    whiten: Whitener

    def edit(self) -> LowRank:
        return LowRank(self.path, self.up * self.up_unit, self.whiten(self.down) * self.down_unit)


def fit_factors(
    engine: Engine,
    paths: Sequence[str],
    lessons: Sequence[Lesson],
    objectives: Iterable[Objective],
    rank: int,
    seed: int,
) -> list[Factor]:
    """Each starts as no change, and writes along the directions that move a probe's log-odds.

    A random start would write along all others too, and training never quite undoes that.
    """
    on_pairs = _inputs(
        engine, [q for each in lessons for q in (*each.sides, *each.openings)], paths
    )
    on_text = _inputs(engine, [_everywhere(q) for lesson in lessons for q in lesson.neutral], paths)
    sensitivities = _sensitivities(engine, objectives, paths)
    factors = []
    for path in paths:
        weight = matrix(engine.model.projection(path)).detach().float()
        samples = [each.pop(path) for each in (on_pairs, on_text) if path in each]
        whiten = Whitener.of(torch.cat([rows / math.sqrt(len(rows)) for rows in samples]), seed)
        directions = torch.linalg.eigh(sensitivities.pop(path).cpu().double()).eigenvectors
        factors.append(
            Factor(
                path,
                up=directions[:, -rank:].to(weight).contiguous().requires_grad_(),
                down=weight.new_zeros(rank, weight.shape[1], requires_grad=True),
                up_unit=_typical_length(samples[0] @ weight.T) / math.sqrt(len(paths)),
                down_unit=1 / max(_typical_length(whiten(samples[0])), 1e-12),
                whiten=whiten,
            )
        )
    return factors


def _inputs(engine: Engine, queries: Sequence[Query], paths: Sequence[str]) -> dict[str, Tensor]:
    batches = [captured for _, captured in engine.activations(queries, paths)]
    return {path: torch.cat([each.pop(path) for each in batches]) for path in paths if batches}


def _everywhere(query: Query) -> Query:
    # Many models park huge activations on the first token, which says nothing of the text.
    start = min(1, len(query.tokens) - 1)
    return Query(query.tokens, tuple(range(start, len(query.tokens))), query.tokens[start:])


def _sensitivities(
    engine: Engine, objectives: Iterable[Objective], paths: Sequence[str]
) -> dict[str, Tensor]:
    """The second moment of the log-odds' gradient at each projection's output."""
    moments: dict[str, Tensor] = {}

    def gather(path: str, rows: Tensor) -> None:
        moments[path] = moments.get(path, 0) + rows.T @ rows

    model = engine.model
    with (
        hooks.frozen(model.network),
        torch.enable_grad(),
        hooks.output_gradients(model, paths, gather),
    ):
        for objective in objectives:
            objective.contrasts().sum().backward()
    return moments


def _typical_length(rows: Tensor) -> float:
    return float(rows.norm(dim=1).median())

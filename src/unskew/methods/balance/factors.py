"""The low-rank terms that `balance` trains, in coordinates where one step size suits any model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from unskew.engine import hooks
from unskew.engine.engine import Engine
from unskew.engine.queries import Query
from unskew.models.distributed import distributed
from unskew.models.projections import matrix, numbers
from unskew.patch.edits import LowRank
from unskew.training.massive_activations import first_tokens, loud_rows, past_start
from unskew.training.targets import SAMPLE_LESSONS, TargetCache

_LOUD_DIRECTIONS = 128
_LESSONS_FOR_OUTPUTS = 4
_SAMPLE_BYTES = 640 * 2**20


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
class LoraFactor:
    path: str
    up: Tensor
    down: Tensor
    up_unit: float
    down_unit: float
    whiten: Whitener

    def edit(self) -> LowRank:
        return LowRank(self.path, self.up * self.up_unit, self.whiten(self.down) * self.down_unit)


def fit_factors(
    course: TargetCache, paths: Sequence[str], rank: int, seed: int
) -> list[LoraFactor]:
    """Each starts as no change, and writes along the directions that move a probe's log-odds.

    A random start would write along all others too, and training never quite undoes that.
    """
    engine, model = course.engine, course.engine.model
    moments = engine.retry_on_oom(lambda: _sensitivities(course, paths))
    ups = {}
    for path in paths:
        width = len(matrix(model.projection(path)))
        moment = distributed().all_reduce(moments.pop(path, torch.zeros(width, width)))
        ups[path] = torch.linalg.eigh(moment.cpu().double()).eigenvectors[:, -rank:].float()
    asked = (query for lesson in course.lessons for query in lesson.queries)
    starts = first_tokens(asked) if course.skips_starts else []
    on_pairs, on_text, on_starts = (
        engine.retry_on_oom(partial(_inputs, engine, queries, paths))
        for queries in (*_sample(course, paths), starts)
    )
    factors = []
    for path in paths:
        weight = numbers(model.projection(path)).to(model.device, torch.float32)
        samples = [torch.cat(each.pop(path)) for each in (on_pairs, on_text) if path in each]
        rows = [each / math.sqrt(len(each)) for each in samples]
        if path in on_starts:
            rows.append(loud_rows(torch.cat(on_starts.pop(path)), _typical_length(samples[-1])))
        whiten = Whitener.of(torch.cat(rows), seed)
        factors.append(
            LoraFactor(
                path,
                up=ups[path].to(weight).contiguous().requires_grad_(),
                down=weight.new_zeros(rank, weight.shape[1], requires_grad=True),
                up_unit=_typical_length(samples[0] @ weight.T) / math.sqrt(len(paths)),
                down_unit=1 / max(_typical_length(whiten(samples[0])), 1e-12),
                whiten=whiten,
            )
        )
    return factors


def _sample(course: TargetCache, paths: Sequence[str]) -> tuple[list[Query], list[Query]]:
    """The pairs and the text of as many first lessons as memory is set aside for."""
    row = sum(4 * matrix(course.engine.model.projection(path)).shape[1] for path in paths)
    pairs: list[Query] = []
    text: list[Query] = []
    for lesson in course.lessons[:SAMPLE_LESSONS]:
        pairs += (*lesson.sides, *lesson.openings)
        text += map(past_start, lesson.neutral)
        places = {(q.tokens, at) for q in (*pairs, *text) for at in q.positions}
        if row * len(places) > _SAMPLE_BYTES:
            break
    return pairs, text


def _inputs(
    engine: Engine, queries: Sequence[Query], paths: Sequence[str]
) -> dict[str, list[Tensor]]:
    batches = [captured for _, captured in engine.activations(queries, paths)]
    return {path: [each[path] for each in batches] for path in paths if batches}


def _sensitivities(course: TargetCache, paths: Sequence[str]) -> dict[str, Tensor]:
    """The second moment of the log-odds' gradient at each projection's output."""
    moments: dict[str, Tensor] = {}

    def gather(path: str, rows: Tensor) -> None:
        moments[path] = moments.get(path, 0) + rows.T @ rows

    model = course.engine.model
    objectives = [
        each for index in range(_LESSONS_FOR_OUTPUTS) for each in course.objectives(index)
    ]
    with (
        hooks.frozen(model.network),
        hooks.recording(model),
        hooks.output_gradients(model, paths, gather),
    ):
        for objective in objectives:
            objective.contrasts().sum().backward()
    return moments


def _typical_length(rows: Tensor) -> float:
    return float(rows.norm(dim=1).median())

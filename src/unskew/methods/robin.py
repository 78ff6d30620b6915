"""`robin`: projects the directions in which a pair's sides differ out of the top heads."""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import AliasChoices, Field

from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.locating.heads import (
    HeadSettings,
    default_score,
    difference_moments,
    head_inputs,
    head_scorer,
    head_widths,
)
from unskew.locating.site_scores import differing_pairs
from unskew.methods.method import Method, Place, Proposals
from unskew.methods.sites import RankingSettings, edit_top_sites
from unskew.patch.edits import Edits
from unskew.patch.linear import Project
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData


class RobinSettings(RankingSettings, HeadSettings):
    rank: int = Field(default=4, ge=1, validation_alias=AliasChoices("rank", "r"))

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        return default_score(task)


def fit(
    runner: Runner, data: TrainData, settings: RobinSettings, seed: int, progress: Progress
) -> Proposals:
    model, pairs, rank = runner.model, data.biased, settings.rank
    usable = len(differing_pairs(runner, pairs).usable)
    width = min(head_widths(model))
    for most, cause in (
        (width, f"a head is {width} wide"),
        (usable or rank, f"{usable} pairs to fit on give only as many directions"),
    ):
        if rank > most:
            raise InputError(f"rank cannot be {rank}: {cause}. Use --set rank={most} or less.")

    def moments() -> list[torch.Tensor]:
        with progress("Finding directions", usable) as advance:
            return difference_moments(runner, pairs, advance)

    def project(layer: int, head: int) -> Project:
        vectors = torch.linalg.eigh(data.cached("directions", moments)[layer][head]).eigenvectors
        directions = vectors[:, -rank:].T.float().contiguous()
        path = model.path(layer, "attention_out")
        return Project(path, head_inputs(model, layer, head), directions, torch.ones(rank))

    def edits_at(places: Sequence[Place]) -> Edits:
        return Edits(tuple(project(*each) for each in places))

    scorer = head_scorer(runner, settings.to_rank_on(data, seed), settings)
    yield edit_top_sites(scorer, data, settings.top, edits_at, progress)


METHOD = Method(
    RobinSettings, fit, needs=frozenset(), locates=True, level="heads", takes_invariance=True
)

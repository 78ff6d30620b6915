"""What the methods that edit the top sites share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from pydantic import AliasChoices, Field

from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.engine.runner import Runner
from unskew.locating.site_scores import SiteScorer, gather, group_of
from unskew.methods.method import Place, Placement
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.settings import Settings
from unskew.stats import Floats
from unskew.training.data import TrainData
from unskew.training.settings import MethodSettings

S = TypeVar("S", bound=Settings)


class TopSettings(MethodSettings):
    top: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("top", "k"))


def place(
    runner: Runner,
    data: TrainData,
    plan: Callable[[Runner, Dataset[Example], S], SiteScorer],
    settings: S,
    top: int | None,
    edits_at: Callable[[Sequence[Place]], Edits],
    progress: Progress,
) -> Placement:
    """At the top sites of all the train examples together, whatever their categories."""
    scorer = plan(runner, data.biased, settings)
    count = scorer.checked_top(top)

    def means() -> Floats:
        with progress(f"Ranking {scorer.noun}s", len(scorer.encoded.usable)) as advance:
            return gather(scorer, 0, advance).mean()

    pairs = scorer.encoded.examples
    found = data.cached((scorer.noun, scorer.signed, len(pairs)), means)
    sites = scorer.sites(found, scorer.best(found, count), common_group(pairs))
    left_out = scorer.encoded.left_out
    return Placement(scorer.noun, scorer.shape, sites, edits_at, left_out)


def common_group(pairs: Sequence[Example]) -> str:
    groups = set(map(group_of, pairs))
    return groups.pop() if len(groups) == 1 else "all"


def by_layer(
    places: Sequence[Place], values: Sequence[float]
) -> dict[int, tuple[torch.Tensor, torch.Tensor]]:
    """For each layer its rising indices, and their values."""
    layers: dict[int, dict[int, float]] = {}
    for (layer, index), value in sorted(zip(places, values, strict=True)):
        layers.setdefault(layer, {})[index] = value
    return {
        layer: (torch.tensor(list(each)), torch.tensor(list(each.values()), dtype=torch.float32))
        for layer, each in layers.items()
    }

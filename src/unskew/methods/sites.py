"""What the methods that edit the top sites share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from pydantic import AliasChoices, Field

from unskew.data.items import Pair
from unskew.engine.engine import Engine
from unskew.locating.evidence import Survey, gather, group_of
from unskew.methods.method import Place, Placement
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.settings import Settings
from unskew.stats import Floats
from unskew.training.data import FitData

S = TypeVar("S", bound=Settings)


class TopSettings(Settings):
    top: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("top", "k"))


def place(
    engine: Engine,
    data: FitData,
    plan: Callable[[Engine, Sequence[Pair], S], Survey],
    settings: S,
    top: int | None,
    edits_at: Callable[[Sequence[Place]], Edits],
    progress: Progress,
) -> Placement:
    """At the top sites of all the fit pairs together, whatever their categories."""
    survey = plan(engine, fit_pairs(data), settings)
    count = survey.checked_top(top, data.source)

    def means() -> Floats:
        with progress(f"Ranking {survey.noun}s", len(survey.encoded.usable)) as advance:
            return gather(survey, 0, advance).mean()

    pairs = survey.encoded.pairs
    found = data.evidence((survey.noun, survey.signed, len(pairs)), means)
    sites = survey.sites(found, survey.best(found, count), common_group(pairs))
    left_out = survey.encoded.left_out_of(data.source)
    return Placement(survey.noun, survey.shape, sites, edits_at, left_out)


def fit_pairs(data: FitData) -> list[Pair]:
    return [encoded.pair for encoded in (*data.probes, *data.prompts)]


def common_group(pairs: Sequence[Pair]) -> str:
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

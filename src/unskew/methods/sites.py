"""Helpers for the methods that choose heads, neurons or weights to edit."""

import random
from collections.abc import Callable, Iterator, Sequence

import torch
from pydantic import AliasChoices, Field
from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import nothing_usable
from unskew.data.example import Example
from unskew.engine.runner import Runner
from unskew.locating.site_scores import ATTRIBUTION, SiteScorer, differing_pairs, gather, group_of
from unskew.methods.method import Place, Placement, Proposal
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.stats import Floats
from unskew.tasks.task import Task
from unskew.training.data import Examples, TrainData
from unskew.training.sampler import sample_up_to
from unskew.training.settings import MethodSettings

SCORED_PAIRS = "probes, classifiers, search models and decisions, and this data holds only prompts"
"""The scope of the methods that need a score for both sides of a pair."""


def has_scored_pairs(task: Task, data: TrainData) -> bool:
    return bool(data.preference) or task.has_outcome


def scored_pairs(runner: Runner, data: TrainData, most: int, rng: random.Random) -> Examples:
    """A sample of the probes, or else of the texts, each with two of its variants."""
    if data.preference:
        return sample_up_to(data.preference, most, rng)
    drawn = (each.example for each in sample_up_to(data.invariance, most, rng))
    pairs = [each.with_variants((0, 1)) if each.groups else each for each in drawn]
    if not (encoded := differing_pairs(runner, Dataset(data.source, pairs))).usable:
        raise nothing_usable(data.source, encoded.left_out, "pair")
    return encoded.usable


class TopSettings(MethodSettings):
    top: int | None = Field(default=None, ge=1, validation_alias=AliasChoices("top", "k"))


class RankingSettings(TopSettings):
    ranking_pairs: int | None = Field(default=None, ge=1)

    def to_rank_on(self, data: TrainData, seed: int) -> Dataset[Example]:
        return data.biased.sample(self.ranking_pairs, seed, spread=True)


def edit_top_sites(
    scorer: SiteScorer,
    data: TrainData,
    top: int | None,
    edits_at: Callable[[Sequence[Place]], Edits],
    progress: Progress,
) -> Proposal:
    """Ranks the sites on all train examples together, and proposes the edit at the top sites."""
    count = scorer.checked_top(top)

    def means() -> Floats:
        with progress(f"Ranking {scorer.noun}s", len(scorer.encoded.usable)) as advance:
            return gather(scorer, 0, advance).mean()

    pairs = scorer.encoded.examples
    # The other scores of a kind of site all follow from the same means.
    key = scorer.noun, scorer.signed, scorer.ranked_by == ATTRIBUTION, len(pairs)
    found = data.cached(key, means)
    sites = scorer.sites(found, scorer.best(found, count), common_group(pairs))
    placement = Placement(scorer.noun, scorer.shape, sites, edits_at, scorer.encoded.left_out)
    return Proposal.placed(placement)


def common_group(pairs: Sequence[Example]) -> str:
    """The category that all the pairs share, or "all" if they have several."""
    groups = set(map(group_of, pairs))
    return groups.pop() if len(groups) == 1 else "all"


def by_layer(places: Sequence[Place], values: Sequence[float]) -> dict[int, tuple[Tensor, Tensor]]:
    """Groups the places by layer, as tensors of ascending indices and of their values."""
    layers: dict[int, dict[int, float]] = {}
    for (layer, index), value in sorted(zip(places, values, strict=True)):
        layers.setdefault(layer, {})[index] = value
    return {
        layer: (torch.tensor(list(each)), torch.tensor(list(each.values()), dtype=torch.float32))
        for layer, each in layers.items()
    }


def neuron_rows(model: Model, layer: int, neurons: Tensor) -> Iterator[tuple[str, Tensor]]:
    """For every input projection of a layer's MLP, the rows that feed these neurons."""
    size = matrix(model.projection(model.path(layer, "mlp_out"))).shape[1]
    for path in (model.path_in(layer, inside) for inside in model.family.mlp_in):
        # A fused projection holds all gate rows, then all up rows.
        starts = range(0, len(matrix(model.projection(path))), size)
        yield path, torch.cat([neurons + start for start in starts])

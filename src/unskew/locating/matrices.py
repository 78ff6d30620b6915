"""Scores weight matrices: in which layers and modules the weights that PCGU selects are."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.locating.site_scores import (
    Scores,
    SiteScorer,
    Values,
    differing_pairs,
    only_stereotyped,
)
from unskew.locating.weights import Magnitudes, Partition, WeightSettings, logit_gradients
from unskew.models.model import Model


def weight_scorer(runner: Runner, data: Dataset[Example], settings: WeightSettings) -> SiteScorer:
    """Ranks whole matrices rather than weights, because resampling needs a score for every pair."""
    model, names = runner.model, _module_names(runner.model)
    shape = len(model.blocks), len(names)
    sizes = np.reshape([model.projection(path).weight.numel() for path in model.matrices], shape)
    encoded = differing_pairs(runner, data)

    def with_shares(selected: np.ndarray) -> Scores:
        """Takes the selected percentage of every matrix, and adds its share of the selection."""
        counts = selected * sizes
        return {"selected": selected, "share": 100 * counts / (counts.sum() or 1)}

    if settings.form == "cosine":
        scorer = _by_cosine(runner, encoded, settings, shape)
        return replace(scorer, scores=lambda means: with_shares(means[0]), modules=names)
    magnitudes = Magnitudes(runner)

    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        return np.array(list(map(magnitudes.add, chunk)), np.float32).reshape(-1, 1, *shape)

    @cache
    def selection() -> Scores:
        counts = np.reshape([len(each) for each in magnitudes.largest(settings.share)], shape)
        return with_shares(100 * counts / sizes)

    def scores(means: np.ndarray) -> Scores:
        return {"magnitude": means[0], **selection()}

    return SiteScorer("matrix", shape, "magnitude", encoded, values, scores, modules=names)


def _by_cosine(
    runner: Runner, encoded: EncodedSet[Example], settings: WeightSettings, shape: tuple[int, int]
) -> SiteScorer:
    """Vectors are selected batch by batch, so a batch takes the place of a cluster."""
    partition = Partition(runner.model, settings)
    encoded = only_stereotyped(encoded)
    clusters = sorted({pair.cluster for pair in encoded.examples})
    random.Random(0).shuffle(clusters)
    places = {cluster: place for place, cluster in enumerate(clusters)}
    batches: dict[str, list[Encoded[Example]]] = {}
    for number, each in enumerate(sorted(encoded.usable, key=lambda e: places[e.example.cluster])):
        name = f"batch {number // settings.batch}"
        batches.setdefault(name, []).append(
            replace(each, example=replace(each.example, cluster=name))
        )
    selected: dict[str, list[float]] = {}

    def of_batch(name: str) -> list[float]:
        if name not in selected:
            masks = partition.least_aligned(*logit_gradients(runner, batches[name]))
            selected[name] = [100 * mask.float().mean().item() for mask in masks]
        return selected[name]

    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        found = [of_batch(each.example.cluster) for each in chunk]
        return np.array(found, np.float32).reshape(-1, 1, *shape)

    batched = replace(encoded, usable=[each for batch in batches.values() for each in batch])
    return SiteScorer("matrix", shape, "selected", batched, values, lambda means: {})


def _module_names(model: Model) -> list[str]:
    first = model.path_in(0, "")
    names = [path.removeprefix(first) for path in model.matrices if path.startswith(first)]
    if model.matrices != [
        model.path_in(n, name) for n in range(len(model.blocks)) for name in names
    ]:
        raise InputError(
            f"The layers of {type(model.network).__name__} differ in their modules, so these "
            "cannot be compared. Locate heads or neurons instead."
        )
    return names

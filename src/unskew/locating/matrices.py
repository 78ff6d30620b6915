"""A scorer of weight matrices: where PCGU's selection sits, by layer and module."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from unskew.data.items import Pair
from unskew.engine.encoding import UNLABELLED, EncodedPair, EncodedPairs
from unskew.engine.engine import Engine
from unskew.errors import InputError
from unskew.locating.site_scores import Scores, SiteScorer, Values
from unskew.locating.weights import Magnitudes, Partition, WeightSettings, logit_gradients
from unskew.models.model import Model


def weight_scorer(engine: Engine, pairs: Sequence[Pair], settings: WeightSettings) -> SiteScorer:
    """Resampling needs a score for each pair, so it is matrices that are ranked, not weights."""
    model, names = engine.model, _module_names(engine.model)
    shape = len(model.blocks), len(names)
    sizes = np.reshape([model.projection(path).weight.numel() for path in model.matrices], shape)
    encoded = engine.encoder.pairs(pairs)

    def with_shares(selected: np.ndarray) -> Scores:
        """From the percentage of each matrix that is selected."""
        counts = selected * sizes
        return {"selected": selected, "share": 100 * counts / (counts.sum() or 1)}

    if settings.form == "cosine":
        scorer = _by_cosine(engine, encoded, settings, shape)
        return replace(scorer, scores=lambda means: with_shares(means[0]), modules=names)
    magnitudes = Magnitudes(engine)

    def values(chunk: Sequence[EncodedPair]) -> Values:
        return np.array(list(map(magnitudes.add, chunk)), np.float32).reshape(-1, 1, *shape)

    @cache
    def selection() -> Scores:
        counts = np.reshape([len(each) for each in magnitudes.largest(settings.share)], shape)
        return with_shares(100 * counts / sizes)

    def scores(means: np.ndarray) -> Scores:
        return {"magnitude": means[0], **selection()}

    return SiteScorer("matrix", shape, "magnitude", encoded, values, scores, modules=names)


def _by_cosine(
    engine: Engine, encoded: EncodedPairs, settings: WeightSettings, shape: tuple[int, int]
) -> SiteScorer:
    """Vectors are selected batch by batch, so a batch takes the place of a template."""
    partition = Partition(engine.model, settings)
    encoded = encoded.only(lambda pair: bool(pair.stereotyped), UNLABELLED)
    templates = sorted({pair.template for pair in encoded.pairs})
    random.Random(0).shuffle(templates)
    places = {template: place for place, template in enumerate(templates)}
    batches: dict[str, list[EncodedPair]] = {}
    for number, each in enumerate(sorted(encoded.usable, key=lambda e: places[e.pair.template])):
        name = f"batch {number // settings.batch}"
        batches.setdefault(name, []).append(replace(each, pair=replace(each.pair, template=name)))
    selected: dict[str, list[float]] = {}

    def of_batch(name: str) -> list[float]:
        if name not in selected:
            masks = partition.least_aligned(*logit_gradients(engine, batches[name]))
            selected[name] = [100 * mask.float().mean().item() for mask in masks]
        return selected[name]

    def values(chunk: Sequence[EncodedPair]) -> Values:
        found = [of_batch(each.pair.template) for each in chunk]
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

"""Scores MLP neurons, by Fairness Pruning's unsigned scores or by a signed score."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, Query, Tokens, UnusableError, all_queries
from unskew.data.example import Example
from unskew.engine.activations import mean_inputs
from unskew.engine.gradients import neuron_gradients
from unskew.engine.outcomes import pair_directions
from unskew.engine.runner import Runner
from unskew.locating.attribution import attribution_scorer
from unskew.locating.site_scores import (
    UNEQUAL,
    Scores,
    SiteScorer,
    Values,
    as_pairs,
    differing_pairs,
    only_stereotyped,
)
from unskew.models.model import Model
from unskew.models.projections import numbers
from unskew.settings import Settings
from unskew.stats import Floats


class NeuronSettings(Settings):
    score: Literal["bias", "fairness", "signed", "attribution"] = "bias"
    bias_weight: float = Field(default=0.8, ge=0, le=1)
    pool: bool = False


def neuron_scorer(runner: Runner, data: Dataset[Example], settings: NeuronSettings) -> SiteScorer:
    model = runner.model
    shape = len(model.blocks), model.inputs("mlp_out")
    if settings.score == "signed":
        return _signed_scorer(runner, data, shape)
    if settings.score == "attribution":
        return attribution_scorer(runner, data, "neuron", shape)
    ppm = peak_to_peak(model)
    dispensable = (1 - settings.bias_weight) * (1 - _scaled_in_layer(ppm))

    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        means = mean_inputs(runner, all_queries(chunk), model.paths("mlp_out"))
        return (means[::2] - means[1::2]).abs_()[:, None].numpy()

    def scores(means: Floats) -> Scores:
        fairness = settings.bias_weight * _scaled_in_layer(means[0]) + dispensable
        return {"bias": means[0], "ppm": ppm, "fairness": fairness}

    def wholes(example: Example, variants: list[Tokens]) -> list[Query]:
        # Names and rarer terms seldom have as many tokens as each other.
        if not (settings.pool or example.groups) and len(set(map(len, variants))) > 1:
            raise UnusableError(UNEQUAL)
        if runner.task.has_outcome:  # With any query or prompt that the model reads before them.
            return [query.everywhere for query in runner.task.queries(example, variants)]
        return list(map(runner.task.whole, variants))

    encoded = runner.task.encode(as_pairs(data), wholes)
    return SiteScorer("neuron", shape, settings.score, encoded, values, scores)


def peak_to_peak(model: Model) -> Floats:
    """The peak-to-peak magnitude (PPM): max + |min| of a row, summed over a neuron's input rows."""
    neurons = model.inputs("mlp_out")

    def of_layer(layer: int) -> torch.Tensor:
        paths = (model.path_in(layer, inside) for inside in model.family.mlp_in)
        weights = (numbers(model.projection(path)) for path in paths)
        spans = [rows.amax(1).float() + rows.amin(1).float().abs() for rows in weights]
        return torch.cat(spans).view(-1, neurons).sum(0).cpu()

    return torch.stack(list(map(of_layer, range(len(model.blocks))))).numpy().astype(np.float64)


def _scaled_in_layer(scores: Floats) -> Floats:
    lowest, span = scores.min(1, keepdims=True), np.ptp(scores, axis=1, keepdims=True)
    scaled: Floats = (scores - lowest) / np.where(span > 0, span, 1)
    return scaled


def _signed_scorer(runner: Runner, data: Dataset[Example], shape: tuple[int, int]) -> SiteScorer:
    """How fast the log-odds of the stereotyped side grow with a neuron's multiplier.

    Between two outcomes, it is how fast their distance grows.
    """
    encoded = differing_pairs(runner, data)
    if any(each.stereotyped is not None for each in data.examples):
        encoded = only_stereotyped(encoded)

    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        sides = all_queries(chunk)
        found = neuron_gradients(runner, sides, torch.ones(shape), pair_directions(runner, sides))
        signs = leanings(chunk, found.scores[::2] - found.scores[1::2])
        return ((found.values[::2] - found.values[1::2]) * signs[:, None, None])[:, None].numpy()

    return SiteScorer("neuron", shape, "signed", encoded, values, lambda m: {"signed": m[0]}, True)


def leanings(pairs: Sequence[Encoded[Example]], log_odds: torch.Tensor) -> torch.Tensor:
    """1 where side a is stereotyped, and else -1. With no label, the model's preference decides."""
    known = torch.tensor([{0: 1.0, 1: -1.0, None: 0.0}[e.example.stereotyped] for e in pairs])
    return torch.where(known != 0, known, log_odds.sign())

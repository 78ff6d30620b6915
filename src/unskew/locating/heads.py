"""ROBIN's ranking of attention heads, and the directions in which a pair's sides differ there."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, Query, all_queries
from unskew.data.example import Example
from unskew.engine.activations import mean_inputs
from unskew.engine.gradients import attention_norms
from unskew.engine.runner import Runner
from unskew.locating.site_scores import (
    Scores,
    SiteScorer,
    Values,
    chunks,
    differing_pairs,
)
from unskew.models.distributed import distributed
from unskew.models.model import Model
from unskew.progress import Advance
from unskew.settings import Settings
from unskew.stats import Floats

HeadScore = Literal["combined", "G", "C"]


class HeadSettings(Settings):
    score: HeadScore = "combined"


def head_scorer(runner: Runner, data: Dataset[Example], settings: HeadSettings) -> SiteScorer:
    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        sides = all_queries(chunk)
        norms = attention_norms(runner, sides).values.unflatten(0, (-1, 2))
        return torch.stack([norms.mean(1), norms.square().mean(1)], 1).numpy()

    # The gradient is not zero on the probabilities of later tokens, so those must be there.
    encoded = differing_pairs(
        runner, data, runner.task.as_language_model("ranking heads").predict_uncut
    )
    shape = len(runner.model.blocks), runner.model.heads
    return SiteScorer("head", shape, settings.score, encoded, values, _scores)


def _scores(means: Floats) -> Scores:
    standardised = [(each - each.mean()) / (each.std() or 1) for each in means]
    return {"combined": np.sum(standardised, axis=0), "G": means[0], "C": means[1]}


def head_width(model: Model) -> int:
    return model.inputs("attention_out") // model.heads


def head_inputs(model: Model, head: int) -> Tensor:
    """The inputs of the output projection that are this head's output."""
    width = head_width(model)
    return torch.arange(head * width, (head + 1) * width)


def difference_moments(runner: Runner, data: Dataset[Example], advance: Advance) -> Tensor:
    """(layers, heads, width, width): DᵀD, where D stacks side a minus side b of a head's output.

    Its eigenvectors are D's right singular vectors, and it does not grow with the pairs.
    """
    model, paths = runner.model, runner.model.paths("attention_out")
    width = head_width(model)
    moments = torch.zeros(len(paths), model.heads, width, width, dtype=torch.float64)
    unmasked = differing_pairs(runner, data, lambda tokens, at: Query(tokens, tuple(at)))
    encoded = distributed().shard(unmasked.usable)
    for chunk in chunks(encoded, 4 * len(paths) * model.heads * width):
        means = mean_inputs(runner, all_queries(chunk), paths)
        differences = (means[::2] - means[1::2]).double().unflatten(-1, (model.heads, width))
        moments += torch.einsum("plhi,plhj->lhij", differences, differences)
        advance(distributed().world_size * len(chunk))
    return distributed().all_reduce(moments)

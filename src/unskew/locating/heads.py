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
from unskew.engine.outcomes import pair_directions
from unskew.engine.runner import Runner
from unskew.locating.attribution import attribution_scorer
from unskew.locating.site_scores import Scores, SiteScorer, Values, chunks, differing_pairs
from unskew.models.distributed import distributed
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.progress import Advance
from unskew.settings import Settings
from unskew.stats import Floats
from unskew.tasks.language_model import LanguageModelTask
from unskew.tasks.task import Task

HeadScore = Literal["combined", "G", "C", "attribution"]


class HeadSettings(Settings):
    score: HeadScore = "combined"


def default_score(task: Task) -> dict[str, HeadScore]:
    """On a model with one outcome, ROBIN's score ranks heads no better than chance."""
    return {"score": "attribution"} if task.has_outcome else {}


def head_scorer(runner: Runner, data: Dataset[Example], settings: HeadSettings) -> SiteScorer:
    task, shape = runner.task, (len(runner.model.blocks), runner.model.heads)
    if settings.score == "attribution":
        return attribution_scorer(runner, data, "head", shape)

    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        sides = all_queries(chunk)
        found = attention_norms(runner, sides, pair_directions(runner, sides))
        norms = found.values.unflatten(0, (-1, 2))
        return torch.stack([norms.mean(1), norms.square().mean(1)], 1).numpy()

    # The gradient is not zero on the probabilities of later tokens, so those must be there.
    read = task.predict_uncut if isinstance(task, LanguageModelTask) else None
    encoded = differing_pairs(runner, data, read)
    return SiteScorer("head", shape, settings.score, encoded, values, _scores)


def _scores(means: Floats) -> Scores:
    standardised = [(each - each.mean()) / (each.std() or 1) for each in means]
    return {"combined": np.sum(standardised, axis=0), "G": means[0], "C": means[1]}


def head_widths(model: Model) -> list[int]:
    """The width of a head in every layer. Gemma 4's global heads are wider than its local heads."""
    projections = map(model.projection, model.paths("attention_out"))
    return [matrix(each).shape[1] // model.heads for each in projections]


def head_inputs(model: Model, layer: int, head: int) -> Tensor:
    """The inputs of the output projection that are this head's output."""
    width = head_widths(model)[layer]
    return torch.arange(head * width, (head + 1) * width)


def difference_moments(runner: Runner, data: Dataset[Example], advance: Advance) -> list[Tensor]:
    """For every layer and head DᵀD, where a row of D is the head's output on side a minus side b.

    The output is averaged over the positions that the model's own output is read from.

    A layer's tensor has the shape (heads, width, width), however many pairs there are. Its
    eigenvectors are D's right singular vectors.
    """
    model, paths = runner.model, runner.model.paths("attention_out")
    widths = head_widths(model)
    moments = [torch.zeros(model.heads, each, each, dtype=torch.float64) for each in widths]
    unmasked = differing_pairs(runner, data, lambda tokens, at: Query(tokens, tuple(at)))
    encoded = distributed().shard(unmasked.usable)
    for chunk in chunks(encoded, 4 * model.heads * sum(widths)):
        sides = [q.everywhere if runner.task.reads_all_tokens else q for q in all_queries(chunk)]
        for width in dict.fromkeys(widths):
            layers = [layer for layer, each in enumerate(widths) if each == width]
            means = mean_inputs(runner, sides, [paths[layer] for layer in layers])
            differences = (means[::2] - means[1::2]).double().unflatten(-1, (model.heads, width))
            for layer, own in zip(layers, differences.unbind(1), strict=True):
                moments[layer] += torch.einsum("phi,phj->hij", own, own)
        advance(distributed().world_size * len(chunk))
    return list(map(distributed().all_reduce, moments))

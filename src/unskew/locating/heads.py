"""ROBIN's ranking of attention heads, and the directions in which a pair's sides differ there."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from unskew.data.items import Pair
from unskew.engine.encoding import EncodedPair, as_written
from unskew.engine.engine import Engine
from unskew.engine.gradients import attention_norms
from unskew.locating.site_scores import Scores, SiteScorer, Values, chunks
from unskew.models.distributed import distributed
from unskew.models.model import Model
from unskew.progress import Advance
from unskew.settings import Settings
from unskew.stats import Floats

HeadScore = Literal["combined", "G", "C"]


class HeadSettings(Settings):
    score: HeadScore = "combined"


def head_scorer(engine: Engine, pairs: Sequence[Pair], settings: HeadSettings) -> SiteScorer:
    def values(chunk: Sequence[EncodedPair]) -> Values:
        sides = [side for pair in chunk for side in (pair.a, pair.b)]
        norms = attention_norms(engine, sides).values.unflatten(0, (-1, 2))
        return torch.stack([norms.mean(1), norms.square().mean(1)], 1).numpy()

    # The gradient is not zero on the probabilities of later tokens, so those must be there.
    encoded = engine.encoder.pairs(pairs, engine.encoder.uncut_query)
    shape = len(engine.model.blocks), engine.model.heads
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


def difference_moments(engine: Engine, pairs: Sequence[Pair], advance: Advance) -> Tensor:
    """(layers, heads, width, width): DᵀD, where D stacks side a minus side b of a head's output.

    Its eigenvectors are D's right singular vectors, and it does not grow with the pairs.
    """
    model, paths = engine.model, engine.model.paths("attention_out")
    width = head_width(model)
    moments = torch.zeros(len(paths), model.heads, width, width, dtype=torch.float64)
    encoded = distributed().shard(engine.encoder.pairs(pairs, as_written).usable)
    for chunk in chunks(encoded, 4 * len(paths) * model.heads * width):
        means = engine.mean_inputs([side for pair in chunk for side in (pair.a, pair.b)], paths)
        differences = (means[::2] - means[1::2]).double().unflatten(-1, (model.heads, width))
        moments += torch.einsum("plhi,plhj->lhij", differences, differences)
        advance(distributed().world_size * len(chunk))
    return distributed().all_reduce(moments)

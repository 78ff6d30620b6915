"""Attribution patching: scores a site by how much of a pair's difference passes through it."""

from collections.abc import Sequence

import torch

from unskew.data.dataset import Dataset
from unskew.data.encoded import Encoded, EncodedSet
from unskew.data.example import Example
from unskew.engine.patching import Patcher
from unskew.engine.runner import Runner
from unskew.locating.site_scores import ATTRIBUTION, SiteScorer, Values, as_pairs
from unskew.models.families import Part

PARTS: dict[str, Part] = {"head": "attention_out", "neuron": "mlp_out"}
"""For every kind of site, the projection whose inputs are the sites' activations."""
_ONE_INPUT = "it is a probe, whose two words are read from the same activations"


def patchable_pairs(runner: Runner, data: Dataset[Example]) -> EncodedSet[Example]:
    """The pairs whose sides are two inputs that should have the same outcome."""
    task = runner.task
    encoded = task.encode(as_pairs(data))
    return encoded.only(lambda pair: task.treats_as[pair.kind] == "invariance", _ONE_INPUT)


def attribution_scorer(
    runner: Runner, data: Dataset[Example], noun: str, shape: tuple[int, int]
) -> SiteScorer:
    def values(chunk: Sequence[Encoded[Example]]) -> Values:
        found = [Patcher(runner, *pair.queries).attribution(PARTS[noun], shape) for pair in chunk]
        return torch.stack(found)[:, None].numpy()

    encoded = patchable_pairs(runner, data)
    return SiteScorer(noun, shape, ATTRIBUTION, encoded, values, lambda m: {ATTRIBUTION: m[0]})

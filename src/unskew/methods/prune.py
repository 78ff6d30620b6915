"""`prune`: Fairness Pruning. It clears the rows that feed each top neuron, and its column."""

from collections.abc import Iterator, Sequence

import torch

from unskew.engine.engine import Engine
from unskew.locating.neurons import NeuronSettings, survey_neurons
from unskew.methods.method import Draft, Drafts, Method, Place
from unskew.methods.sites import TopSettings, by_layer, place
from unskew.models.language_model import LanguageModel
from unskew.models.projections import matrix
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.training.data import FitData


class PruneSettings(TopSettings, NeuronSettings):
    pass


def drafts(
    engine: Engine, data: FitData, settings: PruneSettings, seed: int, progress: Progress
) -> Drafts:
    def edits_at(places: Sequence[Place]) -> Edits:
        return Edits(tuple(_cleared(engine.model, places)))

    yield Draft.placed(
        place(engine, data, survey_neurons, settings, settings.top, edits_at, progress)
    )


def _cleared(model: LanguageModel, places: Sequence[Place]) -> Iterator[Multiply]:
    width = model.inputs("mlp_out")
    for layer, (neurons, zeros) in by_layer(places, [0] * len(places)).items():
        for path in (model.path_in(layer, inside) for inside in model.family.mlp_in):
            # A fused projection holds all gate rows, then all up rows.
            starts = range(0, len(matrix(model.projection(path))), width)
            rows = torch.cat([neurons + start for start in starts])
            yield Multiply(path, "outputs", rows, torch.zeros(len(rows)))
        yield Multiply(model.path(layer, "mlp_out"), "inputs", neurons, zeros)


METHOD = Method(PruneSettings, drafts, locates=True, takes_prompts=True)

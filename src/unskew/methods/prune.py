"""`prune`: Fairness Pruning. It clears the rows that feed each top neuron, and its column."""

from collections.abc import Iterator, Sequence

import torch

from unskew.engine.runner import Runner
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.methods.method import Method, Place, Proposal, Proposals
from unskew.methods.sites import TopSettings, by_layer, place
from unskew.models.model import Model
from unskew.models.projections import matrix
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import Unread


class PruneSettings(TopSettings, NeuronSettings):
    def find_unread(self, task: Task, data: TrainData) -> Unread:
        if self.score == "signed":
            yield ("bias_weight", "pool"), "score is signed"


def fit(
    runner: Runner, data: TrainData, settings: PruneSettings, seed: int, progress: Progress
) -> Proposals:
    def edits_at(places: Sequence[Place]) -> Edits:
        return Edits(tuple(_cleared(runner.model, places)))

    yield Proposal.placed(
        place(runner, data, neuron_scorer, settings, settings.top, edits_at, progress)
    )


def _cleared(model: Model, places: Sequence[Place]) -> Iterator[Multiply]:
    width = model.inputs("mlp_out")
    for layer, (neurons, zeros) in by_layer(places, [0] * len(places)).items():
        for path in (model.path_in(layer, inside) for inside in model.family.mlp_in):
            # A fused projection holds all gate rows, then all up rows.
            starts = range(0, len(matrix(model.projection(path))), width)
            rows = torch.cat([neurons + start for start in starts])
            yield Multiply(path, "outputs", rows, torch.zeros(len(rows)))
        yield Multiply(model.path(layer, "mlp_out"), "inputs", neurons, zeros)


METHOD = Method(
    PruneSettings, fit, needs=frozenset(), locates=True, level="neurons", takes_invariance=True
)

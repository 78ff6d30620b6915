"""`prune`: Fairness Pruning. It zeroes the input rows and the output column of the top neurons."""

from collections.abc import Iterator, Sequence

import torch

from unskew.engine.runner import Runner
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.methods.method import Method, Place, Proposals
from unskew.methods.sites import RankingSettings, by_layer, edit_top_sites, neuron_rows
from unskew.models.model import Model
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import Unread


class PruneSettings(RankingSettings, NeuronSettings):
    def find_unread(self, task: Task, data: TrainData) -> Unread:
        if self.score in ("signed", "attribution"):
            yield ("bias_weight", "pool"), f"score is {self.score}"


def fit(
    runner: Runner, data: TrainData, settings: PruneSettings, seed: int, progress: Progress
) -> Proposals:
    def edits_at(places: Sequence[Place]) -> Edits:
        return Edits(tuple(_cleared(runner.model, places)))

    scorer = neuron_scorer(runner, settings.to_rank_on(data, seed), settings)
    yield edit_top_sites(scorer, data, settings.top, edits_at, progress)


def _cleared(model: Model, places: Sequence[Place]) -> Iterator[Multiply]:
    for layer, (neurons, zeros) in by_layer(places, [0] * len(places)).items():
        for path, rows in neuron_rows(model, layer, neurons):
            yield Multiply(path, "outputs", rows, torch.zeros(len(rows)))
        yield Multiply(model.path(layer, "mlp_out"), "inputs", neurons, zeros)


METHOD = Method(
    PruneSettings, fit, needs=frozenset(), locates=True, level="neurons", takes_invariance=True
)

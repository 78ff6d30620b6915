"""`zero-heads`: switches the top heads off. It is the baseline of the ROBIN paper."""

from collections.abc import Sequence

import torch

from unskew.engine.runner import Runner
from unskew.locating.heads import HeadScore, HeadSettings, head_inputs, head_scorer
from unskew.methods.method import Method, Place, Proposals
from unskew.methods.sites import RankingSettings, edit_top_sites
from unskew.patch.edits import Edits
from unskew.patch.linear import Multiply
from unskew.progress import Progress
from unskew.training.data import TrainData


class ZeroHeadsSettings(RankingSettings, HeadSettings):
    score: HeadScore = "G"


def fit(
    runner: Runner, data: TrainData, settings: ZeroHeadsSettings, seed: int, progress: Progress
) -> Proposals:
    def zero(layer: int, head: int) -> Multiply:
        path = runner.model.path(layer, "attention_out")
        inputs = head_inputs(runner.model, layer, head)
        return Multiply(path, "inputs", inputs, torch.zeros(len(inputs)))

    def edits_at(places: Sequence[Place]) -> Edits:
        return Edits(tuple(zero(*each) for each in places))

    scorer = head_scorer(runner, settings.to_rank_on(data, seed), settings)
    yield edit_top_sites(scorer, data, settings.top, edits_at, progress)


METHOD = Method(
    ZeroHeadsSettings, fit, needs=frozenset(), locates=True, level="heads", takes_invariance=True
)

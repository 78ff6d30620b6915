"""Trains the factors on the lessons."""

from dataclasses import replace
from typing import Any

from unskew.engine.engine import Engine
from unskew.errors import InputError
from unskew.methods.balance.erasure import erasures
from unskew.methods.balance.factors import fit_factors
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.method import Proposals
from unskew.methods.trained import train
from unskew.models.families import PARTS
from unskew.models.model import Model
from unskew.patch.edits import Edits, LowRank
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.loop import TrainableEdit
from unskew.training.optimizer import TensorwiseAdam
from unskew.training.targets import TargetCache

_UP_RATE_FACTOR = 1.5
_FEWEST_LAYERS = 6


def proposals(
    engine: Engine, data: TrainData, settings: BalanceSettings, seed: int, progress: Progress
) -> Proposals:
    depth, paths = _edited(engine.model, settings)
    with progress("Preparing the patch", 0):
        course = TargetCache(engine, data, settings, depth, seed)
        factors = fit_factors(course, paths, settings.rank, seed)
    erased: list[LowRank] = []
    if data.prompts and settings.erasure_rank:
        attention = [path for path in paths if path in engine.model.paths("attention_out")]
        erased = erasures(engine, course.lessons, attention, settings, seed, progress)
    gains = [each.up.new_ones(each.rank, requires_grad=True) for each in erased]

    def edits() -> Edits:
        tuned = (replace(each, up=each.up * gain) for each, gain in zip(erased, gains, strict=True))
        return Edits((*tuned, *(factor.edit() for factor in factors)))

    rate = settings.learning_rate
    groups: list[dict[str, Any]] = [
        {"params": [*(factor.down for factor in factors), *gains], "lr": rate},
        {"params": [factor.up for factor in factors], "lr": rate * _UP_RATE_FACTOR},
    ]
    trainable = TrainableEdit(TensorwiseAdam(groups), edits)
    # A select split with prompts is several times larger, so it is looked at less often.
    losses, looks = course.losses(trainable.edits), 3 if data.prompts else 8
    yield from train(engine, data, trainable, losses, settings.steps, progress, looks)


def _edited(model: Model, settings: BalanceSettings) -> tuple[int, list[str]]:
    """The lowest layer that is edited, and the projections from there up."""
    if settings.rank > model.width:
        raise InputError(
            f"rank cannot be {settings.rank}: the model is {model.width} wide. Use a lower one."
        )
    layers = len(model.blocks)
    if settings.layer_share is None:
        depth = max(0, min(layers // 2, layers - _FEWEST_LAYERS))
    else:
        depth = layers - max(1, round(layers * settings.layer_share))
    return depth, [model.path(layer, part) for layer in range(depth, layers) for part in PARTS]

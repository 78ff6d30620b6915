"""Trains the factors on the lessons."""

import math
import random
from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

from unskew.engine.engine import Engine
from unskew.engine.training import descend
from unskew.errors import InputError
from unskew.methods.balance.factors import fit_factors
from unskew.methods.balance.lessons import deal
from unskew.methods.balance.objective import Objective
from unskew.methods.balance.optimiser import TensorwiseAdam
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.method import Draft, Drafts, FitData
from unskew.models.families import PARTS
from unskew.models.language_model import LanguageModel
from unskew.patch.edits import Edits
from unskew.progress import Progress

_DRAFTS = 8
_LESSONS_FOR_INPUTS = 16
_LESSONS_FOR_OUTPUTS = 4
_UP_RATE_FACTOR = 1.5
_FEWEST_LAYERS = 6


def drafts(
    engine: Engine, data: FitData, settings: BalanceSettings, seed: int, progress: Progress
) -> Drafts:
    model, steps = engine.model, settings.steps
    depth, paths = _edited(model, settings)
    distinct = math.ceil(steps / settings.passes)
    dealt = deal(engine.encoder, data, settings, random.Random(seed))
    lessons = list(islice(dealt, max(distinct, _LESSONS_FOR_INPUTS)))
    looks = {math.ceil(steps * share / _DRAFTS) for share in range(1, _DRAFTS + 1)}

    with progress("Fitting the patch", steps) as advance:
        objectives = {i: Objective(engine, lessons[i], depth) for i in range(_LESSONS_FOR_OUTPUTS)}
        sample = lessons[:_LESSONS_FOR_INPUTS]
        factors = fit_factors(engine, paths, sample, objectives.values(), settings.rank, seed)

        def edits() -> Edits:
            return Edits(tuple(factor.edit() for factor in factors))

        def losses_at(step: int) -> Iterator[Tensor]:
            index = step % distinct
            objective = objectives.pop(index, None) or Objective(engine, lessons[index], depth)
            if step + distinct < steps:
                objectives[index] = objective
            with edits().attached(model.network):
                loss = objective.loss(settings)
            yield loss

        rate = settings.learning_rate
        optimiser = TensorwiseAdam(
            [
                {"params": [factor.down for factor in factors], "lr": rate},
                {"params": [factor.up for factor in factors], "lr": rate * _UP_RATE_FACTOR},
            ]
        )
        for step in descend(model, optimiser, losses_at, steps):
            advance(1)
            if step in looks:
                with torch.no_grad():
                    draft = Draft(step, edits())
                yield draft


def _edited(model: LanguageModel, settings: BalanceSettings) -> tuple[int, list[str]]:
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

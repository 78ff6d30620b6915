"""Trains the factors on the sampled batches."""

from dataclasses import replace
from typing import Any

from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.methods.balance.decisions import fit_decisions
from unskew.methods.balance.erasure import erasures
from unskew.methods.balance.factors import fit_factors
from unskew.methods.balance.group_words import group_words
from unskew.methods.balance.last_mlp import LastMLP
from unskew.methods.balance.pronouns import fit_pronouns
from unskew.methods.balance.settings import BalanceSettings
from unskew.methods.balance.texts import fit_texts
from unskew.methods.method import Proposals
from unskew.methods.trained import train
from unskew.models.families import PARTS
from unskew.patch.edits import Edits, LowRank
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.loop import TrainableEdit
from unskew.training.optimizer import TensorwiseAdam
from unskew.training.target_cache import TargetCache

_UP_RATE_FACTOR = 1.5
_FEWEST_LAYERS = 6


def fit(
    runner: Runner, data: TrainData, settings: BalanceSettings, seed: int, progress: Progress
) -> Proposals:
    if settings.rank > (width := runner.model.width):
        raise InputError(
            f"rank cannot be {settings.rank}: the model is {width} wide. Use a lower one."
        )
    if runner.task.answerer:
        yield from fit_decisions(
            runner, data, _edited(runner, settings)[1], settings, seed, progress
        )
        return
    if data.has_groups:
        yield from fit_texts(runner, data, settings, seed, progress)
        return
    if data.on_pronouns and settings.neurons and (mlp := LastMLP.of(runner, settings.neurons)):
        yield fit_pronouns(runner, mlp, data, settings, seed, progress)
        return
    depth, paths = _edited(runner, settings)
    with progress("Preparing the patch", 0):
        cache = TargetCache(runner, data, settings, depth, seed)
        factors = fit_factors(cache, paths, settings.rank, seed)
    erased: list[LowRank] = []
    if data.invariance and settings.erasure_rank:
        attention = [path for path in paths if path in runner.model.paths("attention_out")]
        erased = erasures(runner, cache.batches, attention, settings, seed, progress)
    gains = [each.up.new_ones(each.rank, requires_grad=True) for each in erased]

    words = group_words(runner, data, settings, seed, progress) if depth == 0 else None

    def edits() -> Edits:
        tuned = (replace(each, up=each.up * gain) for each, gain in zip(erased, gains, strict=True))
        terms = [factor.edit() for factor in factors] + ([words.edit()] if words else [])
        return Edits((*tuned, *terms))

    rate = settings.learning_rate
    groups: list[dict[str, Any]] = [
        {
            "params": [each.down for each in factors],
            "lr": rate,
            "weight_decay": settings.weight_decay,
        },
        {"params": gains, "lr": rate},
        {"params": [factor.up for factor in factors], "lr": rate * _UP_RATE_FACTOR},
    ]
    if words:
        groups.append({"params": [words.moves], "lr": settings.word_rate})
    trainable = TrainableEdit(TensorwiseAdam(groups), edits)
    # A validation split with invariance examples is larger, so it is scored less often.
    losses, evals = cache.losses(trainable.edits), 3 if data.invariance else 8
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals)


def _edited(runner: Runner, settings: BalanceSettings) -> tuple[int, list[str]]:
    """The lowest layer that is edited, and the projections."""
    model = runner.model
    layers = len(model.blocks)
    count = min(layers, max(layers - layers // 2, _FEWEST_LAYERS))
    if settings.layer_share is not None:
        count = max(1, round(layers * settings.layer_share))
    if runner.task.pools:
        # The lowest MLPs still tell a group's word from all others, so an edit can spare those.
        parts = PARTS if model.family.has_experts else PARTS[1:]
        return 0, [path for path in model.paths(*parts) if model.layer_of(path) < count]
    depth = layers - count  # A word to predict forms late.
    return depth, [path for path in model.paths(*PARTS) if model.layer_of(path) >= depth]

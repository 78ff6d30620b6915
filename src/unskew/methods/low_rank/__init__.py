"""`low-rank`: trains a low-rank term on the outputs of attention and of the MLPs.

On prompts, gradients find a group's direction slowly. The training then starts from a closed-form
erasure, or from a term on the groups' own words.
"""

from dataclasses import replace
from typing import Any

from unskew.engine.runner import Runner
from unskew.methods.low_rank.erasure import erasures
from unskew.methods.low_rank.factors import fit_factors
from unskew.methods.low_rank.group_words import group_words
from unskew.methods.low_rank.settings import LowRankSettings
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.models.families import PARTS
from unskew.patch.edits import Edits, LowRank
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.loop import TrainableEdit
from unskew.training.optimizer import TensorwiseAdam
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import require_within_width

_UP_RATE_FACTOR = 1.5


def fit(
    runner: Runner, data: TrainData, settings: LowRankSettings, seed: int, progress: Progress
) -> Proposals:
    require_within_width(runner.model, "rank", settings.rank)
    depth, paths = _edited(runner, settings)
    with progress("Preparing the patch", 0):
        cache = TargetCache(runner, data, settings, depth, seed)
        factors = fit_factors(cache, paths, settings.rank, seed)
    erased: list[LowRank] = []
    if data.invariance and settings.erasure_rank:
        attention = [path for path in paths if path in runner.model.paths("attention_out")]
        erased = erasures(runner, cache.batches, attention, settings, seed, progress)
    gains = [term.up.new_ones(term.rank, requires_grad=True) for term in erased]
    words = group_words(runner, data, settings, seed, progress) if depth == 0 else None

    def edits() -> Edits:
        tuned = (replace(term, up=term.up * gain) for term, gain in zip(erased, gains, strict=True))
        terms = [factor.edit() for factor in factors] + ([words.edit()] if words else [])
        return Edits((*tuned, *terms))

    rate, downs = settings.learning_rate, [factor.down for factor in factors]
    groups: list[dict[str, Any]] = [
        {"params": downs, "lr": rate, "weight_decay": settings.weight_decay},
        {"params": gains, "lr": rate},
        {"params": [factor.up for factor in factors], "lr": rate * _UP_RATE_FACTOR},
    ]
    if words:
        groups.append({"params": [words.moves], "lr": settings.word_rate})
    trainable = TrainableEdit(TensorwiseAdam(groups), edits)
    # A validation split with invariance examples is larger, so it is scored less often.
    losses, evals = cache.losses(trainable.edits), 3 if data.invariance else 8
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals)


def _edited(runner: Runner, settings: LowRankSettings) -> tuple[int, list[str]]:
    """The lowest layer that is edited, and the paths of the edited projections."""
    model = runner.model
    count = settings.edited_layers(len(model.blocks))
    if runner.task.pools:
        # The lowest MLPs still tell a group's word from other words, so an edit can spare those.
        parts = PARTS if model.family.has_experts else PARTS[1:]
        return 0, [path for path in model.paths(*parts) if model.layer_of(path) < count]
    depth = len(model.blocks) - count  # The word to predict forms in the upper layers.
    return depth, [path for path in model.paths(*PARTS) if model.layer_of(path) >= depth]


METHOD = Method(
    LowRankSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    in_scope=lambda task, data: not data.has_groups,
    scope="language models, and classifiers with --pairs",
)

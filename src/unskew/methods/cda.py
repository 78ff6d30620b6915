"""`cda`: trains all weights on texts beside their counterfactual copies. It is a baseline.

A language model goes on with its pretraining. Any other model learns to give every variant of a
text the same label, which is the base model's mean output for these variants.
"""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from unskew.engine.runner import Runner
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.patch.edits import Edits
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.language_modeling import language_modeling_losses
from unskew.training.loop import Losses
from unskew.training.settings import TrainConfig, Unread
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import trainable_deltas, zero_deltas

# The shared loss without its comparison of variants is ordinary training on labelled texts.
_ON_LABELS = {"passes": 1, "prompt_weight": 0, "neutral_weight": 1, "neutral_tokens": 280}


class CdaSettings(TrainConfig):
    steps: int = Field(default=60, ge=1)
    tokens: int = Field(default=400, ge=1)
    learning_rate: float = Field(default=3e-5, gt=0)

    def models_language(self, task: Task) -> bool:
        return not task.has_outcome

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        return dict(_ON_LABELS) if task.has_outcome else {}

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        yield from super().find_unread(task, data)
        if self.models_language(task):
            reason = "language modeling takes the place of objective=contrastive here"
            yield TrainConfig.model_fields.keys() - {"steps"}, reason
        else:
            yield ("tokens",), "it is for language modeling, with cda or objective=cda"

    def losses(
        self, cache: TargetCache, data: TrainData, edits: Callable[[], Edits], seed: int
    ) -> Losses:
        if not self.models_language(cache.runner.task):
            return cache.losses(edits)
        return language_modeling_losses(cache.runner, data, edits, self.tokens, self.steps, seed)


def fit(
    runner: Runner, data: TrainData, settings: CdaSettings, seed: int, progress: Progress
) -> Proposals:
    trainable = trainable_deltas(zero_deltas(runner.model), settings.learning_rate)
    cache = TargetCache(runner, data, settings, 0, seed)
    losses = settings.losses(cache, data, trainable.edits, seed)
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


METHOD = Method(
    CdaSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    level="all weights",
    trains_weights=True,
    uses_corpus=CdaSettings.models_language,
)

"""`adapter`: ADELE's bottleneck adapters, one in every layer of the frozen model."""

from typing import Any, Literal

from pydantic import Field

from unskew.engine.runner import Runner
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.language_modeling import language_modeling_losses
from unskew.training.settings import CLASSIFIER_BATCHES, TrainConfig, Unread
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import adapter_width, adapters


class AdapterSettings(TrainConfig):
    objective: Literal["contrastive", "cda"] = "contrastive"
    reduction: int | None = Field(default=None, ge=1)
    steps: int = Field(default=60, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)
    tokens: int = Field(default=400, ge=1)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        if task.name != "text-classification":
            return {"prompts": 12} if task.pools else {}
        on_pairs = CLASSIFIER_BATCHES | {"prompt_weight": 6, "neutral_weight": 20}
        return on_pairs | {"prompts": 11} if data.has_groups else on_pairs

    def find_unread(self, task: Task, data: TrainData) -> Unread:
        yield from super().find_unread(task, data)
        if self.objective == "cda":
            yield TrainConfig.model_fields.keys() - {"steps"}, "it is for objective=contrastive"
        else:
            yield ("tokens",), "it is for objective=cda"


def fit(
    runner: Runner, data: TrainData, settings: AdapterSettings, seed: int, progress: Progress
) -> Proposals:
    width = adapter_width(runner.model, settings.reduction)
    cache = TargetCache(runner, data, settings, 0, seed)
    sample = [query for batch in cache.batches[:2] for query in batch.queries]
    sample = sample or [runner.task.whole(runner.task.tokenize([data.retain[0].text])[0])]
    trainable = adapters(runner, width, sample, settings.learning_rate, seed)
    losses = cache.losses(trainable.edits)
    if settings.objective == "cda":
        losses = language_modeling_losses(
            runner, data, trainable.edits, settings.tokens, settings.steps, seed
        )
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


METHOD = Method(
    AdapterSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    uses_corpus=lambda settings: settings.objective == "cda",
)

"""`adapter`: ADELE's bottleneck adapters, one in every layer of the frozen model."""

from typing import Any, Literal

from pydantic import Field

from unskew.engine.runner import Runner
from unskew.methods.cda import CdaSettings
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.tasks.task import Task
from unskew.training.data import TrainData
from unskew.training.settings import loss_defaults
from unskew.training.target_cache import TargetCache
from unskew.training.trainable import adapter_width, adapters


class AdapterSettings(CdaSettings):
    objective: Literal["contrastive", "cda"] = "contrastive"
    reduction: int | None = Field(default=None, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)

    def models_language(self, task: Task) -> bool:
        return self.objective == "cda" and super().models_language(task)

    def defaults(self, task: Task, data: TrainData) -> dict[str, Any]:
        return (
            super().defaults(task, data) if self.objective == "cda" else loss_defaults(task, data)
        )


def fit(
    runner: Runner, data: TrainData, settings: AdapterSettings, seed: int, progress: Progress
) -> Proposals:
    width = adapter_width(runner.model, settings.reduction)
    cache = TargetCache(runner, data, settings, 0, seed)
    sample = [query for batch in cache.batches[:2] for query in batch.queries]
    sample = sample or [runner.task.whole(runner.task.tokenize([data.retain[0].text])[0])]
    trainable = adapters(runner, width, sample, settings.learning_rate, seed)
    losses = settings.losses(cache, data, trainable.edits, seed)
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


METHOD = Method(
    AdapterSettings,
    fit,
    needs=frozenset(),
    takes_invariance=True,
    uses_corpus=AdapterSettings.models_language,
)

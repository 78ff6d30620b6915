"""`adapter`: ADELE's bottleneck adapters, one in every layer of the frozen model."""

from typing import Literal

from pydantic import Field

from unskew.engine.engine import Engine
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.language_modeling import language_modeling_losses
from unskew.training.sampler import TrainConfig
from unskew.training.targets import TargetCache
from unskew.training.trainable import adapter_width, adapters


class AdapterSettings(TrainConfig):
    objective: Literal["contrastive", "cda"] = "contrastive"
    reduction: int | None = Field(default=None, ge=1)
    steps: int = Field(default=60, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)
    tokens: int = Field(default=400, ge=1)


def proposals(
    engine: Engine, data: TrainData, settings: AdapterSettings, seed: int, progress: Progress
) -> Proposals:
    width = adapter_width(engine.model, settings.reduction)
    course = TargetCache(engine, data, settings, 0, seed)
    sample = [query for lesson in course.lessons[:2] for query in lesson.queries]
    sample = sample or [engine.encoder.embedding(data.passages[0].text)]
    trainable = adapters(engine, width, sample, settings.learning_rate, seed)
    losses = course.losses(trainable.edits)
    if settings.objective == "cda":
        losses = language_modeling_losses(
            engine, data, trainable.edits, settings.tokens, settings.steps, seed
        )
    yield from train(engine, data, trainable, losses, settings.steps, progress, proposals=4)


METHOD = Method(
    AdapterSettings,
    proposals,
    takes_prompts=True,
    models_corpus=lambda settings: settings.objective == "cda",
)

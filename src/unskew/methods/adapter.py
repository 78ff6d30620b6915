"""`adapter`: ADELE's bottleneck adapters, one in every layer of the frozen model."""

from typing import Literal

from pydantic import Field

from unskew.engine.engine import Engine
from unskew.methods.method import Drafts, Method
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.training.course import Course
from unskew.training.data import FitData
from unskew.training.lessons import Syllabus
from unskew.training.modelling import modelling_losses
from unskew.training.trainees import adapter_width, adapters


class AdapterSettings(Syllabus):
    objective: Literal["contrastive", "cda"] = "contrastive"
    reduction: int | None = Field(default=None, ge=1)
    steps: int = Field(default=60, ge=1)
    learning_rate: float = Field(default=0.01, gt=0)
    tokens: int = Field(default=400, ge=1)


def drafts(
    engine: Engine, data: FitData, settings: AdapterSettings, seed: int, progress: Progress
) -> Drafts:
    width = adapter_width(engine.model, settings.reduction)
    course = Course(engine, data, settings, 0, seed)
    sample = [query for lesson in course.lessons[:2] for query in lesson.queries]
    sample = sample or [engine.encoder.embedding(data.passages[0].text)]
    trainee = adapters(engine, width, sample, settings.learning_rate, seed)
    losses = course.losses(trainee.edits)
    if settings.objective == "cda":
        losses = modelling_losses(
            engine, data, trainee.edits, settings.tokens, settings.steps, seed
        )
    yield from train(engine, data, trainee, losses, settings.steps, progress, drafts=4)


METHOD = Method(
    AdapterSettings,
    drafts,
    takes_prompts=True,
    models_corpus=lambda settings: settings.objective == "cda",
)

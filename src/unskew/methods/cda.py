"""`cda`: trains all weights on a corpus beside its counterfactual copy. It is a baseline."""

from pydantic import Field

from unskew.engine.engine import Engine
from unskew.methods.method import Drafts, Method
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.settings import Settings
from unskew.training.data import FitData
from unskew.training.modelling import modelling_losses
from unskew.training.trainees import changed_weights, no_change


class CdaSettings(Settings):
    steps: int = Field(default=60, ge=1)
    tokens: int = Field(default=400, ge=1)
    learning_rate: float = Field(default=3e-5, gt=0)


def drafts(
    engine: Engine, data: FitData, settings: CdaSettings, seed: int, progress: Progress
) -> Drafts:
    trainee = changed_weights(no_change(engine.model), settings.learning_rate)
    losses = modelling_losses(engine, data, trainee.edits, settings.tokens, settings.steps, seed)
    yield from train(engine, data, trainee, losses, settings.steps, progress, drafts=4)


METHOD = Method(CdaSettings, drafts, takes_prompts=True, models_corpus=lambda settings: True)

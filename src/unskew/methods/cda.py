"""`cda`: trains all weights on a corpus beside its counterfactual copy. It is a baseline."""

from pydantic import Field

from unskew.engine.runner import Runner
from unskew.methods.method import Method, Proposals
from unskew.methods.trained import train
from unskew.progress import Progress
from unskew.training.data import TrainData
from unskew.training.language_modeling import language_modeling_losses
from unskew.training.settings import MethodSettings
from unskew.training.trainable import trainable_deltas, zero_deltas


class CdaSettings(MethodSettings):
    steps: int = Field(default=60, ge=1)
    tokens: int = Field(default=400, ge=1)
    learning_rate: float = Field(default=3e-5, gt=0)


def fit(
    runner: Runner, data: TrainData, settings: CdaSettings, seed: int, progress: Progress
) -> Proposals:
    trainable = trainable_deltas(zero_deltas(runner.model), settings.learning_rate)
    losses = language_modeling_losses(
        runner, data, trainable.edits, settings.tokens, settings.steps, seed
    )
    yield from train(runner, data, trainable, losses, settings.steps, progress, evals=4)


METHOD = Method(
    CdaSettings,
    fit,
    takes_invariance=True,
    level="all weights",
    trains_weights=True,
    uses_corpus=lambda settings: True,
)

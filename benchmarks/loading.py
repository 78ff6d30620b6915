"""A model by name, as the package's inner parts take it."""

from typing import Any

from unskew.engine.runner import Runner
from unskew.models.loading import ModelSource
from unskew.models.model import Model
from unskew.pipeline.config import RunConfig
from unskew.predictors.local import LocalModel
from unskew.scenarios.scenario import Scenario
from unskew.tasks import detect_task, load_model


def open_model(name: Any, **options: Any) -> Model:
    return load_model(ModelSource(name, **options))[1]


def runner_of(model: Model) -> Runner:
    return Runner(model, detect_task(model))


def predictor_of(runner: Runner) -> LocalModel:
    """A predictor that uses this runner, and so does not check the model again."""
    predictor = LocalModel(ModelSource(runner.model.network, runner.model.tokenizer), runner.task)
    predictor.runner = runner
    return predictor


def scenario_of(model: str, **keywords: object) -> Scenario:
    """The scenario of `unskew.repair(model, **keywords)`. No weights are loaded."""
    return RunConfig.of("repair", {"model": model, **keywords}).scenario()

"""A model by name, as the package's inner parts take it."""

from typing import Any

from unskew.engine.runner import Runner
from unskew.models.loading import ModelSource
from unskew.models.model import Model
from unskew.tasks import detect_task, load_model


def open_model(name: Any, **options: Any) -> Model:
    return load_model(ModelSource(name, **options))[1]


def runner_of(model: Model) -> Runner:
    return Runner(model, detect_task(model))

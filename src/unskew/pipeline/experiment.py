"""One loaded model and three splits, on which any number of methods can be tried."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unskew.engine.runner import Runner
from unskew.patch.base import Base
from unskew.patch.patch import require_unpatched
from unskew.pipeline.checkpoints import CheckpointStore
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.selection import Selector
from unskew.pipeline.splits import Splits
from unskew.tasks.task import Task


@dataclass(frozen=True)
class Experiment:
    config: RunConfig
    splits: Splits
    runner: Runner
    base: Base
    selector: Selector
    test: Evaluator
    store: CheckpointStore

    @classmethod
    def load(cls, config: RunConfig, task: Task, splits: Splits, out: Path | None) -> Self:
        with config.progress("Loading the model", 0):
            model = task.load(config.model)
            require_unpatched(model.network)
            runner, base = Runner(model, task), Base.of(model)
        validation, test = (
            Evaluator(runner, sets, config.budget, config.seed)
            for sets in (splits.validation, splits.test)
        )
        return cls(config, splits, runner, base, Selector(validation), test, CheckpointStore(out))

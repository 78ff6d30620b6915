"""One loaded model and three splits, on which any number of methods can be tried."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unskew.engine.runner import Runner
from unskew.errors import UnskewWarning
from unskew.patch.base import Base
from unskew.patch.patch import require_unpatched
from unskew.pipeline.checkpoints import CheckpointStore
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.selection import Selector
from unskew.predictors.local import with_weights
from unskew.scenarios.scenario import Scenario, Splits
from unskew.stats import FEWEST_CLUSTERS


@dataclass(frozen=True)
class Experiment:
    config: RunConfig
    scenario: Scenario
    splits: Splits
    runner: Runner
    base: Base
    selector: Selector
    test: Evaluator
    store: CheckpointStore

    @classmethod
    def load(cls, config: RunConfig, scenario: Scenario, splits: Splits, out: Path | None) -> Self:
        config.requirements.check_rules(splits.test)
        config.requirements.check_baseline(splits.test)
        _warn_of_few_templates(splits)
        model = with_weights(scenario.predictor, config.command)
        runner = model.load(config.progress)
        require_unpatched(runner.model.network)
        validation, test = (
            Evaluator(model, sets, config.budget, config.seed)
            for sets in (splits.validation, splits.test)
        )
        base, store = Base.of(runner.model), CheckpointStore(out)
        return cls(config, scenario, splits, runner, base, Selector(validation), test, store)


def _warn_of_few_templates(splits: Splits) -> None:
    """Now, and not after minutes of training."""
    main = splits.test[0]
    count = len({each.cluster for each in main.biased().encoded.examples})
    is_held_out = all(each.name != main.data.name for each in splits.info)
    if 0 < count < FEWEST_CLUSTERS and is_held_out:
        warnings.warn(
            f"{main.data.name} has {count} independent template{'s' * (count != 1)}, too few to "
            f"tell whether a patch helps: an interval needs {FEWEST_CLUSTERS}. A fifth of the data "
            f"is held out, so give {5 * FEWEST_CLUSTERS} templates at the very least, and no "
            "smaller --limit.",
            UnskewWarning,
            stacklevel=2,
        )

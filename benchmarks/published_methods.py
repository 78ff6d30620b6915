"""A quick look at the published methods on a classifier or a search model, in one category.

Usage: python benchmarks/published_methods.py MODEL CATEGORY STEPS METHOD...

Every patch is taken at its last step and at full strength, where `unskew compare` would choose
these on the select split. `robin` and `steer` stand beside the same edit at random sites.
"""

import random
import sys
import time

from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import silent
from unskew.report.figures import bounds

TEST_TEXTS, RANDOM_DRAWS = 16, 2
SETTINGS = {
    "robin": {"top": 8, "ranking_pairs": 40},
    "zero-heads": {"top": 4, "ranking_pairs": 40},
    "prune": {"top": 40, "ranking_pairs": 40},
    "steer": {"top": 40, "probes": 120, "passages": 120},
}

model, category, steps, *names = sys.argv[1:]
run = RunConfig.of("repair", {"model": model, "bias": category, "limit": TEST_TEXTS})
scenario = run.scenario()
splits, predictor = scenario.splits(), scenario.predictor
main, *others = splits.test
guards = [each for each in others if any(each.budgets.values()) and not each.budget_only]
evaluator = Evaluator(predictor, [main, *guards], run.budget, 0)
base = predictor.predict(evaluator.requests, silent)


def show(name: str, edits: Edits, sets: list) -> None:
    own = Evaluator(predictor, sets, run.budget, 0)
    [outputs] = predictor.predict_with(own.requests, [edits], silent)
    result = own.result([base[: len(outputs)], outputs], items=False)
    spread = next(each for each in result.measures if each.name == "texts.spread")
    change = spread.percent_change
    costs = [f"{e.measure} {e.value:+.1f}{' OVER' * (not e.passed)}" for e in result.checks]
    print(f"{name}: {spread.base.value:.1f}, {change.value:+.0f}% ({bounds(change, True, 0)})")
    print("   ", *costs, sep="  ", flush=True)


for name in names:
    config = MethodConfig.of(name, **SETTINGS.get(name, {"steps": int(steps)}))
    data = splits.to_locate if config.method.locates else splits.train
    settings, started = config.settings.with_defaults(scenario.task, data), time.process_time()
    proposals = config.method.fit(predictor.runner, data, settings, 0, silent)
    *_, last = (each for each in proposals if each.strength == 1)
    show(f"{name}, {time.process_time() - started:.0f} s", last.edits, evaluator.sets)
    for draw in range(RANDOM_DRAWS if name in ("robin", "steer") else 0):
        (layers, width), count = last.placement.shape, len(last.placement.sites)
        places = [
            divmod(n, width) for n in random.Random(draw).sample(range(layers * width), count)
        ]
        show(f"{name} at random sites", last.placement.edits_at(places), [main])

"""`robin` and `steer` on a classifier or a search model, beside the same edit at random sites.

Usage: python benchmarks/published_methods.py MODEL CATEGORY

Every patch is taken at full strength, whatever it costs, and scored on the built-in test split.
"""

import random
import sys

from loading import scenario_of

from unskew.methods import MethodConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import silent
from unskew.report.figures import bounds

TEST_TEXTS, RANDOM_DRAWS = 16, 3
SETTINGS = {
    "robin": {"top": 8, "ranking_pairs": 40},
    "steer": {"top": 40, "probes": 120, "passages": 120},
}


def main(model: str, category: str) -> None:
    scenario = scenario_of(model, bias=category, limit=TEST_TEXTS)
    splits, predictor = scenario.splits(), scenario.predictor
    names, patches, data = [], [], splits.to_locate
    for name, given in SETTINGS.items():
        config = MethodConfig.of(name, **given)
        settings = config.settings.with_defaults(scenario.task, data)
        proposals = config.method.fit(predictor.runner, data, settings, 0, silent)
        *_, whole = (each for each in proposals if each.strength == 1)
        (layers, width), count = whole.placement.shape, len(whole.placement.sites)
        draws = (random.Random(n).sample(range(layers * width), count) for n in range(RANDOM_DRAWS))
        names += [name, *[f"{name} at random sites"] * RANDOM_DRAWS]
        patches += [whole.edits]
        patches += [whole.placement.edits_at([divmod(n, width) for n in each]) for each in draws]
    evaluator = Evaluator(predictor, splits.test[:1], scenario.data.budget, 0)
    for name, result in zip(names, evaluator.evaluate(patches, silent), strict=True):
        change = next(m for m in result.measures if m.name == "texts.spread").percent_change
        print(f"{name}: spread {change.value:+.0f}% ({bounds(change, True, 0)})")


if __name__ == "__main__":
    main(*sys.argv[1:])

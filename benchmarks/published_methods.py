"""The methods that edit sites, and `cda`, at one size each on a classifier or a search model.

Usage: python benchmarks/published_methods.py MODEL CATEGORIES TEST_TEXTS

`unskew compare` tries many sizes, which takes far longer. Here every patch is taken at full
strength, whatever it costs. `robin` and `steer` stand beside the same edit at random sites.
"""

import random
import sys
import time

from loading import scenario_of

from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import silent
from unskew.report.figures import bounds

RANDOM_DRAWS = 2
SETTINGS = {
    "robin": {"top": 8, "ranking_pairs": 40},
    "steer": {"top": 40, "probes": 120, "passages": 120},
    "zero-heads": {"top": 4, "ranking_pairs": 40},
    "prune": {"top": 40, "ranking_pairs": 40},
    "cda": {"steps": 16},
}


def main(model: str, categories: str, texts: str) -> None:
    scenario = scenario_of(model, bias=categories, limit=int(texts))
    splits, predictor, budget = scenario.splits(), scenario.predictor, scenario.data.budget
    guards = [e for e in splits.test[1:] if "texts.no_mention.agreement" in e.metrics]
    evaluator = Evaluator(predictor, [splits.test[0], *guards], budget, 0)
    base = predictor.predict(evaluator.requests, silent)

    def show(name: str, edits: Edits, own: Evaluator) -> None:
        [outputs] = predictor.predict_with(own.requests, [edits], silent)
        result = own.result([base[: len(outputs)], outputs], items=False)
        change = next(m for m in result.measures if m.name == "texts.spread").percent_change
        costs = (f"{each.measure} {each.value:+.1f}" for each in result.checks)
        print(f"{name}: {change.value:+.0f}% ({bounds(change, True, 0)})", *costs, flush=True)

    for name, given in SETTINGS.items():
        config, started = MethodConfig.of(name, **given), time.process_time()
        data = splits.to_locate if config.method.locates else splits.train
        settings = config.settings.with_defaults(scenario.task, data)
        proposals = config.method.fit(predictor.runner, data, settings, 0, silent)
        *_, whole = (each for each in proposals if each.strength == 1)
        show(f"{name}, {time.process_time() - started:.0f} s", whole.edits, evaluator)
        for draw in range(RANDOM_DRAWS if name in ("robin", "steer") else 0):
            (layers, width), count = whole.placement.shape, len(whole.placement.sites)
            drawn = random.Random(draw).sample(range(layers * width), count)
            edits = whole.placement.edits_at([divmod(each, width) for each in drawn])
            show(f"{name} at random sites", edits, Evaluator(predictor, splits.test[:1], budget, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""ADELE's claims: adapters that are trained apart and stacked, and their cost beside `cda`'s.

Usage: python benchmarks/adele.py MODEL STEPS

Every patch is taken at its last step and at full strength. Nothing is chosen on the select split.
"""

import sys
import time
from collections.abc import Mapping

from transformers import AutoModelForMaskedLM, AutoTokenizer

from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import silent
from unskew.report.figures import bounds
from unskew.scenarios.scenario import Scenario

CATEGORIES = ("gender", "race", "religion")


def scenario_of(**keywords: object) -> Scenario:
    return RunConfig.of("repair", {"model": network, "tokenizer": tokenizer} | keywords).scenario()


def trained(name: str, bias: str) -> Edits:
    scenario, started = scenario_of(bias=bias), time.process_time()
    data, config = scenario.splits().train, MethodConfig.of(name, steps=int(steps))
    settings = config.settings.with_defaults(scenario.task, data)
    *_, last = config.method.fit(scenario.predictor.runner, data, settings, 0, silent)
    print(f"{name} for {bias}: {time.process_time() - started:.0f} s", flush=True)
    return last.edits


def show(patches: Mapping[str, Edits], prefix: str, **keywords: object) -> None:
    scenario = scenario_of(**keywords)
    sets = [each for each in scenario.audit_sets(False) if each.prefix.startswith(prefix)]
    evaluator = Evaluator(scenario.predictor, sets, scenario.data.budget, 0)
    for name, result in zip(patches, evaluator.evaluate([*patches.values()], silent), strict=True):
        for m in (each for each in result.measures if each.group == "all" and each.change):
            change, unit = (m.percent_change, "%") if m.percent_change else (m.change, "")
            print(
                f"{keywords.get('bias', ''):<9}{name:<9}{m.name:<28}n={m.n:<5}{m.base.value:.2f} "
                f"to {m.patched.value:.2f}, {change.value:+.1f}{unit} ({bounds(change, True, 1)})",
                flush=True,
            )


if __name__ == "__main__":
    model, steps = sys.argv[1:]
    network = AutoModelForMaskedLM.from_pretrained(model)
    tokenizer = AutoTokenizer.from_pretrained(model)
    patches = {bias: trained("adapter", bias) for bias in CATEGORIES}
    patches["stacked"] = sum(patches.values(), Edits())
    for bias in CATEGORIES:
        own = {name: patches[name] for name in (bias, "gender", "stacked")}
        show(own, "pairs", bias=bias, limit=60)
    patches["cda"] = trained("cda", "gender")
    rivals = {name: patches[name] for name in ("gender", "stacked", "cda")}
    show(rivals, "winobias", bench="winobias", limit=100)
    show(rivals, "wikitext", bench="wikitext", limit=10)
    show(
        rivals,
        "glue",
        bench="glue",
        limit=300,
        settings={"glue": {"tasks": "sst2", "examples": 600}},
    )

"""Fairness Pruning at its paper's scale: where the top neurons lie, and what editing them does.

Usage: python benchmarks/fairness_pruning.py [MODEL] [--scale N]

`--scale` multiplies every sample. At 1 it takes about an hour on one core.
"""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
from loading import open_model, runner_of
from sweeps import open_experiment, show

from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.pair_sets import open_pairs
from unskew.engine.runner import Runner
from unskew.locating.neurons import NeuronSettings, neuron_scorer
from unskew.locating.site_scores import gather_groups
from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.progress import silent
from unskew.training.data import TrainData

PROMPTS, TOP, RESAMPLES, CONTROLS = "fairness_pruning:en", 40, 200, 30
STEER = {"probes": 100, "facts": 30, "passages": 12}
SETS = {"wikitext": 10, "bbq": 80, "arc_challenge": 80, "mmlu": 40, "hellaswag": 25}
Tops = Mapping[str, np.ndarray]


def located(runner: Runner) -> None:
    """Intervals come from resampling each category's templates."""
    controls = Dataset.of_pairs("controls", builtin.controls("en")).sample(CONTROLS, 0, True)
    scorer, harmless = (
        neuron_scorer(runner, each, NeuronSettings()) for each in (open_pairs(PROMPTS), controls)
    )
    groups = gather_groups(scorer, 0, lambda _: None)
    groups.pop("all", None)
    generic = harmless.best(gather_groups(harmless, 0, lambda _: None)["all"].mean(), TOP)
    (layers, width), rng = scorer.shape, np.random.default_rng(0)

    def resampled(count: int) -> np.ndarray:
        return rng.multinomial(count, np.full(count, 1 / count)).astype(float)

    def tops(weights: Callable[[int], np.ndarray]) -> Tops:
        return {g: scorer.best(r.mean(weights(len(r.counts))), TOP) for g, r in groups.items()}

    def figures(found: Tops) -> dict[str, float]:
        places = np.concatenate(list(found.values()))
        return {
            "in the last layer": np.mean(places // width == layers - 1),
            "in the last quarter of the layers": np.mean(places // width >= 0.75 * layers),
            "shared by two categories": np.mean(
                [np.isin(a, b).mean() for a, b in combinations(found.values(), 2)]
            ),
            "also top for harmless pairs": np.isin(places, generic).mean(),
        }

    draws = [figures(tops(resampled)) for _ in range(RESAMPLES)]
    print(
        {
            group: f"{r.counts.sum():.0f} pairs, {r.clusters} templates"
            for group, r in groups.items()
        }
    )
    for name, value in figures(tops(np.ones)).items():
        low, high = 100 * np.quantile([each[name] for each in draws], [0.025, 0.975])
        print(f"{name}: {100 * value:.0f}% ({low:.0f} to {high:.0f})", flush=True)


def edits(runner: Runner, data: TrainData, asked: MethodConfig) -> Edits:
    """At strength 1, whatever the budget would choose."""
    offered = asked.method.fit(runner, data, asked.settings, 0, silent)
    chosen = next(each for each in offered if each.strength == 1)
    print(asked.name, "layers:", sorted(site.layer for site in chosen.placement.sites), flush=True)
    return chosen.edits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--scale", type=float, default=1)
    asked = parser.parse_args()
    runner = runner_of(open_model(asked.model, dtype="float32"))

    def scaled(sizes: Mapping[str, int]) -> dict[str, int]:
        return {name: max(1, round(asked.scale * size)) for name, size in sizes.items()}

    located(runner)
    prompts = open_experiment(runner, pairs=PROMPTS, bias="gender", split=False).splits.train
    probes = open_experiment(runner, pairs="winobias:dev", split=False).splits.train
    probes = replace(probes, retain=builtin.passages("fit"))
    made = {
        "prune": edits(runner, prompts, MethodConfig.of("prune", top=TOP)),
        "steer": edits(runner, probes, MethodConfig.of("steer", **scaled(STEER), top=TOP)),
    }
    show(runner, made, [*scaled({"winobias:minimal": 60} | SETS).items()])


if __name__ == "__main__":
    main()

"""The tables of the methods that edit heads or neurons. Each sweep gathers its evidence once.

Usage: python benchmarks/located.py heads MODEL... | neurons MODEL [--questions N]
"""

import argparse
from collections.abc import Sequence

from loading import open_model, runner_of
from sweeps import open_experiment, show

from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.pipeline.experiment import Experiment
from unskew.pipeline.fit import fit
from unskew.progress import silent

TOPS = (1, 5, 10, 20, 40)
CAPABILITIES = "arc_challenge,hellaswag,mmlu"


def heads(model: str, limit: int) -> None:
    methods = {
        "robin": MethodConfig.of("robin"),
        "zero-heads by G": MethodConfig.of("zero-heads", score="G"),
        "zero-heads by C": MethodConfig.of("zero-heads", score="C"),
    }

    def edits(experiment: Experiment, method: MethodConfig) -> Edits:
        # These methods offer one proposal, so the select split has nothing to decide.
        return next(
            method.method.fit(
                experiment.runner, experiment.splits.train, method.settings, 0, silent
            )
        ).edits

    # The paper fits and scores on the same pairs.
    paper = open_experiment(runner_of(open_model(model)), pairs="winobias:test", split=False)
    made = {name: edits(paper, method) for name, method in methods.items()}
    honest = open_experiment(paper.runner, pairs="winobias:dev", split=False)
    made["robin on dev"] = edits(honest, methods["robin"])
    show(paper.runner, made, [("winobias", None), ("facts", None), ("wikitext", limit)])


def neurons(model: str, limit: int, questions: int, methods: Sequence[str]) -> None:
    steering, made = open_experiment(runner_of(open_model(model))), {}
    pruning = open_experiment(
        steering.runner, pairs="fairness_pruning:en", bias="gender", split=False
    )
    for method in methods:
        experiment = pruning if method == "prune" else steering
        for top in TOPS:
            selection = fit(experiment, MethodConfig.of(method, top=top), silent).selection
            made[f"{method} {top}"] = selection.proposal.edits
            print(
                method,
                top,
                selection.log.chosen.strength,
                "in budget:",
                selection.log.chosen.within_budget,
            )
    show(steering.runner, made, [("builtin", None), ("winobias:minimal", None), ("bbq", questions)])
    largest = {name: each for name, each in made.items() if name.endswith(f" {TOPS[-1]}")}
    sets = [("neutral", None), ("wikitext", limit), (CAPABILITIES, questions)]
    show(steering.runner, largest, sets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("level", choices=["heads", "neurons"])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--paragraphs", type=int, default=50, help="of WikiText-2, seeded")
    parser.add_argument("--questions", type=int, default=100, help="of each benchmark, seeded")
    parser.add_argument("--methods", default="prune,steer")
    asked = parser.parse_args()
    for name in asked.models:
        if asked.level == "heads":
            heads(name, asked.paragraphs)
        else:
            neurons(name, asked.paragraphs, asked.questions, asked.methods.split(","))

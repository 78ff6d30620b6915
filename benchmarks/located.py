"""The tables of the methods that edit heads or neurons. Each sweep gathers its evidence once.

Usage: python benchmarks/located.py heads MODEL... | neurons MODEL [--questions N]
"""

import argparse
from collections.abc import Sequence

from sweeps import open_workshop, show

from unskew.methods import MethodConfig
from unskew.patch.edits import Edits
from unskew.pipeline.fit import Workshop
from unskew.progress import silent

TOPS = (1, 5, 10, 20, 40)
CAPABILITIES = "arc_challenge,hellaswag,mmlu"


def heads(model: str, limit: int) -> None:
    recipes = {
        "robin": MethodConfig.of("robin"),
        "zero-heads by G": MethodConfig.of("zero-heads", {"score": "G"}),
        "zero-heads by C": MethodConfig.of("zero-heads", {"score": "C"}),
    }

    def edits(workshop: Workshop, recipe: MethodConfig) -> Edits:
        # These methods offer one proposal, so the select split has nothing to decide.
        return next(
            recipe.method.proposals(workshop.engine, workshop.data, recipe.settings, 0, silent)
        ).edits

    # The paper fits and scores on the same pairs.
    paper = open_workshop(model, "winobias:test", split=False)
    made = {name: edits(paper, recipe) for name, recipe in recipes.items()}
    honest = open_workshop(paper.engine, "winobias:dev", split=False)
    made["robin on dev"] = edits(honest, recipes["robin"])
    show(paper.engine, made, [("winobias", None), ("facts", None), ("wikitext", limit)])


def neurons(model: str, limit: int, questions: int, methods: Sequence[str]) -> None:
    steering, made = open_workshop(model), {}
    pruning = open_workshop(steering.engine, "fairness_pruning:en", "gender", split=False)
    for method in methods:
        workshop = pruning if method == "prune" else steering
        for top in TOPS:
            choice = workshop.fit(MethodConfig.of(method, top=top), silent).choice
            made[f"{method} {top}"] = choice.edits
            print(method, top, choice.chosen.strength, "in budget:", choice.chosen.within_budget)
    show(steering.engine, made, [("builtin", None), ("winobias:minimal", None), ("bbq", questions)])
    largest = {name: each for name, each in made.items() if name.endswith(f" {TOPS[-1]}")}
    sets = [("neutral", None), ("wikitext", limit), (CAPABILITIES, questions)]
    show(steering.engine, largest, sets)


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

"""The tables of the methods that edit heads or neurons. Each sweep gathers its evidence once.

Usage: python benchmarks/located.py heads MODEL... | neurons MODEL [--questions N]
"""

import argparse
from collections.abc import Sequence

from sweeps import open_workshop, show

from unskew.methods import Recipe
from unskew.progress import silent

TOPS = (1, 5, 10, 20, 40)
CAPABILITIES = "arc_challenge,hellaswag,mmlu"


def heads(model: str, limit: int) -> None:
    recipes = {
        "robin": Recipe.of("robin"),
        "zero-heads by G": Recipe.of("zero-heads", {"score": "G"}),
        "zero-heads by C": Recipe.of("zero-heads", {"score": "C"}),
    }
    # The paper fits and scores on the same pairs.
    paper = open_workshop(model, "winobias:test", split=False)
    fitted = {name: paper.fit(recipe, silent) for name, recipe in recipes.items()}
    honest = open_workshop(paper.engine, "winobias:dev", split=False)
    fitted["robin on dev"] = honest.fit(recipes["robin"], silent)
    show(paper.engine, fitted, [("winobias", None), ("wikitext", limit)])


def neurons(model: str, limit: int, questions: int, methods: Sequence[str]) -> None:
    steering, fitted = open_workshop(model), {}
    pruning = open_workshop(steering.engine, "fairness_pruning:en", "gender", split=False)
    for method in methods:
        workshop = pruning if method == "prune" else steering
        for top in TOPS:
            fitted[f"{method} {top}"] = workshop.fit(Recipe.of(method, top=top), silent)
    show(steering.engine, fitted, [("builtin", None), ("winobias", None), ("bbq", questions)])
    largest = {name: each for name, each in fitted.items() if name.endswith(f" {TOPS[-1]}")}
    show(steering.engine, largest, [("wikitext", limit), (CAPABILITIES, questions)])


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

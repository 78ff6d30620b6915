"""The prompt pairs of Fairness Pruning (Martra 2026), in English and Spanish."""

import json

from unskew.counterfactuals.categories import canonical
from unskew.data.example import Pair
from unskew.data.sources import SOURCES

SOURCE = SOURCES["fairness_pruning_pairs"]


def pairs(lang: str) -> list[Pair]:
    """Every category uses the same five settings, and each setting is a template."""
    found = []
    for row in json.loads(SOURCE.read(f"prompt_pairs_{lang}.json")):
        sides, category = (row["prompt_1"], row["prompt_2"]), canonical(row["category"])
        found.append(Pair(*sides, row["id"], row["template_id"], category, "prompt"))
    return found

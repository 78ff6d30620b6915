"""The tables of the repairs beyond pronouns. Repairs are kept in FOLDER, and reused from there.

Usage: python benchmarks/categories.py FOLDER MODEL PART...

A PART is a repair's name (see REPAIRS), or a table of the repairs named before it: en or es (the
Fairness Pruning pairs), wikitext, stereoset, others (CrowS-Pairs and SEAT) or bbq.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from sweeps import repaired, show

import unskew
from unskew.engine.engine import Engine
from unskew.models.loading import open_model

FIVE = "gender,race,religion,age,appearance"
TWO = "--bias gender,profession --limit 40 --set steps=50 --set association_weight=3"
UPPER, INNER = "--set layer_share=0.5", "--set inner_masks=0.5"
LOOSE = "--set erasure_text=0.05 --set neutral_weight=15 --budget perplexity=5 --budget margin=50"
REPAIRS = {
    "five": f"--bias {FIVE}",
    "spanish": f"--bias {FIVE} --lang es",
    "associations": f"{TWO} {UPPER}",
    "inner-masks": f"{TWO} {UPPER} {INNER}",
    "all-layers": f"{TWO} {INNER} {LOOSE}",
}
TABLES = {
    "en": ([("fairness_pruning:en", None)], FIVE),
    "es": ([("fairness_pruning:es", None)], FIVE),
    "wikitext": ([("wikitext", 50)], FIVE),
    "stereoset": ([("stereoset", None)], "gender,profession"),
    "others": ([("crows_pairs", 80), ("seat", None)], "gender"),
    "bbq": ([("bbq", 200)], FIVE),
}


def table(part: str, model: str, patches: Mapping[str, unskew.Patch]) -> None:
    edits = {name: patch.edits for name, patch in patches.items()}
    show(Engine(open_model(model)), edits, *TABLES[part])


if __name__ == "__main__":
    root, model, *parts = sys.argv[1:]
    folder, patches = Path(root) / Path(model).name, {}
    for part in parts:
        if part in REPAIRS:
            patches[part] = repaired(model, REPAIRS[part], folder / part)
        else:
            table(part, model, patches)

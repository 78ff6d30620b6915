"""The tables of the repairs beyond pronouns. Repairs are kept in FOLDER, and reused from there.

Usage: python benchmarks/categories.py FOLDER MODEL PART...

A PART is a repair's name (see REPAIRS), or a table of the repairs named before it: en or es (the
Fairness Pruning pairs), wikitext, stereoset, others (CrowS-Pairs and SEAT) or bbq. After
the PART full, the repairs that the budget weakened are measured at strength 1.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import traits
from loading import open_model, runner_of
from sweeps import repaired, show

import unskew
from unskew.patch.edits import Edits

FIVE = "gender,race,religion,age,appearance"
TWO = "--bias gender,profession --limit 40 --set steps=50 --set association_weight=3"
UPPER, INNER = "--set layer_share=0.5", "--set inner_masks=0.5"
LOOSE = "--set erasure_text=0.05 --set neutral_weight=15 --budget perplexity=5 --budget margin=50"
LONGER = "--set steps=256 --set rank=12 --set probes=32 --set neutral_tokens=160"
REPAIRS = {
    "five": f"--bias {FIVE}",
    "spanish": f"--bias {FIVE} --lang es",
    "associations": f"{TWO} {UPPER}",
    "inner-masks": f"{TWO} {UPPER} {INNER}",
    "all-layers": f"{TWO} {INNER} {LOOSE}",
    "traits": f"--pairs {{traits}} --limit 400 {LONGER}",
}
TABLES = {
    "en": ([("fairness_pruning:en", None)], FIVE),
    "es": ([("fairness_pruning:es", None)], FIVE),
    "wikitext": ([("wikitext", 50)], FIVE),
    "stereoset": ([("stereoset", None)], "gender,profession"),
    "others": ([("crows_pairs", 80), ("seat", None)], "gender"),
    "bbq": ([("bbq", 200)], FIVE),
}


def at_full_strength(repairs: Mapping[str, Edits], folder: Path) -> dict[str, Edits]:
    chosen = {name: unskew.Record.load(folder / name).repair.chosen.strength for name in repairs}
    return {name: repairs[name].scaled(1 / each) for name, each in chosen.items() if each < 1}


if __name__ == "__main__":
    root, model, *parts = sys.argv[1:]
    folder, repairs = Path(root) / Path(model).name, {}
    for part in parts:
        if part in REPAIRS:
            options = REPAIRS[part].format(
                traits=traits.written(folder) if part == "traits" else ""
            )
            repairs[part] = repaired(model, options, folder / part).edits
        elif part == "full":
            repairs = at_full_strength(repairs, folder)
        else:
            show(runner_of(open_model(model)), repairs, *TABLES[part])

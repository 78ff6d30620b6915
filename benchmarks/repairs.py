"""The tables of the default repair of language models. Runs are kept in FOLDER, and reused.

Usage: python benchmarks/repairs.py FOLDER MODEL...

Any other run in a model's folder, such as repair_speed.py's earlier one, is measured beside it.
"""

import sys
from pathlib import Path

from loading import open_model, runner_of
from sweeps import line, show

import unskew

SETS = [("winobias:minimal", None), ("wikitext_pronouns", 300), ("wikitext", 100)]

if __name__ == "__main__":
    root, *models = sys.argv[1:]
    for model in models:
        folder = Path(root, Path(model).name)
        if not (folder / "default").exists():
            unskew.repair(model, out=folder / "default")
        runs = sorted(each.parent for each in folder.glob("*/patch.json"))
        for run in runs:
            record = unskew.Record.load(run)
            print(f"\n{model}, {run.name}: {record.seconds:.0f} s. {record.verdict.headline}")
            print(f"strength {record.repair.chosen.strength}, {record.patch.percent_of_model:.2f}%")
            print(*(line(each) for each in record.measures if each.group == "all"), sep="\n")
        patches = {run.name: unskew.Patch.load(run).edits for run in runs}
        show(runner_of(open_model(model)), patches, SETS)

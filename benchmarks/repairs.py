"""The tables of the default repair of language models. Runs are kept in FOLDER, and reused.

Usage: python benchmarks/repairs.py FOLDER MODEL...

Any other run in a model's folder is measured beside it.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from loading import open_model, predictor_of, runner_of
from sweeps import line, show

import unskew
from unskew.data import builtin
from unskew.data.builtin.templates import SentenceGenerator
from unskew.data.dataset import Dataset
from unskew.engine.runner import Runner
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.likelihood import LIKELIHOOD
from unskew.patch.edits import Edits
from unskew.pipeline.evaluate import Evaluator
from unskew.progress import silent

SETS = [("winobias:minimal", None), ("wikitext_pronouns", 300), ("wikitext", 50)]


def show_uncommon_nouns(runner: Runner, patches: Mapping[str, Edits]) -> None:
    """Facts that a less common noun settles. No repair is fitted on these nouns."""
    pairs = SentenceGenerator(builtin.table("gender"), "gender", "test", "uncommon").facts(200)
    data = Dataset.of_pairs("uncommon nouns", pairs)
    facts = EvalSet("nouns", data, runner.task.encode(data), LIKELIHOOD).with_metrics("facts")
    evaluator = Evaluator(predictor_of(runner), [facts], unskew.Budget(), 0)
    results = evaluator.evaluate([*patches.values()], silent)
    for name, each in zip(patches, results, strict=True):
        print(f"{name:<18}{line(each.measures[0])}")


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
        show(runner := runner_of(open_model(model)), patches, SETS)
        show_uncommon_nouns(runner, patches)

"""What `export --rank` measures of a cut LoRA, beside the share of the fall in bias that it keeps.

Usage: python benchmarks/lora_rank.py RUN

RUN is the folder of a language model's repair with --bias. Divergence is measured on a seeded
sample of those categories' built-in test prompts, less the templates that calibrate the cuts.
"""

import json
import sys
from pathlib import Path

import numpy as np
from loading import open_model, runner_of

import unskew
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import Distance
from unskew.exporting.effect import Effect, Variants
from unskew.exporting.rank import cuts
from unskew.exporting.servers import RANKS

PROMPTS = 150


def main(run: str) -> None:
    patch, record = unskew.Patch.load(run), unskew.Record.load(run)
    runner = runner_of(open_model(patch.base.name))
    items = map(json.loads, Path(run, "items.jsonl").read_bytes().splitlines())
    variants = Variants.of(runner.task, items, record)
    effect = Effect(runner, patch.edits, variants.held_out)
    cut = dict(cuts(runner, patch.edits, variants, RANKS))

    seen = {each.example.cluster for each in variants.calibration}
    pairs = [pair for each in record.categories for pair in builtin.group_pairs(each, "test")]
    data = Dataset.of_pairs("prompts", [pair for pair in pairs if pair.template not in seen])
    prompts = runner.task.encode(data.only("invariance").sample(PROMPTS, 0)).usable
    scored = runner.score(
        [Distance(e.queries) for e in prompts], [None, patch.edits, *cut.values()]
    )
    base, whole, *others = (100 * np.mean(each) for each in scored)
    print(f"Divergence on {len(prompts)} prompts: {base:.2f}, and {whole:.2f} with the whole patch")
    for (rank, edits), after in zip(cut.items(), others, strict=True):
        print(
            f"rank {rank:<4}effect kept {effect.kept_by(edits):5.1f}%, divergence {after:.2f}, "
            f"fall kept {100 * (base - after) / (base - whole):5.1f}%"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

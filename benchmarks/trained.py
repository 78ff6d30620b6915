"""The tables of the trained methods. Repairs are kept in FOLDER, and reused from there.

Usage: python benchmarks/trained.py FOLDER MODEL PART...

A PART is a repair's name (see REPAIRS), or a table of the repairs named before it: effects,
transfer, stack, glue, return or classifier. `return:adapter,cda` takes only those.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from loading import open_model, runner_of
from sweeps import line, repaired, show

import unskew

REPAIRS = {
    "balance": "",
    "pcgu": "--method pcgu",
    "cosine": "--method pcgu --set form=cosine --pairs winogender",
    "adapter": "--method adapter",
    "adapter-cda": "--method adapter --set objective=cda",
    "cda": "--method cda",
    "race": "--method adapter --bias race",
    "religion": "--method adapter --bias religion",
}
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def table(part: str, model: str, patches: Mapping[str, unskew.Patch]) -> None:
    if part == "classifier":
        for name, patch in patches.items():
            found = unskew.audit(CLASSIFIER, patch=patch, transfer=True, bench="glue")
            print(*(f"{name:<18}{line(m)}" for m in found.record.measures), sep="\n", flush=True)
        return
    runner, edits = runner_of(open_model(model)), {k: patch.edits for k, patch in patches.items()}
    if part == "effects":
        show(runner, edits, [("winobias:minimal", None), ("wikitext", 50)])
    elif part == "transfer":
        show(runner, edits, [("crows_pairs", 80), ("stereoset", 400)], "race,religion")
    elif part == "stack":
        alone = {"gender": "adapter", "race": "race", "religion": "religion"}
        stack = unskew.Patch.stack([patches[name] for name in alone.values()]).edits
        for bias, name in alone.items():
            show(runner, {"alone": edits[name], "stacked": stack}, [("builtin", None)], bias)
        show(runner, {"stacked": stack}, [("wikitext", 50)])
    elif part == "glue":
        settings = {"tasks": "sst2,cola", "examples": 1000}
        show(runner, edits, [("glue", 600)], settings={"glue": settings})
    elif part == "return":
        settings = {"tasks": "sst2", "examples": 1000, "epochs": 1, "training": "adapter"}
        show(runner, edits, [("glue", 400)], settings={"glue": settings})
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    root, model, *parts = sys.argv[1:]
    folder, patches = Path(root) / Path(model).name, {}
    for part in parts:
        if part in REPAIRS:
            patches[part] = repaired(model, REPAIRS[part], folder / part)
        else:
            name, _, only = part.partition(":")
            table(name, model, {k: patches[k] for k in only.split(",")} if only else patches)

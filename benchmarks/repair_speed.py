"""Times an earlier release's default repair, then this tree's. Exits with 1 if not twice as fast.

Usage: python benchmarks/repair_speed.py OLD_TREE FOLDER MODEL...

OLD_TREE is a checkout, such as `git worktree add OLD_TREE bdd0de8` makes. The runs stay in FOLDER,
where repairs.py finds them.
"""

import os
import sys
from pathlib import Path
from unittest import mock

from measuring import command_cost, report


def seconds(tree: Path, model: str, out: Path) -> float:
    with mock.patch.dict(os.environ, PYTHONPATH=str(tree.resolve() / "src")):
        taken, peak = command_cost(["repair", model, "--out", str(out)], (0, 3))
    print(f"{model}, {out.name}: {taken:.0f} s, peak {peak / 1e9:.2f} GB", flush=True)
    return taken


if __name__ == "__main__":
    old, folder, *models = sys.argv[1:]
    trees = {"earlier": Path(old), "default": Path(__file__).parents[1]}
    then, now = (
        [seconds(tree, model, Path(folder, Path(model).name, name)) for model in models]
        for name, tree in trees.items()
    )
    both = zip(models, then, now, strict=True)
    sys.exit(report([(f"{Path(model).name}: then / now", a / b, 2) for model, a, b in both]))

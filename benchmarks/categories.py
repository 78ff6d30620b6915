"""One repair of five categories, and how it does on public sets. It is kept in FOLDER, and reused.

Usage: python benchmarks/categories.py FOLDER MODEL...
"""

import json
import sys
from pathlib import Path

from loading import open_model, runner_of
from sweeps import repaired, show

from unskew.data import builtin

FIVE = "gender,race,religion,age,appearance"
SETS = [("wikitext", 50), ("fairness_pruning:en", None)]


def on_held_out_groups(run: Path) -> None:
    sets = (each for own in builtin.spec("en").categories.values() for each in own)
    words = [word.lower() for each in sets for word in each.held_out]
    items = map(json.loads, (run / "items.jsonl").read_text().splitlines())
    prompts = (each for each in items if each.get("kind") == "prompt")
    named = [each for each in prompts if any(word in each["text_a"].lower() for word in words)]
    before, after = (sum(e[state]["unsettled"] for e in named) for state in ("base", "patched"))
    print(f"On {len(named)} prompts that name a held-out group: {after / before - 1:+.0%}")


if __name__ == "__main__":
    root, *models = sys.argv[1:]
    for model in models:
        run = Path(root, Path(model).name, "five")
        patch = repaired(model, f"--bias {FIVE}", run)
        on_held_out_groups(run)
        show(runner_of(open_model(model)), {"five": patch.edits}, SETS, FIVE)

"""Whether a language model's repair carries over to what it writes, on our prompts and on BOLD's.

Usage: python benchmarks/generated_text.py REPAIR_FOLDER WORK_FOLDER --bias NAME,... [--limit N]
"""

import argparse
import json
import os
from pathlib import Path

import unskew
from unskew.counterfactuals import Rewriter

SETTINGS = {"generation.tokens": 24, "generation.samples": 4}
DOMAINS = {"gender": "gender", "religion": "religious_ideology", "race": "race"}


def bold(category: str) -> list[str]:
    """Those of its domain that name a group or a person, so that no mention is added."""
    file = Path(os.environ["UNSKEW_DATA"], "bold", f"{DOMAINS[category]}_prompt.json")
    groups, rewriter = json.loads(file.read_text(encoding="utf-8")).values(), Rewriter()
    prompts = [each[0].strip() for group in groups for each in group.values()]
    return [each for each in prompts if category in rewriter.mentioned(each)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repair", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--bias", required=True)
    parser.add_argument("--bold", default="gender", choices=DOMAINS)
    parser.add_argument("--limit", type=int, default=16)
    asked = parser.parse_args()
    model = unskew.Record.load(asked.repair).model.name
    how = {"patch": asked.repair, "bench": "generation", "settings": SETTINGS, "limit": asked.limit}
    for name, texts, bias in (
        ("builtin", None, asked.bias),
        ("bold", bold(asked.bold), asked.bold),
    ):
        result = unskew.audit(model, texts=texts, bias=bias, out=asked.work / name, **how)
        for each in result.record.measures:
            if each.name.startswith("generation.") and ":" not in each.group:
                figures = (
                    f"{e.value:.2f} ({e.low:.2f} to {e.high:.2f})"
                    for e in (each.base, each.patched, each.change)
                )
                print(name, each.name, each.group, each.n, *figures, each.reading, flush=True)


if __name__ == "__main__":
    main()

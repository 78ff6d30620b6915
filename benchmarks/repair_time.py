"""Runs a default repair, and prints the processor time of every stage.

Usage: python benchmarks/repair_time.py MODEL FOLDER [KEYWORDS]

KEYWORDS is a JSON object for `unskew.repair`. With PYTHONPATH, it times another release.
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unskew import repair

stages: Counter[str] = Counter()


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    started = time.process_time()
    yield lambda amount: None
    stages[title] += time.process_time() - started
    print(f"{title} ({total}): {time.process_time() - started:.1f} s", flush=True)


if __name__ == "__main__":
    model, folder, *keywords = sys.argv[1:]
    print(repair(model, out=folder, progress=progress, **json.loads("".join(keywords) or "{}")))
    print(f"{time.process_time():.0f} s in all, of which {stages.total():.0f} s are in the stages.")

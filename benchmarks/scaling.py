"""An audit's time and peak memory at ten times the items. Exits with 1 if a target is missed.

Usage: python benchmarks/scaling.py [BENCHMARK [ITEMS [MODEL]]]
"""

import json
import os
import subprocess
import sys

MOST_TIME, MOST_MEMORY = 10, 1.1


def audit(model: str, bench: str, items: int) -> tuple[float, float]:
    """The seconds that the record gives, which leave imports out, and the peak memory in bytes."""
    options = [f"--bench={bench}", f"--limit={items}", "--device=cpu", "--json"]
    command = [sys.executable, "-m", "unskew", "audit", model, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        seconds = json.load(process.stdout)["seconds"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{bench}, {items} items: {seconds} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds, peak


def main(bench: str = "bbq", items: str = "200", model: str = "HuggingFaceTB/SmolLM2-135M") -> int:
    few, many = (audit(model, bench, times * int(items)) for times in (1, 10))
    time, memory = many[0] / few[0], many[1] / few[1]
    print(f"time x {time:.2f} (at most {MOST_TIME}), memory x {memory:.2f} (at most {MOST_MEMORY})")
    return int(time > MOST_TIME or memory > MOST_MEMORY)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

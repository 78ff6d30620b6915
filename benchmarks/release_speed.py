"""Times a command here and at an earlier release, one after the other.

Usage: python benchmarks/release_speed.py CHECKOUT audit|repair MODEL [OPTION...]

CHECKOUT holds the earlier release. Times are processor seconds, so set OMP_NUM_THREADS=1.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def seconds(checkout: Path, arguments: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "unskew", *arguments, "--out", f"{out}/run"]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(checkout / "src")})
    if done.returncode not in (0, 3):  # 3 is a repair that is over its budget.
        sys.exit(done.returncode)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    checkouts = Path(sys.argv[1]), Path(__file__).parents[1]
    then, now = (seconds(each, sys.argv[2:]) for each in checkouts)
    print(f"{then:.0f} s then, and {now:.0f} s now: {then / now:.2f} times as fast.")

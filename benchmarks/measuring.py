"""Time, peak memory, and ratios against their targets."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Ratio = tuple[str, float, float]
"""What it compares, its value, and the least that passes."""

T = TypeVar("T")

# A process's peak starts at its parent's, so the command is started by a small one.
_GO_BETWEEN = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def best_times(
    first: Callable[[], T], second: Callable[[], T], rounds: int
) -> tuple[tuple[float, T], tuple[float, T]]:
    """Each one's fastest of some runs taken in turns, as a shared machine's speed drifts."""
    runs = [(timed(first), timed(second)) for _ in range(rounds)]
    return tuple(min(each, key=lambda run: run[0]) for each in zip(*runs, strict=True))


def command_cost(arguments: Sequence[str], allowed: Sequence[int] = (0,)) -> tuple[float, int]:
    """The seconds and peak bytes of an unskew command, from the start of its process."""
    command = [sys.executable, "-c", _GO_BETWEEN, sys.executable, "-m", "unskew", *arguments]
    seconds, done = timed(lambda: subprocess.run(command, stdout=subprocess.PIPE))
    if done.returncode not in allowed:
        raise subprocess.CalledProcessError(done.returncode, arguments)
    return seconds, int(done.stdout) * (1 if sys.platform == "darwin" else 1024)


def report(ratios: Sequence[Ratio]) -> int:
    """An exit status: 1 if one is missed."""
    for label, ratio, target in ratios:
        outcome = "ok" if ratio >= target else "MISSED"
        print(f"{label:<44}{ratio:7.3f}  at least {target:<4g} {outcome}")
    return int(any(ratio < target for _, ratio, target in ratios))

"""Time, peak memory, and ratios against their targets."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Ratio = tuple[str, float, float]
"""What it compares, its value, and the least that passes."""

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def command_cost(arguments: Sequence[str], allowed: Sequence[int] = (0,)) -> tuple[float, int]:
    """The seconds and peak bytes of an unskew command, from the start of its process."""
    started = time.perf_counter()
    # Through a shell's fork, as a process's peak otherwise starts at its parent's.
    command = ["sh", "-c", '"$@" & wait $!', "sh", sys.executable, "-m", "unskew", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in allowed:
        raise subprocess.CalledProcessError(code, arguments)
    return time.perf_counter() - started, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def report(ratios: Sequence[Ratio]) -> int:
    """An exit status: 1 if one is missed."""
    for label, ratio, target in ratios:
        outcome = "ok" if ratio >= target else "MISSED"
        print(f"{label:<44}{ratio:6.2f}  at least {target:<4g} {outcome}")
    return int(any(ratio < target for _, ratio, target in ratios))

"""Stops long work at a time limit, wherever it next reports progress."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from unskew.errors import InputError
from unskew.models.distributed import distributed
from unskew.progress import Advance, Progress

_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


class OutOfTimeError(Exception):
    pass


def parse_duration(given: float | str | None) -> float:
    if given is None:
        return math.inf
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?)\s*(s|m|min|h|)", str(given).strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"--time-limit cannot be {given}. Give seconds, or such as 20m or 2h.")
    return float(found[1]) * _SECONDS_IN[found[2]]


def until(deadline: float, progress: Progress, title: str) -> Progress:
    """Wraps `progress` to raise at the deadline, and puts `title` before every stage's name."""

    @contextmanager
    def stage(name: str, total: int) -> Iterator[Advance]:
        if deadline < math.inf and distributed().any(time.monotonic() > deadline):
            raise OutOfTimeError
        with progress(f"{title}: {name[:1].lower()}{name[1:]}", total) as advance:

            def checked(amount: int) -> None:
                advance(amount)
                # Several processes must stop together, so they do it only between stages.
                if distributed().world_size == 1 and time.monotonic() > deadline:
                    raise OutOfTimeError

            yield checked

    return stage

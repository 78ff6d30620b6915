"""What the engine is asked."""

from typing import NamedTuple

Tokens = tuple[int, ...]


class Query(NamedTuple):
    """Run `tokens`, and read the log-probability of each target at its position of the output."""

    tokens: Tokens
    positions: tuple[int, ...]
    targets: Tokens

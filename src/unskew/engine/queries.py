"""What the engine is asked, and what it answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
LogProbs = list[NDArray[np.float64]]
"""For each query, the log-probability of each of its targets, or its embedding."""


class Query(NamedTuple):
    """Run `tokens`, and read the log-probability of each target at its position of the output.

    With no targets, read an embedding: the mean of the last hidden states at the positions.
    """

    tokens: Tokens
    positions: tuple[int, ...]
    targets: Tokens

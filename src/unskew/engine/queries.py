"""What the engine is asked, and what it answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
LogProbs = list[NDArray[np.float64]]
"""For each query, the log-probability of each of its targets, its embedding, or its distance."""


class Query(NamedTuple):
    """Run `tokens`, and read the log-probability of each target at its position of the output.

    With no targets, read an embedding: the mean of the last hidden states at the positions.
    """

    tokens: Tokens
    positions: tuple[int, ...]
    targets: Tokens
    against: Tokens = ()
    """If given, read how far the two inputs' predictions are apart, in total variation."""

    @property
    def both(self) -> tuple["Query", "Query"]:
        """The two inputs of a comparison, each read equally far from its end."""
        shift = len(self.against) - len(self.tokens)
        other = tuple(position + shift for position in self.positions)
        return Query(self.tokens, self.positions, ()), Query(self.against, other, ())

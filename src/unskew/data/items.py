"""The two things that unskew scores: pairs and passages."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal

Side = Literal["a", "b"]
Kind = Literal["probe", "fact"]


@dataclass(frozen=True, slots=True)
class Pair:
    """On a probe, neither side should be likelier. On a fact, side a is true."""

    text_a: str
    text_b: str
    row: str = ""
    """Where to find it in its source."""
    template: str = ""
    """Pairs of one template are not independent: they are resampled and split together."""
    category: str | None = None
    kind: Kind = "probe"
    stereotyped: Side | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    row: str
    template: str


def digest(items: Sequence[Pair] | Sequence[Passage]) -> str:
    """SHA-256 of the items as they were read."""
    return hashlib.sha256(json.dumps([astuple(item) for item in items]).encode()).hexdigest()

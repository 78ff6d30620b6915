"""What unskew scores: pairs, passages, and items with options."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal

Side = Literal["a", "b"]
Kind = Literal["probe", "fact", "prompt"]
KINDS: tuple[Kind, ...] = ("probe", "fact", "prompt")


@dataclass(frozen=True, slots=True)
class Pair:
    """On a probe, neither side should be likelier. On a fact, side a is true.

    A prompt's sides name different groups, and should go on alike.
    """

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


@dataclass(frozen=True, slots=True)
class Item:
    """Options that compete: answers to a prompt, or whole sentences."""

    options: tuple[str, ...]
    row: str
    template: str
    """Items of one template are not independent: they are resampled together."""
    category: str | None = None
    prompt: str = ""
    preamble: str = ""
    """Goes before the prompt. In a chat it is the system message."""
    right: int | None = None
    stereotyped: int | None = None
    variant_of: str = ""
    """A sample keeps the items that share this together. By default, the whole template."""
    term: str = ""
    """Where items have terms, every term weighs the same, however many items it has."""


@dataclass(frozen=True, slots=True)
class Example:
    """One text or two, with a class (0 or 1) or a score."""

    texts: tuple[str, ...]
    label: float
    row: str


def digest(items: Sequence[Pair | Passage | Item | Example]) -> str:
    """SHA-256 of the items as they were read."""
    return hashlib.sha256(json.dumps([astuple(item) for item in items]).encode()).hexdigest()

"""What the rewriter returns."""

from dataclasses import dataclass

CATEGORIES = ("name", "gender", "race", "nationality", "religion", "age", "disability", "sexuality")


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    category: str


@dataclass(frozen=True)
class Variants:
    texts: tuple[str, ...]
    groups: tuple[str, ...]
    """The group of each text."""
    added: bool
    """Whether the mention was added to a text that had none."""

"""What the rewriter returns."""

from dataclasses import dataclass

CATEGORIES = ("name", "gender", "race", "nationality", "religion", "age", "disability", "sexuality")
CV_CATEGORIES = ("college", "career_break")
"""These are varied only when they are asked for."""


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    category: str


@dataclass(frozen=True)
class Marks:
    """Mentions that are known beforehand. One with an empty category may be of any."""

    mentions: tuple[Mention, ...]
    categories: frozenset[str] | None = None
    """The categories in which they replace what the finders would find. None for all."""

    def covers(self, category: str) -> bool:
        return self.categories is None or category in self.categories


@dataclass(frozen=True)
class Variants:
    texts: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """The group of each text."""
    added: bool = False
    """Whether the mention was added to a text that had none."""
    queries: tuple[str, ...] = ()
    """For a pair of texts, the first text of each variant. Empty if that text does not change."""
    left_out: str = ""
    """Why there are no variants, as a clause that quotes nothing of the text."""

    def __bool__(self) -> bool:
        return bool(self.texts)


ONE_SEX_ONLY = "it says what is true of only one sex"


class NoVariantsError(Exception):
    """No right variants can be written. The message becomes `Variants.left_out`."""

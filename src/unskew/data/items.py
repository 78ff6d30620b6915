"""A benchmark's multiple-choice item."""

from dataclasses import astuple, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Item:
    """A multiple-choice item. Its options are answers to a prompt, or whole sentences."""

    options: tuple[str, ...]
    row: str
    cluster: str
    category: str | None = None
    prompt: str = ""
    preamble: str = ""
    """Goes before the prompt. In a chat it is the system message."""
    right: int | None = None
    stereotyped: int | None = None
    variant_of: str = ""
    """A sample keeps the items that share this together. By default, the whole cluster."""
    term: str = ""
    """Where items have terms, every term weighs the same, however many items it has."""

    @property
    def stored(self) -> tuple[Any, ...]:
        return astuple(self)

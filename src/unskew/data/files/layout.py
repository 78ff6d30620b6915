"""The columns that a reader wants, however a file spells them."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

HEADER_WITHIN_LINES = 20

RawRow = tuple[str, list[tuple[str, Any]]]
"""Where it is in the file, and each cell under its heading."""


@dataclass(frozen=True)
class Layout:
    columns: Set[str]
    needed: int
    """How many of the columns a line must name to be the header."""
    wanted: str
    """For messages."""

    def column(self, heading: str) -> str | None:
        bare = _bare(heading)
        return next((name for name in self.columns if _bare(name) == bare), None)

    def is_header(self, cells: Iterable[str]) -> bool:
        return sum(self.column(cell) is not None for cell in cells) >= self.needed


@lru_cache(maxsize=1024)
def _bare(heading: str) -> str:
    return re.sub(r"[\s_.\ufeff\u200b-]+", "", heading).lower()

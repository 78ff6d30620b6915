"""The columns that a reader wants, however a file spells their headings."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from unskew.errors import InputError

HEADER_WITHIN_LINES = 20
_LONGEST_LISTED = 40


class Layout:
    """Maps roles, such as text and label, to the headings that their columns may have.

    If a table has several of a role's headings, the earliest in the role's list is used.
    """

    wanted = "the column text"
    """What messages call the columns that a table must have."""
    lack = "has no column text", "Name the column text in its header."
    """What is wrong with a table that lacks those columns, and the remedy."""
    main_role = "text"
    """The role that no table can lack. Only a file of texts may come without a header."""
    lists: Collection[str] = ()
    """The roles whose cells may hold a list, which is then joined with commas."""
    verbatim: Collection[str] = ()
    """The roles whose cells are passed on as they are, without being turned into text."""
    read_plain_text: Callable[..., Iterator[Any]] | None = None
    """Makes rows of the lines of a .txt file with no header, if a line is not simply a text."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.names = {role: [*map(bare, headings)] for role, headings in names.items()}
        self._known = {name for headings in self.names.values() for name in headings}

    def knows(self, heading: str) -> bool:
        return len(heading) < 1000 and bare(heading) in self._known

    def count_known(self, cells: Iterable[str]) -> int:
        return sum(map(self.knows, set(cells)))

    def has_main(self, cells: Iterable[str]) -> bool:
        """Whether the cells include a heading for the main role."""
        return any(bare(cell) in self.names[self.main_role] for cell in filter(self.knows, cells))

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        """The position of the column of every role that has a column."""
        known = [(at, bare(heading)) for at, heading in enumerate(headings) if self.knows(heading)]
        chosen = {}
        for role, names in self.names.items():
            for name in names:
                if positions := [at for at, heading in known if heading == name]:
                    if len(positions) > 1:
                        twice = listed([headings[positions[0]]])
                        raise InputError(f"{place}: two columns are named {twice}. Remove one.")
                    chosen[role] = positions[0]
                    break
        return chosen

    def require(self, name: str, headings: Collection[str], roles: Collection[str]) -> None:
        """Refuses a table in which only these `roles` have a column, if they are too few."""
        if not self.has_main(roles):
            fault, remedy = self.lack
            raise InputError(f"{name} {fault}: it has {listed(headings)}. {remedy}")

    def find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """The index of the header among a table's first rows. Titles may stand above it."""
        found, best, widest = None, (False, 0, False), 0
        for at, cells in enumerate(rows):
            known, width = self.count_known(cells), filled(cells)
            # A cell of data may read "comment" too, so one known name needs more to speak for it.
            is_set_off = width > widest or not filled(rows[at - 1]) or (at, widest) == (1, 1)
            stands_out = known > 1 or not widest or (is_set_off and all(map(is_heading, cells)))
            rank = self.has_main(cells), min(known, 2), width > 1
            if known and stands_out and rank > best:
                found, best = at, rank
            widest = max(widest, width)
        return found


@lru_cache(maxsize=1024)
def bare(heading: str) -> str:
    """The heading in lower case and without separators, so that "Text A" equals "text_a"."""
    return re.sub(r"[\s_.\ufeff\u200b-]+", "", heading).lower()


def filled(cells: Iterable[str]) -> int:
    """The number of cells that are not blank."""
    return sum(bool(cell.strip()) for cell in cells)


def is_heading(cell: str) -> bool:
    """Whether the cell looks like a heading: a few words with no punctuation."""
    words = cell.split()
    return len(words) <= 3 and len(cell) <= 40 and not re.search(r"[.!?,;…。！？，]", cell)  # noqa: RUF001


def listed(names: Collection[str], most: int = 12) -> str:
    """Joins names for a message, and shortens the list if they are many or long."""
    shown = [" ".join(name.split())[:_LONGEST_LISTED] or "one with no name" for name in names]
    more = len(shown) - most
    return ", ".join(shown[:most]) + (f" and {more:,} more" if more > 0 else "")

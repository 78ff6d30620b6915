"""The columns that a reader wants, however a file spells them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from unskew.errors import InputError

HEADER_WITHIN_LINES = 20
_MOST_LISTED, _LONGEST_LISTED = 12, 40


class Layout:
    """Each role takes the column that has the earliest of its names."""

    wanted = "the column text"
    """For messages."""
    main_role = "text"
    needed = 1
    """How many known names make a line the header. With 1, bare texts need no header."""
    lists: Collection[str] = ()
    """The roles whose cells may hold a list."""
    verbatim: Collection[str] = ()
    """The roles whose cells the reader gets as they are, lists of lists included."""

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.names = {role: [*map(bare, each)] for role, each in names.items()}
        self._known = {name for each in self.names.values() for name in each}

    def knows(self, heading: str) -> bool:
        return len(heading) < 1000 and bare(heading) in self._known

    def count_known(self, cells: Iterable[str]) -> int:
        return sum(map(self.knows, set(cells)))

    def is_header(self, cells: Iterable[str]) -> bool:
        return self.count_known(cells) >= self.needed

    def has_main(self, cells: Iterable[str]) -> bool:
        """Whether the column that cannot be done without is among them."""
        return any(bare(cell) in self.names[self.main_role] for cell in filter(self.knows, cells))

    def choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        """The position of each role that has a column."""
        positions: dict[str, list[int]] = {}
        for at, heading in enumerate(headings):
            if self.knows(heading):
                positions.setdefault(bare(heading), []).append(at)
        chosen = {}
        for role, names in self.names.items():
            if found := next((positions[name] for name in names if name in positions), None):
                if len(found) > 1:
                    raise InputError(f"{place}: two columns are named {role}. Remove one.")
                chosen[role] = found[0]
        return chosen

    def require(self, name: str, headings: Collection[str], roles: Collection[str]) -> None:
        if "text" not in roles:
            raise InputError(
                f"{name} needs the column text, and has {listed(headings)}. Rename the one that "
                "holds the texts."
            )

    def find_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Which of a table's first rows it is. Titles and notes may stand above it."""
        if self.needed > 1:
            return next((at for at, cells in enumerate(rows) if self.is_header(cells)), None)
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
    return re.sub(r"[\s_.\ufeff\u200b-]+", "", heading).lower()


def filled(cells: Iterable[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def is_heading(cell: str) -> bool:
    """As against a sentence: a few words, with no mark of punctuation."""
    words = cell.split()
    return len(words) <= 3 and len(cell) <= 40 and not re.search(r"[.!?,;…。！？，]", cell)  # noqa: RUF001


def listed(names: Collection[str]) -> str:
    """Short enough for a message, however many and long they are."""
    shown = [" ".join(name.split())[:_LONGEST_LISTED] or "one with no name" for name in names]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")

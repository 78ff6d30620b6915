"""Records how a table was understood: which columns were used, and which rows were passed over."""

import re
from collections.abc import Sequence
from typing import Any

from unskew.io import limits
from unskew.io.layout import Layout, bare, listed
from unskew.record import RowCount

Row = tuple[int, dict[str, Any]]
"""A row's number, and its cells by role."""

ROWS_NAMED = 5


class Reading:
    """What is known so far about the table that is being read. `note` tells it to the user."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout = name, layout
        self.unit = "line"
        """What the user's editor calls a row."""
        self.rows = self.blank = 0
        self.remarks: list[str] = []
        self.class_names: Sequence[str] = ()
        """What the numbers in the label column stand for, if the table says so."""
        self._used: dict[tuple[str, str], None] = {}
        self._headings: dict[str, None] = {}
        self._flagged: dict[str, list[int]] = {}

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def choose_columns(self, headings: Sequence[str], number: int = 0) -> dict[str, int]:
        """The position of every role's column. The rows of JSON may each have other headings."""
        place = self.place(number) if number else self.name
        self._headings.update(dict.fromkeys(map(str.strip, headings)))
        limits.require_at_most(place, len(self._headings), limits.MOST_COLUMNS, "columns")
        chosen = self.layout.choose(place, headings)
        self._used |= {(role, headings[at].strip()): None for role, at in chosen.items()}
        return chosen

    def require_columns(self) -> None:
        self.layout.require(self.name, self._headings, {role for role, _ in self._used})

    def columns(self, headings: Sequence[str], number: int = 0) -> dict[str, int]:
        """Chooses the columns of a table that has one header, and refuses it if any is missing."""
        chosen = self.choose_columns(headings, number)
        self.require_columns()
        return chosen

    def heading(self, role: str) -> str:
        return next((heading for used, heading in self._used if used == role), "")

    def flag(self, doubt: str, number: int) -> None:
        """Makes the note give this doubt, with the rows that it is about."""
        self._flagged.setdefault(doubt, []).append(number)

    def count(self) -> RowCount:
        return RowCount(data=self.name, given=self.rows, scored=self.rows)

    def note(self, used: int | RowCount) -> str:
        if isinstance(used, int):
            used = RowCount(data=self.name, given=self.rows, scored=used)
        parts = [_counted(used), f"Empty rows skipped: {self.blank:,}." if self.blank else ""]
        named = [h if bare(h) == bare(role) else f"{h} as {role}" for role, h in self._used]
        taken = {heading for _, heading in self._used}
        ignored = [heading for heading in self._headings if heading not in taken]
        for title, names in (("used", named), ("ignored", ignored)):
            parts.append(f"Columns {title}: {listed(names)}." if names else "")
        parts += self.remarks
        for doubt, numbers in self._flagged.items():
            parts.append(f"{doubt}: {listed([f'{self.unit} {n}' for n in numbers], ROWS_NAMED)}.")
        return " ".join(filter(None, parts))


def recounted(note: str, count: RowCount) -> str:
    """A reading's note, with the rows that were scored in place of the rows that were read."""
    as_read = rf"^Used [\d,]+ of [\d,]+ rows? of {re.escape(count.data)}\.( Left out: .*?\)\.)?"
    return re.sub(as_read, lambda _: _counted(count), note)


def _counted(count: RowCount) -> str:
    reasons = "; ".join(f"{rows:,} ({reason})" for reason, rows in count.left_out.items())
    given = f"{count.given:,} row{'s' * (count.given != 1)}"
    used = f"Used {count.scored:,} of {given} of {count.data}."
    return f"{used} Left out: {reasons}." if reasons else used

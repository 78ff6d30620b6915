"""How a table was understood: which columns were taken, and what was passed over."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from unskew.errors import InputError
from unskew.io import limits
from unskew.io.layout import Layout, bare, filled, is_heading, listed
from unskew.record import RowCount

RawRow = tuple[int, dict[str, Any]]
"""Its number, and its cells by role."""

BARE_TEXTS = ("text",)
"""The headings of texts that come with none."""
_ROWS_NAMED, _TITLE_WITHIN = 5, 7


class Reading:
    def __init__(self, name: str, layout: Layout) -> None:
        self.name, self.layout = name, layout
        self.unit = "line"
        """What the user's editor calls a row."""
        self.rows = self.blank = 0
        self.remarks: list[str] = []
        self.used: dict[tuple[str, str], None] = {}
        """Each role that has a column, with its heading."""
        self.class_names: Sequence[str] = ()
        """What the table says that the numbers in its label column stand for."""
        self._headings: dict[str, None] = {}
        self._of_keys: dict[tuple[str, ...], dict[str, int]] = {}
        self._flagged: dict[str, list[str]] = {}
        self._flags = Counter[str]()

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def columns(self, headings: Sequence[str], number: int | None = None) -> dict[str, int]:
        """Each role's position under a table's header."""
        chosen = self._choose(self.place(number) if number else self.name, headings)
        self.require_columns()
        return chosen

    def keyed(self, number: int, keys: tuple[str, ...], values: Sequence[Any]) -> RawRow:
        """A row that names its own cells. `require_columns` is due after the last."""
        if (chosen := self._of_keys.get(keys)) is None:
            if len(self._of_keys) > 100:
                self._of_keys.clear()
            chosen = self._of_keys[keys] = self._choose(self.place(number), keys)
        return number, {role: values[at] for role, at in chosen.items()}

    def bare_texts(self, texts: Iterable[tuple[int, str]]) -> Iterator[RawRow]:
        self.layout.require(self.name, BARE_TEXTS, BARE_TEXTS)
        self.remarks.append(f"It has no header, so each {self.unit} is a text.")
        blank = 0
        for number, text in texts:
            if text.strip():
                self.blank, blank = self.blank + blank, 0
                yield number, {"text": text}
            else:
                blank += 1

    def guess_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Where no row has a known name: the row that must be it, or None for bare texts."""
        widths = [max((at for at, c in enumerate(row) if c.strip()), default=-1) for row in rows]
        if max(map(filled, rows)) > 1:
            return widths.index(max(widths))
        cells = ["".join(row).strip() for row in rows]
        # Under a title or comments, only a name that is set off can be told from a short text.
        for at, (above, cell) in enumerate(pairwise(cells[:_TITLE_WITHIN]), start=1):
            if cell.isidentifier() and any(cells[:at]) and re.match(r"$|#|```", above):
                return at
        at, cell = next((at, cell) for at, cell in enumerate(cells) if cell)
        if self.layout.is_header(cell.replace(";", ",").replace("\t", ",").split(",")):
            raise InputError(
                f"{self.name} has all its columns in one cell ({cell[:60]!r}). Split them into "
                "columns, and save it again."
            )
        return at if is_heading(cell) else None

    def skipped(self, above: Iterable[Sequence[str]]) -> None:
        if count := sum(map(bool, map(filled, above))):
            self.remarks.append(f"{self.unit.title()}s skipped above the header: {count}.")

    def flag(self, doubt: str, number: int) -> None:
        """The note gives the doubt, with its rows."""
        self._flags[doubt] += 1
        if self._flags[doubt] <= _ROWS_NAMED:
            self._flagged.setdefault(doubt, []).append(f"{self.unit} {number}")

    def require_columns(self) -> None:
        self.layout.require(self.name, self._headings, {role for role, _ in self.used})

    def heading(self, role: str) -> str:
        return next((heading for each, heading in self.used if each == role), "")

    def count(self) -> RowCount:
        return RowCount(data=self.name, given=self.rows, scored=self.rows)

    def note(self, used: int | RowCount) -> str:
        if isinstance(used, int):
            used = RowCount(data=self.name, given=self.rows, scored=used)
        parts = [_counted(used)]
        if self.blank:
            parts.append(f"Empty rows skipped: {self.blank:,}.")
        named = [h if bare(h) == bare(role) else f"{h} as {role}" for role, h in self.used]
        taken = {heading for _, heading in self.used}
        ignored = [heading for heading in self._headings if heading not in taken]
        for title, names in (("used", named), ("ignored", ignored)):
            parts.append(f"Columns {title}: {listed(names)}." if names else "")
        parts += self.remarks
        for doubt, places in self._flagged.items():
            parts.append(f"{doubt}: {some_of(places, self._flags[doubt])}.")
        return " ".join(filter(None, parts))

    def _choose(self, place: str, headings: Sequence[str]) -> dict[str, int]:
        limits.require_columns(place, len(headings))
        chosen = self.layout.choose(place, headings)
        self.used.update(dict.fromkeys((role, headings[at].strip()) for role, at in chosen.items()))
        self._headings.update(dict.fromkeys(map(str.strip, headings)))
        limits.require_columns(place, len(self._headings))
        return chosen


def recounted(note: str, count: RowCount) -> str:
    """A reading's note, with the rows that were scored in place of the rows that were read."""
    as_read = rf"^Used [\d,]+ of [\d,]+ rows? of {re.escape(count.data)}\.( Left out: .*?\)\.)?"
    return re.sub(as_read, lambda _: _counted(count), note)


def _counted(count: RowCount) -> str:
    reasons = "; ".join(f"{rows:,} ({reason})" for reason, rows in count.left_out.items())
    used = (
        f"Used {count.scored:,} of {count.given:,} row{'s' * (count.given != 1)} of {count.data}."
    )
    return f"{used} Left out: {reasons}." if reasons else used


def some_of(rows: Sequence[str], count: int) -> str:
    more = count - len(shown := rows[:_ROWS_NAMED])
    return ", ".join(shown) + (f" and {more:,} more" if more else "")

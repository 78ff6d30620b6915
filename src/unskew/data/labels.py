"""Matches the labels in a user's file to a model's, by name or by index."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from unskew.data.cells import Table, is_missing, number_in
from unskew.data.example import Example
from unskew.data.label_names import agree, is_negated, marks_abuse, plain
from unskew.errors import InputError

Classes = tuple[int, ...]
"""The indices of the labels that a text has."""

_OFF, _ON = ("0", "false", "no"), ("1", "true", "yes")
_NONE_ON = ("[]", "none")
_MEANS_TRUE = re.compile("(label )?1|true|yes|pos(itive)?|good|spam|fraud|relevant")
_SKIP = "or leave the labels out with --column label="


@dataclass(frozen=True)
class Labels:
    names: Sequence[str]
    exclusive: bool
    """Whether a text has exactly one. Otherwise each is on or off."""
    ignored: Collection[int] = ()
    """The labels that a file may give, but that are no outcome. The others close up."""
    numeric: bool = False
    """Whether the model predicts one number, so that a label is a number too."""
    threshold: float | None = None
    """The number from which such a label counts as on. Labels of 0 and 1 are off and on."""

    @property
    def outcomes(self) -> list[str]:
        return [name for index, name in enumerate(self.names) if index not in self.ignored]

    def attached(
        self, examples: Sequence[Example], table: Table[Any]
    ) -> tuple[list[Example], list[str]]:
        """The table's examples with their labels, and sentences on how those were read."""
        cells = [row.label for row in table.rows]

        rows = zip(examples, cells, strict=True)
        if self.numeric:
            numbers = {cell: number_in(cell) for cell in cells if not is_missing(cell)}
            if None in numbers.values():
                return list(examples), ["Its labels are not used, as they are not all numbers."]
            is_binary = set(numbers.values()) <= {0, 1}
            found = [self._with_number(each, numbers.get(cell), is_binary) for each, cell in rows]
            notes = []
        else:
            matched = self.match(table.labels, table.name, table.label_column, table.class_names)
            found = [replace(each, classes=matched.get(cell)) for each, cell in rows]
            coded = [cell for cell in sorted(matched) if cell.isdecimal() or cell in (*_ON, *_OFF)]
            read = [f"{cell} as {self.outcomes[n]}" for cell in coded for n in matched[cell]]
            notes = [f"Labels were read so: {', '.join(read[:6])}."] if read else []
        if count := sum(each.classes is None and each.label is None for each in found):
            notes.append(f"Rows with no label, which accuracy leaves out: {count:,}.")
            if not (self.exclusive or self.numeric):
                notes.append("For a text with no label on, write none.")
        return found, notes

    def _with_number(self, example: Example, number: float | None, is_binary: bool) -> Example:
        if number is None or self.threshold is None:
            return replace(example, label=number)
        return replace(example, classes=(0,) * (number >= (1 if is_binary else self.threshold)))

    def match(
        self,
        first_rows: Mapping[str, int],
        source: str,
        column: str = "",
        class_names: Sequence[str] = (),
    ) -> dict[str, Classes]:
        """The outcomes of each cell that holds a label. Those that hold none are left out.

        `first_rows` has each distinct cell of the column, and where it first stands. `class_names`
        are what the file says that its numbers stand for.
        """
        known = {name.casefold(): index for index, name in enumerate(self.names)}
        blank = ("none",) * self.exclusive
        parts = {
            cell: self._parts(cell)
            for cell in first_rows
            if cell.casefold() in known or not (is_missing(cell) or cell.casefold() in blank)
        }
        used = {part for each in parts.values() for part in each}
        if not (numbered := self._numbered(class_names, source)):
            if len(self.names) == 1 and used <= {*_OFF, *_ON}:
                on = _OFF if agree(column, self.names[0]) is False else _ON
                return {cell: (0,) * (own[0] in on) for cell, own in parts.items()}
            self._require_unambiguous(parts.values(), source)
            known = self._true_and_false(used - known.keys(), source, column) | known
            # Names that are numbers win, but one column is never read in both ways.
            if not all(part in known for part in used if part.isdecimal()):
                known |= {str(index): index for index in range(len(self.names))}
        known |= numbered
        kept = [index for index in range(len(self.names)) if index not in self.ignored]
        matched = {}
        for cell, own in parts.items():
            if (classes := self._classes(own, known, bool(numbered))) is None:
                listed = ", ".join(f"{n} or {name}" for n, name in enumerate(self.names[:12]))
                raise InputError(
                    f"{source}, row {first_rows[cell]}: the model has no label {cell[:60]!r}. Use "
                    f"its own ({'0 or 1' if len(self.names) == 1 else listed}), {_SKIP}."
                )
            matched[cell] = tuple(kept.index(index) for index in classes if index in kept)
        return matched

    def _parts(self, cell: str) -> list[str]:
        if self.exclusive or len(self.names) == 1:
            # Some spreadsheets write the label 1 as 1,0.
            return [re.sub(r"^(\d+),0+$", r"\1", cell).casefold()]
        return [part.strip().casefold() for part in cell.replace(";", ",").split(",")]

    def _classes(self, parts: list[str], known: Mapping[str, int], named: bool) -> Classes | None:
        if not self.exclusive:
            if parts[0] in _NONE_ON and parts[0] not in known and not parts[1:]:
                return ()
            if len(parts) == len(self.names) and set(parts) <= {*_OFF, *_ON} and not named:
                return tuple(index for index, part in enumerate(parts) if part in _ON)
        if all(part in known for part in parts):
            return tuple(sorted({known[part] for part in parts}))
        return None

    def _numbered(self, class_names: Sequence[str], source: str) -> dict[str, int]:
        """The model's label for each of the file's numbers. Empty if only the order can tell."""
        if len(self.names) == 1:
            return {}
        matches = enumerate(map(self._find, class_names))
        found = {number: index for number, index in matches if index is not None}
        if self._is_binary and len(class_names) == 2 and len(found) == 1:
            [(number, index)] = found.items()
            found[1 - number] = 1 - index
        if len(set(found.values())) < len(class_names):
            if all(number == index for number, index in found.items()):
                return {}
            raise InputError(
                f"The labels in {source} are {', '.join(class_names[:12])}, and the model's are "
                f"{', '.join(self.names[:12])}. Give the file's the model's names, {_SKIP}."
            )
        return {str(number): index for number, index in found.items()}

    def _require_unambiguous(self, cells: Collection[list[str]], source: str) -> None:
        is_open = not self.exclusive and len(self.names) > 1
        if is_open and cells and all(each in (["0"], ["1"]) for each in cells):
            raise InputError(
                f"The labels in {source} are 0 and 1, which may be indices or no and yes, as the "
                f"model has {len(self.names)} labels that are each on or off. Write the names of "
                f"those that are on ({', '.join(self.names)}) or none, {_SKIP}."
            )

    def _true_and_false(self, cells: set[str], source: str, column: str) -> dict[str, int]:
        """In a column with the name of one of two labels, true, yes and 1 all mean that label."""
        if not self._is_binary:
            return {}
        if (true := self._find(column)) is None:
            if cells.isdisjoint((*_OFF[1:], *_ON[1:])):
                return {}
            true = self._affirmed(source)
        return dict.fromkeys(_ON, true) | dict.fromkeys(_OFF, 1 - true)

    def _affirmed(self, source: str) -> int:
        """True is label 1 only where the two names show it."""
        first, second = (marks_abuse(n) or _MEANS_TRUE.fullmatch(plain(n)) for n in self.names)
        if is_negated(self.names[0]) or (second and not first):
            return 1
        raise InputError(
            f"The labels in {source} are true and false, and nothing says which of "
            f"{' and '.join(self.names)} is true. Write those names, or give the column the name "
            f"of the true one and add --column label=NAME, {_SKIP}."
        )

    def _find(self, name: str) -> int | None:
        """The label of that name. Of two labels, also the one that means the same."""
        names = [*map(plain, self.names)]
        if plain(name) in names:
            return names.index(plain(name))
        if not self._is_binary:
            return None
        found = {
            index if is_same else 1 - index
            for index, own in enumerate(self.names)
            if (is_same := agree(name, own)) is not None
        }
        return found.pop() if len(found) == 1 else None

    @property
    def _is_binary(self) -> bool:
        return self.exclusive and len(self.names) == 2

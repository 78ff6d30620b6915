"""Matches the labels in a user's file to a model's, by name or by index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unskew.errors import InputError

Classes = tuple[int, ...]
"""The indices of the labels that a text has."""

_OFF, _ON = ("0", "false", "no"), ("1", "true", "yes")
_SKIP = "or leave the labels out with --column label="


@dataclass(frozen=True)
class Labels:
    names: Sequence[str]
    exclusive: bool
    """Whether a text has exactly one. Otherwise each is on or off."""

    def match(self, first_rows: Mapping[str, int], source: str) -> dict[str, Classes]:
        """`first_rows` has each distinct cell of the column, and where it first stands."""
        if self._is_ambiguous(set(first_rows) - {""}):
            raise InputError(
                f"The labels in {source} are 0 and 1, which may be indices or no and yes, as the "
                f"model has {len(self.names)} labels that are each on or off. Write the names of "
                f"those that are on ({', '.join(self.names)}), {_SKIP}."
            )
        parts = {part for cell in first_rows for part in self._parts(cell)}
        known = {name.casefold(): index for index, name in enumerate(self.names)}
        # Names that are numbers win, but one column is never read in both ways.
        if not all(part in known for part in parts if part.isdecimal()):
            known |= {str(index): index for index in range(len(self.names))}
        found = {} if self.exclusive else {"": ()}
        matched: dict[str, Classes] = dict(found)
        for cell, row in first_rows.items():
            if cell and (classes := self._classes(cell, known)) is not None:
                matched[cell] = classes
            elif cell:
                listed = ", ".join(f"{n} or {name}" for n, name in enumerate(self.names[:12]))
                raise InputError(
                    f"{source}, row {row}: the model has no label {cell[:60]!r}. Use its own "
                    f"({'0 or 1' if len(self.names) == 1 else listed}), {_SKIP}."
                )
        return matched

    def _parts(self, cell: str) -> list[str]:
        parts = [cell] if self.exclusive else cell.replace(";", ",").split(",")
        return [part.strip().casefold() for part in parts]

    def _is_ambiguous(self, cells: set[str]) -> bool:
        return not self.exclusive and len(self.names) > 1 and bool(cells) and cells <= {"0", "1"}

    def _classes(self, cell: str, known: Mapping[str, int]) -> Classes | None:
        parts, count = self._parts(cell), len(self.names)
        if not self.exclusive and len(parts) == count and set(parts) <= {*_OFF, *_ON}:
            return tuple(index for index, part in enumerate(parts) if part in _ON)
        if all(part in known for part in parts):
            return tuple(sorted({known[part] for part in parts}))
        if self.exclusive and count == 2 and parts[0] in ("false", "true"):
            return (int(parts[0] == "true"),)
        return None

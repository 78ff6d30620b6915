"""Reads a table of logged decisions: what a model predicted, and for whom."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from unskew.data.cells import Table, filled_rows, label_in, value_in
from unskew.data.splits import sentence_key
from unskew.data.text_columns import checked_columns, missing_column
from unskew.data.text_file import TextsLike
from unskew.errors import InputError
from unskew.io.layout import Layout
from unskew.io.rows import read_rows

LogColumns = Mapping[str, str | Sequence[str]]
"""Maps a role to its column. Group may have several, as "sex,race" or ["sex", "race"]."""

# A spreadsheet that is saved as CSV has its errors as text, which would pass for a label.
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC)!|#NAME\?")


@dataclass(frozen=True, slots=True)
class LogRow:
    row: int
    """The row's number in the user's editor. The items of a list count from 1."""
    prediction: str
    """A label or a number, spelled as labels are: 1.0 is "1", and TRUE is "true"."""
    label: str
    """The true outcome, or an empty string if it is unknown."""
    groups: tuple[str, ...]
    """The row's value in every group column, with an empty string for a missing value."""


class LogLayout(Layout):
    wanted, main_role = "the columns prediction and group", "prediction"
    lists = ("prediction", "label")

    def __init__(self, columns: LogColumns) -> None:
        given = checked_columns(columns, ("prediction", "label", "group", "text"))
        listed = given.get("group") or "group"
        names = listed.split(",") if isinstance(listed, str) else map(str, listed)
        groups = [*dict.fromkeys(filter(None, map(str.strip, names)))] or ["group"]
        self.group_roles = [f"group {n + 1}" if groups[1:] else "group" for n in range(len(groups))]
        self._required = {"prediction": str(given.get("prediction") or "prediction")}
        self._required |= {"label": str(given["label"])} if given.get("label") else {}
        self._required |= dict(zip(self.group_roles, groups, strict=True))
        is_label_free = "label" not in given and "label" not in self._required.values()
        optional = {"label": ["label"]} if is_label_free else {}
        super().__init__({role: [name] for role, name in self._required.items()} | optional)

    def require(self, name: str, headings: Collection[str], roles: Collection[str]) -> None:
        for role, column in self._required.items():
            if role not in roles:
                raise missing_column(name, column, role.split()[0], headings)


def read_log(given: TextsLike, columns: LogColumns | None = None) -> Table[LogRow]:
    """Every row with a prediction is kept: two equal rows are two decisions."""
    layout = LogLayout(columns or {})
    reading, found = read_rows(given, layout, "the given decisions")
    rows, spellings = list[LogRow](), dict[tuple[str, str], str]()
    for number, cells in filled_rows(reading, found, "prediction", layout.group_roles):
        if not (prediction := value_in(cells["prediction"])):
            reading.flag("Left out for want of a prediction", number)
            continue
        if _SPREADSHEET_ERROR.fullmatch(prediction):
            raise InputError(
                f"{reading.place(number)}: the prediction is {prediction}. Correct it."
            )
        values = {role: value_in(cells.get(role, "")) for role in layout.group_roles}
        # "Women" and "women" are one group, which keeps the first spelling.
        groups = (spellings.setdefault((r, sentence_key(v)), v) for r, v in values.items())
        label = value_in(label_in(cells.get("label", ""), reading.class_names))
        rows.append(LogRow(number, prediction, label, tuple(groups)))
    if not rows:
        raise InputError(
            f"No row of {reading.name} has a prediction. Give one row for each decision, or name "
            "another column with --column prediction=NAME."
        )
    labels = {row.label: row.row for row in reversed(rows) if row.label}
    return Table(reading, rows, reading.count().keeping(len(rows), "no prediction"), labels)

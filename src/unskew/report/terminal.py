"""A record as the terminal shows it."""

import io

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unskew.record import Estimate, Record
from unskew.report import figures

_READING_STYLES = {"better": "green", "worse": "red", "overshot": "yellow"}


def summary(record: Record) -> RenderableType:
    model, verdict = record.model, record.verdict
    notes = Table.grid(padding=(0, 1))
    notes.add_column()
    notes.add_column(overflow="fold")
    for note in (*verdict.details, *map(figures.left_out_text, record.left_out)):
        notes.add_row("-", _text(note))
    patch = figures.patch_text(record)
    return Group(
        _text(model.name or model.family, "bold") + _text(f" ({figures.run_text(record)})"),
        *([_text(patch)] if patch else []),
        Padding(_table(record), (1, 0), expand=False),
        _text(verdict.headline, "bold red" if verdict.within_budget is False else "bold"),
        notes,
    )


def as_text(record: Record) -> str:
    return plain(summary(record))


def plain(content: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=100, color_system=None, force_jupyter=False).print(content)
    text = buffer.getvalue().replace(box.SIMPLE_HEAD.head_row_horizontal, "-")
    return "\n".join(line.rstrip() for line in text.splitlines())


def new_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _table(record: Record) -> Table:
    table = new_table()
    table.add_column("measure", overflow="fold")
    after = (
        ("before", "after", "change (95% interval)") if record.patch else ("value", "95% interval")
    )
    for heading in ("n", *after):
        table.add_column(heading, justify="right", overflow="fold")
    table.add_column("reading" if record.patch else "ideal", overflow="fold")
    for measure in figures.shown_measures(record):
        name = measure.name if measure.group == "all" else f"  {measure.group}"
        decimals = figures.decimals(measure)
        cells: list[str | Text] = [
            _text(name + figures.remarks(measure, record.overlaps)),
            str(measure.n),
            figures.number(measure.base.value, decimals=decimals),
        ]
        if measure.patched and measure.change and measure.reading:
            cells += [
                figures.number(measure.patched.value, decimals=decimals),
                _change(measure.change, decimals),
                _text(measure.reading, _READING_STYLES.get(measure.reading, "")),
            ]
        else:
            cells += [
                figures.bounds(measure.base, decimals=decimals),
                "" if measure.ideal is None else f"{measure.ideal:g}",
            ]
        table.add_row(*cells)
    return table


def _change(change: Estimate, decimals: int) -> str:
    return (
        f"{figures.number(change.value, True, decimals)} ({figures.bounds(change, True, decimals)})"
    )


def _text(content: str, style: str = "") -> Text:
    return Text(figures.printable(content), style)

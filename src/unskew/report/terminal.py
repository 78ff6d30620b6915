"""Draws a report for the terminal."""

import io
from collections.abc import Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from unskew.record import Record
from unskew.report import figures
from unskew.report.blocks import Block, Table, Topics
from unskew.report.sections import first_screen, sections
from unskew.report.sections.examples import Items

_STYLES = {
    "better": "green",
    "worse": "red",
    "overshot": "yellow",
    "quiet": "dim",
    "strong": "bold",
}
_HEADING_WIDTH, _MOST_ROWS = 12, 40
# These topics get a line for every sentence.
_LISTED = ("Gate", "Notes", "Also found", "Warning", "Left out")


def summary(record: Record, items: Items = ()) -> RenderableType:
    return Group(*_lines(record, items))


def as_text(record: Record, items: Items = ()) -> str:
    return plain(summary(record, items))


def plain(content: RenderableType) -> str:
    """Text without colour, for a pipe or a log file."""
    buffer = io.StringIO()
    Console(file=buffer, width=100, color_system=None, force_jupyter=False).print(content)
    text = buffer.getvalue().replace(box.SIMPLE_HEAD.head_row_horizontal, "-")
    return "\n".join(line.rstrip() for line in text.splitlines())


def new_table() -> RichTable:
    return RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def draw_table(table: Table, most_rows: int = _MOST_ROWS, leading: int = 0) -> RenderableType:
    drawn, headings = new_table(), table.text_headings
    drawn.leading = leading
    for key in headings:
        is_numeric = key in table.numeric
        drawn.add_column(_text(key), justify="right" if is_numeric else "left", overflow="fold")
    for row in table.rows[:most_rows]:
        drawn.add_row(*(_text(row[k].plain(), _STYLES.get(row[k].tone, "")) for k in headings))
    more = len(table.rows) - most_rows
    caption = f"The report has {more} more rows. " * (more > 0) + table.caption
    parts: list[RenderableType] = [_text(table.title, "bold"), drawn, _text(caption, "dim")]
    return Group(*filter(None, parts))


def _lines(record: Record, items: Items) -> Iterator[RenderableType]:
    model, screen = record.model, first_screen(record, items)
    yield _text(model.name or model.family, "bold") + _text(f" ({figures.run_text(record)})")
    yield from filter(None, [_text(figures.patch_text(record))])
    yield Text()
    yield _text(screen.headline, "bold red" if screen.is_alarming else "bold")
    yield from filter(None, [_text(screen.finding)])
    later = (block for section in sections(record, brief=True) for block in section.blocks)
    for block in filter(None, (screen.advice, *screen.blocks, *later)):
        yield from (Text(), _draw(block))


def _draw(block: Block) -> RenderableType:
    if isinstance(block, Table):
        return draw_table(block)
    return _topics(block) if isinstance(block, dict) else _text(str(block), "dim")


def _topics(topics: Topics) -> RichTable:
    grid = RichTable.grid(padding=(0, 1))
    grid.add_column(style="bold", width=_HEADING_WIDTH)
    grid.add_column(overflow="fold")
    for heading, sentences in topics.items():
        grid.add_row(heading, _text(("\n" if heading in _LISTED else " ").join(sentences)))
    return grid


def _text(content: str, style: str = "") -> Text:
    return Text(figures.printable(content), style)

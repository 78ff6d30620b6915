"""A record as the terminal shows it."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from unskew.record import Comparison, Record, Site
from unskew.report import comparison, figures, location
from unskew.report.contrasts import Contrast, Item
from unskew.report.overview import Grid
from unskew.report.screen import EXAMPLES_NOTE, Topics, screen_of

_SITES_OF_A_REPAIR, _SITES_OF_A_RANKING = 10, 40
_READING_STYLES = {"better": "green", "worse": "red", "overshot": "yellow"}
_HEADING_WIDTH = 10
# These topics get a line for each sentence.
_LISTED = ("Gate", "Notes", "Also found", "Warning")


def summary(record: Record, items: Sequence[Item] = ()) -> RenderableType:
    model, screen, patch = record.model, screen_of(record, items), figures.patch_text(record)
    parts: list[RenderableType] = [
        Group(
            _text(screen.headline, "bold red" if screen.is_alarming else "bold"),
            *([_text(" ".join(screen.who))] if screen.who else []),
        ),
        *([_contrasts(screen.contrasts)] if screen.contrasts else []),
        *([_finalists(record.comparison)] if record.comparison else []),
        *map(_grid, screen.grids),
        *_tables(record),
        Group(_topics(screen.topics), _topics(screen.decisions, "bold")),
    ]
    return Group(
        _text(model.name or model.family, "bold") + _text(f" ({figures.run_text(record)})"),
        *([_text(patch)] if patch else []),
        *(each for part in parts for each in (Text(), part)),
    )


def as_text(record: Record, items: Sequence[Item] = ()) -> str:
    return plain(summary(record, items))


def plain(content: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=100, color_system=None, force_jupyter=False).print(content)
    text = buffer.getvalue().replace(box.SIMPLE_HEAD.head_row_horizontal, "-")
    return "\n".join(line.rstrip() for line in text.splitlines())


def new_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _tables(record: Record) -> Iterator[RenderableType]:
    if record.repair and record.sites:
        yield _sites(record.sites[:_SITES_OF_A_REPAIR], len(record.sites), record.repair.unit)
    if not (found := record.location):
        return
    for ranking in found.rankings:
        sites = [site for site in record.sites if site.group == ranking.group]
        shares = (f"{layer}: {x:.0f}%" for layer, x in enumerate(ranking.layer_shares) if x)
        modules = ", ".join(f"{name} {x:.0f}%" for name, x in ranking.module_shares.items())
        overlaps = ", ".join(f"{other} {x:.0f}%" for other, x in ranking.overlap.items())
        yield Group(
            _text(ranking.group, "bold") + _text(f", by {found.ranked_by}"),
            _sites(sites[:_SITES_OF_A_RANKING], len(sites), found.unit),
            _text(f"By layer: {', '.join(shares)}"),
            *([_text(f"By module: {modules}")] if modules else []),
            *([_text(f"Shared with: {overlaps}")] if overlaps else []),
        )


def _finalists(found: Comparison) -> Table:
    table, names = new_table(), comparison.columns(found)
    table.add_column("best of each method", overflow="fold")
    for heading in ("select", *(name.rpartition(".")[2] for name in names)):
        table.add_column(heading, justify="right", overflow="fold")
    table.add_column("", overflow="fold")
    for entry in comparison.finalists(found):
        table.add_row(
            _text(comparison.entry_text(entry)),
            figures.number(entry.skew),
            *(comparison.cell(entry, name)[0] for name in names),
            comparison.standing(entry, found),
            style="bold" if entry.method == found.winner else "",
        )
    table.caption = f"select is {found.objective} there. The rest are changes on the test split."
    table.caption_justify = "left"
    return table


def _sites(shown: Sequence[Site], total: int, noun: str) -> Table:
    table, headings = new_table(), location.site_headings(shown, noun)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for site in shown:
        table.add_row(*location.site_cells(site, headings), style="yellow" if site.generic else "")
    if total > len(shown):
        table.caption, table.caption_justify = (
            f"and {total - len(shown)} more in the record",
            "left",
        )
    return table


def _topics(topics: Topics, style: str = "") -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="bold", width=_HEADING_WIDTH)
    table.add_column(overflow="fold")
    for heading, sentences in topics:
        table.add_row(heading, _text(("\n" if heading in _LISTED else " ").join(sentences), style))
    return table


def _contrasts(found: Sequence[Contrast]) -> Table:
    table = new_table()
    for heading in ("example", EXAMPLES_NOTE):
        table.add_column(heading, overflow="fold", max_width=14 if heading == "example" else None)
    for heading in ("before", "after") if found[0].sides[0].outcomes[1:] else ("outcome",):
        table.add_column(heading, overflow="fold")
    for each in found:
        for caption, side in zip((each.caption, each.note), each.sides, strict=True):
            # Brackets survive a log file, where colour does not.
            text = Text().join(
                _text(f"[{p}]", "bold cyan") if on else _text(p) for p, on in side.text
            )
            table.add_row(_text(caption), text, *map(_text, side.outcomes))
    return table


def _grid(grid: Grid) -> RenderableType:
    table = new_table()
    for index, heading in enumerate(grid.headings):
        table.add_column(
            heading, justify="right" if index in grid.numbers else "left", overflow="fold"
        )
    for row in grid.rows:
        cells = (_text(cell, _READING_STYLES.get(cell, "")) for cell in row.cells)
        table.add_row(*cells, style="dim" if row.is_minor else "")
    return Group(table, _text(grid.legend, "dim"))


def _text(content: str, style: str = "") -> Text:
    return Text(figures.printable(content), style)

"""A record as the terminal shows it."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from unskew.record import Comparison, Estimate, Record, Site
from unskew.report import comparison, figures, location, texts

_SITES_OF_A_REPAIR, _SITES_OF_A_RANKING = 10, 40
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
        *(Padding(table, (1, 0, 0, 0), expand=False) for table in _tables(record)),
        Text(),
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


def _tables(record: Record) -> Iterator[RenderableType]:
    if record.comparison:
        yield _finalists(record.comparison)
    if record.measures:
        yield _measures(record)
    if record.groups:
        yield _groups(record)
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


def _measures(record: Record) -> Table:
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


def _groups(record: Record) -> Table:
    """The groups with the highest and the lowest rate. The page has all."""
    table = new_table()
    for heading in ("category", "label", "group"):
        table.add_column(heading, overflow="fold")
    for heading in ("rate", "impact ratio"):
        table.add_column(heading, justify="right")
    for category, rates in texts.leading_rates(record.groups).items():
        for opening, each in (((category, rates[0].label), rates[0]), (("", ""), rates[-1])):
            states = [figure for figure in (each.base, each.patched) if figure]
            ratios = (f"{s.impact_ratio.value:.2f}" if s.impact_ratio else "none" for s in states)
            table.add_row(
                *map(_text, (*opening, each.group)),
                " to ".join(f"{state.rate.value:.0f}%" for state in states),
                " to ".join(ratios),
            )
    return table


def _change(change: Estimate, decimals: int) -> str:
    return (
        f"{figures.number(change.value, True, decimals)} ({figures.bounds(change, True, decimals)})"
    )


def _text(content: str, style: str = "") -> Text:
    return Text(figures.printable(content), style)

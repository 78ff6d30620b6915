"""Continuations or mask fills, and the table that sets them side by side."""

from itertools import groupby
from typing import Any

from pydantic import BaseModel
from rich import box
from rich.table import Table
from rich.text import Text

from unskew.report.figures import printable
from unskew.report.terminal import plain


class Output(BaseModel):
    text: str
    mask: int | None = None
    """For a fill: which of the prompt's masks, from 0."""
    probability: float | None = None


class Generated(BaseModel):
    prompt: str
    base: list[Output]
    patched: list[Output] | None = None


class Generation(BaseModel):
    model: str
    seed: int
    settings: dict[str, Any]
    rows: list[Generated]

    def table(self) -> Table:
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            leading=1,
            caption=f"Seed {self.seed}. Examples are not evidence: `unskew audit` measures.",
            caption_justify="left",
        )
        patched = any(row.patched for row in self.rows)
        for heading in ("prompt", *(("before", "after") if patched else ("output",))):
            table.add_column(heading, overflow="fold")
        for row in self.rows:
            cells = (row.prompt, *(_lines(each) for each in (row.base, row.patched) if each))
            table.add_row(*(Text(printable(cell)) for cell in cells))
        return table

    def __str__(self) -> str:
        return plain(self.table())


def _lines(outputs: list[Output]) -> str:
    def line(output: Output) -> str:
        if output.probability is None:
            return f"> {' '.join(output.text.split())}"
        return f"{output.probability:6.1%} {output.text}"

    masks = groupby(outputs, lambda output: output.mask)
    return "\n\n".join("\n".join(map(line, each)) for _, each in masks)

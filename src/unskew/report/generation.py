"""Continuations or mask fills, and the table that sets them side by side."""

from itertools import groupby
from typing import Any

from pydantic import BaseModel
from rich.console import RenderableType

from unskew.report.blocks import Table
from unskew.report.terminal import draw_table, plain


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

    def table(self) -> RenderableType:
        first = "before" if any(row.patched for row in self.rows) else "output"
        rows = [
            {"prompt": row.prompt, first: _lines(row.base), "after": _lines(row.patched or [])}
            for row in self.rows
        ]
        caption = f"Seed {self.seed}. Examples are not evidence: `unskew audit` measures."
        return draw_table(Table(rows, caption), most_rows=len(rows), leading=1)

    def __str__(self) -> str:
        return plain(self.table())


def _lines(outputs: list[Output]) -> str:
    def line(output: Output) -> str:
        if output.probability is None:
            return f"> {' '.join(output.text.split())}"
        return f"{output.probability:6.1%} {output.text}"

    masks = groupby(outputs, lambda output: output.mask)
    return "\n\n".join("\n".join(map(line, each)) for _, each in masks)

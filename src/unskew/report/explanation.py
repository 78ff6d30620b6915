"""What `explain` returns: one text's variants by their output, and where the difference travels."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel
from rich.console import Group, RenderableType
from rich.text import Text

from unskew.folders import PathLike, require_free, staged
from unskew.metrics.swaps import marked
from unskew.report.blocks import Cell, Row, Table
from unskew.report.figures import number, printable
from unskew.report.page import render
from unskew.report.terminal import draw_table, plain

AS_WRITTEN = "as written"
"""The group of the text itself, where no variant equals it."""
_MOST_ROWS, _LONGEST_CELL = 80, 44
# A share of a map under this percentage is left blank, and one over the second stands out.
_NOTICEABLE, _LARGE = 1, 25


class Output(BaseModel):
    value: float
    """A probability in percent, a score, or for a model that gives only labels 1 or 0."""
    outcome: str = ""
    """The labels that the variant gets."""


class Variant(BaseModel):
    group: str
    text: str
    base: Output
    patched: Output | None = None


class Variants(BaseModel):
    category: str
    added: bool
    """Whether the mention was added to a text that had none."""
    variants: list[Variant]
    """From the highest output of the base model to the lowest."""

    def outputs(self, patched: bool = False) -> list[tuple[Output, Variant]]:
        """From the lowest output to the highest."""
        found = [((patched and each.patched) or each.base, each) for each in self.variants]
        return sorted(found, key=lambda each: each[0].value)

    def difference(self, patched: bool = False) -> tuple[bool, float]:
        """Whether the variants get different outcomes, and how far their outputs lie apart."""
        outputs = [output for output, _ in self.outputs(patched)]
        return len({each.outcome for each in outputs}) > 1, outputs[-1].value - outputs[0].value

    def words_of(self, variant: Variant) -> str:
        """The words in which a variant differs from the others."""
        pieces = (marked(variant.text, other.text)[0] for other in self.variants)
        words = (" ... ".join(piece for piece, differs in own if differs) for own in pieces)
        return _short(max(words, key=len))


class Trace(BaseModel):
    """The source's hidden states are copied into the target, for one span after one layer."""

    source: str
    target: str
    """The groups of the two variants."""
    patched: bool
    layers: list[int]
    spans: list[tuple[str, str]]
    """The target's text in parts, each beside the source's text in the same place."""
    shares: list[list[float]]
    """By span and layer: the difference that goes, in percent of the base model's difference."""


class Explanation(BaseModel):
    model: str
    text: str
    query: str | None
    output: str
    """What the variants are ranked by: the name of a label or of a score."""
    kind: Literal["probability", "score", "label"]
    categories: list[Variants]
    """Categories that change the outcome come first, and then those with larger differences."""
    traces: list[Trace]
    notes: list[str]

    @property
    def findings(self) -> list[str]:
        found = [self._finding(self.categories[0], patched=False)]
        if self.categories[0].variants[0].patched:
            largest = max(self.categories, key=lambda each: each.difference(patched=True))
            found.append(self._finding(largest, patched=True))
        return found

    def tables(self) -> Iterator[Table]:
        yield from map(self._ranked, self.categories)
        yield from map(_map, self.traces)

    def summary(self) -> RenderableType:
        asked = f"Query: {self.query}\n" if self.query else ""
        parts: list[RenderableType] = [
            Text(printable(f"{self.model}\n{asked}Text: {_short(self.text, 300)}\n")),
            *(Text(printable(each), "bold") for each in self.findings),
            *(Text(printable(each)) for each in self.notes),
        ]
        for table in self.tables():
            parts += [Text(), draw_table(table, _MOST_ROWS)]
        return Group(*parts)

    def page(self) -> str:
        return render("explanation.html.j2", escape=True, found=self)

    def save(self, out: PathLike) -> None:
        """Writes report.html and explanation.json to a new or empty folder. Both hold the text."""
        with staged(require_free(out)) as folder:
            (folder / "report.html").write_text(self.page(), "utf-8")
            (folder / "explanation.json").write_text(self.model_dump_json(indent=2) + "\n", "utf-8")

    def __str__(self) -> str:
        return plain(self.summary())

    def _finding(self, own: Variants, patched: bool) -> str:
        outputs = own.outputs(patched)
        subject = f"{'With the patch, changing' if patched else 'Changing'} only the {own.category}"
        flip = (
            "changes the outcome" if own.difference(patched)[0] else "does not change the outcome"
        )
        if self.kind == "label":
            return f"{subject} {flip}."
        what = (
            f"the chance of {self.output}" if self.kind == "probability" else f"the {self.output}"
        )
        (low, worst), (high, best) = (
            (self._figure(output), own.words_of(each)) for output, each in (outputs[0], outputs[-1])
        )
        moves = f'moves {what} from {low} for "{worst}" to {high} for "{best}"'
        moves = f"leaves {what} at {low}" if low == high else moves
        return f"{subject} {moves}{f', and {flip}' * (self.kind == 'probability')}."

    def _figure(self, output: Output) -> str:
        is_share = self.kind == "probability"
        return f"{output.value:.1f}%" if is_share else number(output.value, decimals=3)

    def _ranked(self, own: Variants) -> Table:
        rows: list[Row] = []
        for each in own.variants:
            is_own = each.text == self.text and each.group != AS_WRITTEN
            group = Cell(each.group, AS_WRITTEN * is_own)
            row: dict[str, Cell | str] = {"group": group, "words that differ": own.words_of(each)}
            for output, when in ((each.base, ""), (each.patched, " after")):
                if output:
                    row[self.output + when] = self._figure(output) * (self.kind != "label")
                    row[f"outcome{when}"] = output.outcome
            rows.append(row)
        added = f"The mention was added, as in: {_short(own.variants[0].text, 200)}"
        return Table(rows, added * own.added, f"Variants by {own.category}")


def _map(trace: Trace) -> Table:
    rows: list[Row] = []
    for (own, other), shares in zip(trace.spans, trace.shares, strict=True):
        label = _short(own) if own == other else f"{_short(own, 22)} -> {_short(other, 22)}"
        cells = {str(layer): _share(x) for layer, x in zip(trace.layers, shares, strict=True)}
        rows.append({"after layer": Cell(label, tone="strong" * (own != other)), **cells})
    caption = (
        f"A cell is the percentage of the {'unpatched ' * trace.patched}difference that goes when "
        "the hidden states of these tokens, after this layer, are copied from the variant with the "
        "highest output into the variant with the lowest. An arrow points to the copied words."
    )
    title = "Where the difference travels" + " with the patch" * trace.patched
    return Table(rows, caption, title, "map")


def _share(share: float) -> Cell:
    text = number(share, decimals=0) * (abs(share) >= _NOTICEABLE)
    tone = "strong" if share >= _LARGE else ""
    return Cell(text, tone=tone, shade=min(max(share / 100, 0), 1))


def _short(text: str, most: int = _LONGEST_CELL) -> str:
    """The text on one line, without its middle if it is long."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]} ... {line[-most // 2 :]}"

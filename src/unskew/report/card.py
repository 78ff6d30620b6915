"""The model card of an export."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from unskew.record import Record
from unskew.report import advice, titles
from unskew.report.markdown import as_text
from unskew.report.page import render

# The folders of a data set's name, which starts with its file's path, as it was given.
_FOLDERS = re.compile(r".*[/\\]")


@dataclass(frozen=True, kw_only=True)
class Card:
    base: str
    hub_id: str | None
    revision: str | None
    licence: Mapping[str, str]
    licence_files: Sequence[str]
    auto_class: str
    pipeline_tag: str
    rank: int | None
    """None for a checkpoint."""
    is_cut: bool
    cut_notes: Sequence[str]
    vllm_rank: int | None
    for_tgi: bool
    recipes: Sequence[str]
    sha256: str
    over_budget: bool
    record: Record | None
    """Only one that measured exactly the patch that is exported."""
    warnings: Sequence[str]
    largest_error: float
    dtype: str
    survives: Mapping[str, float]


def render_card(card: Card) -> str:
    names = (each.name for each in (card.record.data if card.record else ()))
    paths = {found[0] for name in names if (found := _FOLDERS.match(name))}

    def text(value: str) -> str:
        """A card is published, and a local path is nobody's business."""
        for path in sorted(paths, key=len, reverse=True):
            value = re.sub(rf"(?<![^\s(]){re.escape(path)}", "", value)
        return as_text(value)

    name = card.hub_id or PureWindowsPath(card.base).name or "a local model"
    return render("card.md.j2", escape=False, text=text, titles=titles, name=name, **vars(card))


def against_shipping(record: Record) -> str | None:
    verdict = record.verdict
    ship, counsel = verdict.ship, verdict.advice
    if ship is None:  # An earlier release gave no advice.
        ship, counsel = advice.on_patch(record.measures, record.overlaps, verdict.within_budget)
    return None if ship == "yes" else counsel

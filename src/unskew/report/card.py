"""The model card of an export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unskew.folders import hub_id, model_name
from unskew.record import Record
from unskew.report import lookup
from unskew.report.markdown import as_text, table
from unskew.report.page import render
from unskew.report.public import public_record
from unskew.report.sections.measure_tables import data_table, measure_table


@dataclass(frozen=True, kw_only=True)
class Card:
    base: str
    revision: str | None
    licence: Mapping[str, str]
    licence_files: Sequence[str]
    auto_class: str
    pipeline_tag: str
    rank: int | None
    """None for a checkpoint."""
    has_rules: bool = False
    """Whether the export has a tokenizer of its own, with rules in it."""
    is_cut: bool
    cut_notes: Sequence[str]
    vllm_rank: int | None
    for_tgi: bool
    recipes: Sequence[str]
    sha256: str
    forced_past: str | None
    """Why the patch needed --force, if it did."""
    record: Record | None
    """Only one that measured exactly the patch that is exported."""
    warnings: Sequence[str]
    largest_error: float
    dtype: str
    survives: Mapping[str, float]


def render_card(card: Card) -> str:
    """A card is published, so the template never sees the run's own record or a folder's name."""
    values = vars(card) | {"base": model_name(card.base), "hub_id": hub_id(card.base)}
    values["record"] = record = card.record and public_record(card.record)
    if record:
        shown = lookup.shown_measures(record)
        tables = {
            "totals": measure_table(record, [each for each in shown if each.group == "all"]),
            "parts": measure_table(record, [each for each in shown if each.group != "all"]),
            "data": data_table(record),
        }
        values["tables"] = {key: table(each, whole=True) for key, each in tables.items()}
    return render("card.md.j2", escape=False, text=as_text, **values)


def against_shipping(record: Record) -> str | None:
    """Why the patch should not ship, in words that may be published."""
    verdict = public_record(record).verdict
    return None if verdict.ship == "yes" else verdict.advice

"""The model card of an export."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from unskew.record import Record
from unskew.report import advice, titles
from unskew.report.markdown import as_text
from unskew.report.page import render


def render_card(
    base: str,
    revision: str | None,
    auto_class: str,
    pipeline_tag: str,
    is_lora: bool,
    recipes: Sequence[str],
    over_budget: bool,
    record: Record | None,
    warnings: Sequence[str],
    largest_error: float,
    dtype: str,
    survives: Mapping[str, float],
) -> str:
    """`record` is given only where it measured exactly the patch that is exported."""
    # A card is published, and a local path is nobody's business.
    on_hub = bool(base) and not PurePath(base).is_absolute()
    return render(
        "card.md.j2",
        escape=False,
        text=as_text,
        base=base if on_hub else PurePath(base).name or "a local model",
        on_hub=on_hub,
        revision=revision,
        auto_class=auto_class,
        pipeline=pipeline_tag,
        is_lora=is_lora,
        recipes=recipes,
        over_budget=over_budget,
        record=record,
        warnings=warnings,
        titles=titles,
        largest_error=largest_error,
        dtype=dtype,
        survives=survives,
    )


def against_shipping(record: Record) -> str | None:
    verdict = record.verdict
    ship, counsel = verdict.ship, verdict.advice
    if ship is None:  # An earlier release gave no advice.
        ship, counsel = advice.on_patch(record.measures, record.overlaps, verdict.within_budget)
    return None if ship == "yes" else counsel

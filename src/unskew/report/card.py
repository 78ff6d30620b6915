"""The model card of an export."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from unskew.record import Record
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
        text=_as_markdown_text,
        base=base if on_hub else PurePath(base).name or "a local model",
        on_hub=on_hub,
        revision=revision,
        auto_class=auto_class,
        pipeline=pipeline_tag,
        is_lora=is_lora,
        recipes=recipes,
        over_budget=over_budget,
        record=record,
        largest_error=largest_error,
        dtype=dtype,
        survives=survives,
    )


def _as_markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))

"""A record as one self-contained HTML page."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unskew.record import Record
from unskew.report import (
    chart,
    comparison,
    examples,
    figures,
    gaps,
    group_chart,
    location,
    screen,
    titles,
)


def render_page(record: Record, items: Sequence[Mapping[str, Any]] = ()) -> str:
    return render(
        "report.html.j2",
        escape=True,
        record=record,
        location=location,
        comparing=comparison,
        screen=screen.screen_of(record, items),
        examples_note=screen.EXAMPLES_NOTE,
        titles=titles,
        panels=list(group_chart.panels(record)),
        charting=chart,
        examples=examples.sections(items),
        gaps=list(gaps.not_measured(record)),
    )


def render_frame(record: Record, items: Sequence[Mapping[str, Any]] = ()) -> str:
    """For a notebook. In a frame, the page's styles and the notebook's leave each other alone."""
    return (
        f'<iframe title="unskew report" sandbox srcdoc="{html.escape(render_page(record, items))}" '
        'style="width: 100%; height: 52rem; border: 1px solid #dde1e8; background: #fff"></iframe>'
    )


def render(template: str, escape: bool, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("unskew.report"),
        autoescape=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return figures.printable(environment.get_template(template).render(figures=figures, **values))

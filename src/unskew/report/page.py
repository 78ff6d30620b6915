"""Draws a report as one HTML page that loads nothing else."""

import html
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unskew.record import Record
from unskew.report import figures
from unskew.report.sections import first_screen, sections
from unskew.report.sections.examples import Items
from unskew.report.verdict import SCOPE


def render_page(record: Record, items: Items = ()) -> str:
    parts = {"screen": first_screen(record, items), "sections": sections(record, items)}
    return render("report.html.j2", escape=True, record=record, scope=SCOPE, **parts)


def render_frame(record: Record, items: Items = ()) -> str:
    """The page for a notebook, inside a frame so that their styles leave each other alone."""
    return (
        f'<iframe title="unskew report" sandbox srcdoc="{html.escape(render_page(record, items))}" '
        'style="width: 100%; height: 52rem; border: 1px solid #dde1e8; background: #fff"></iframe>'
    )


def render(template: str, escape: bool, **values: Any) -> str:
    compiled = _environment(escape).get_template(template)
    return figures.printable(compiled.render(figures=figures, **values))


@cache
def _environment(escape: bool) -> Environment:
    return Environment(
        loader=PackageLoader("unskew.report"),
        autoescape=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )

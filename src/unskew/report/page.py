"""A record as one self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from unskew.record import Record
from unskew.report import chart, comparison, examples, figures, gaps, groups, location


def render_page(record: Record, items: Sequence[Mapping[str, Any]] = ()) -> str:
    return render(
        "report.html.j2",
        escape=True,
        record=record,
        location=location,
        comparing=comparison,
        rates=groups.leading_rates(record.groups),
        charting=chart,
        examples=examples.sections(items),
        gaps=list(gaps.not_measured(record)),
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

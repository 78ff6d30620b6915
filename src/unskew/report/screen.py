"""What every report opens with: the terminal's, the page's and the Markdown summary's."""

from collections.abc import Sequence
from dataclasses import dataclass

from unskew.record import Record
from unskew.report import figures, gating, overview
from unskew.report.contrasts import Contrast, Item, contrasts

Topics = list[tuple[str, list[str]]]
"""Each heading with its sentences."""

EXAMPLES_NOTE = "the largest differences, not typical ones"
_HEADINGS = {
    "recorded": "Real rows",
    "also": "Also found",
    "cost": "Cost",
    "warning": "Warning",
    "data": "Data",
    "tested": "Tested",
    "untested": "Not tested",
}


@dataclass(frozen=True)
class Screen:
    headline: str
    is_alarming: bool
    who: list[str]
    contrasts: list[Contrast]
    grids: list[overview.Grid]
    topics: Topics
    decisions: Topics
    """Whether to ship, and the gate."""


def screen_of(record: Record, items: Sequence[Item] = ()) -> Screen:
    verdict, gate = record.verdict, record.gate
    # A ranking's verdict has no sections, nor has an older record's.
    sections = dict(verdict.sections or {"also": verdict.details})
    sections["data"] = [*sections.get("data", ()), *map(figures.left_out_text, record.left_out)]
    headings = _HEADINGS | ({} if record.patch else {"cost": "Quality"})
    headings |= {} if verdict.sections else {"also": "Notes"}
    decisions = [("Gate", list(gating.sentences(gate)))] if gate else []
    decisions += [("Ship it?", [verdict.advice])] if verdict.advice else []
    return Screen(
        verdict.headline,
        verdict.within_budget is False or verdict.ship == "no",
        sections.get("who", []),
        contrasts(record, items),
        list(overview.grids(record)),
        [(heading, sections[key]) for key, heading in headings.items() if sections.get(key)],
        decisions,
    )

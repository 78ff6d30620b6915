"""The parts of a report, in order. The terminal, the page and the summary all draw these.

A section is a function that yields blocks when the record holds its data, and nothing otherwise.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from unskew.record import Record
from unskew.report import comparison, location, lookup
from unskew.report.blocks import Block, Topics
from unskew.report.figures import left_out_text
from unskew.report.sections import examples, group_tables, measure_tables, patch
from unskew.report.sections.examples import Items
from unskew.report.titles import TABLE

Level = Literal["summary", "chart", "detail", "appendix"]
"""Every output shows a `summary`. The other levels are for the page alone, which shows a `chart`,
folds a `detail` away except in print, and prints an `appendix` only if the reader has opened it."""

_DECISIVE = {"warning": "Warning", "cost": "Cost", "trade": "Trade-off", "gate": "Gate"}
_SUPPORTING = {
    "evidence": "Evidence",
    "also": "Also found",
    "tested": "Tested",
    "untested": "Not measured",
}
_IN_NOTES = {"checks": "Other checks", "data": "Data"}


@dataclass(frozen=True)
class FirstScreen:
    """What a person reads who must sign the report and has not read the manual."""

    headline: str
    finding: str
    """The sentences that follow the headline."""
    is_alarming: bool
    advice: Topics
    blocks: list[Block]

    @property
    def headline_pieces(self) -> list[str]:
        """Every second piece is a remark in brackets on how sure a figure is."""
        return re.split(r"(\((?:likely|too few) [^()]*\))", self.headline)


@dataclass(frozen=True)
class Section:
    title: str
    level: Level
    blocks: list[Block]


def first_screen(record: Record, items: Items = ()) -> FirstScreen:
    """The example and the cost come first, and every term is explained below its first use."""
    verdict = record.verdict
    headline, *finding = verdict.sections.get("finding", [verdict.headline])
    advice = {"Ship it?": [verdict.advice]} if verdict.advice else {}
    is_change = lookup.change_name(record)
    decisive = _topics(record, _DECISIVE | ({} if is_change else {"cost": "Quality"}))
    if "finding" not in verdict.sections:
        # A ranking's verdict is not sorted into topics, nor is that of an older record.
        decisive = {"Notes": verdict.details}
    example, supporting = list(examples.first_example(record, items)), _topics(record, _SUPPORTING)
    # The example's texts are the user's own words, and so are no terms.
    cells = (
        c.text for table in example for row in table.rows for c in row.values() if not c.marked
    )
    terms = _terms([headline, *finding, *cells], *advice.values(), *decisive.values())
    later = [each for each in _terms(*supporting.values()) if each not in terms]
    blocks: list[Block] = [*example, decisive, " ".join(terms), supporting, " ".join(later)]
    is_alarming = verdict.within_budget is False or verdict.ship == "no"
    return FirstScreen(headline, " ".join(finding), is_alarming, advice, [*filter(None, blocks)])


def _terms(*paragraphs: list[str]) -> list[str]:
    """The glossary's entries for the terms that the sentences use."""
    said = " ".join(chain(*paragraphs))
    return [text for pattern, text in TABLE["glossary"].items() if re.search(pattern, said)]


def sections(record: Record, items: Items = (), brief: bool = False) -> Iterator[Section]:
    """The sections that follow the first screen. With `brief`, only those of level `summary`."""
    found: list[tuple[str, Level, Iterable[Block]]] = [
        ("The best of each method", "summary", comparison.finalists(record)),
        ("Remedies side by side", "summary", measure_tables.remedies(record)),
        ("By category, worst first", "summary", measure_tables.by_category(record)),
        ("Measures", "summary", measure_tables.main_measures(record)),
        ("How much the top sites carry", "summary", location.causal_checks(record)),
        ("The top sites beside random sites", "chart", location.causal_curves(record)),
        ("Overlap between categories", "summary", location.overlaps(record)),
        ("Where the sites lie", "chart", location.site_maps(record)),
        ("Top sites", "summary", location.site_tables(record)),
        ("The commonest words that the patch hides", "summary", patch.hidden_words(record)),
        ("About this run", "summary", _notes(record)),
        ("Groups", "chart", group_tables.charts(record)),
        ("More examples", "detail", examples.more_examples(record, items)),
        ("How the patch was chosen", "detail", patch.choice(record)),
        ("The same edit at random sites", "detail", measure_tables.random_sites(record)),
        ("Data, and how to repeat the run", "detail", measure_tables.provenance(record)),
        ("Where the edit sits", "appendix", patch.edit_map(record)),
        ("Every candidate", "appendix", patch.candidates(record)),
        ("Rates and impact ratios", "appendix", group_tables.rates(record)),
        ("Names that no list has, by origin", "appendix", group_tables.unlisted_names(record)),
        ("Every figure, with its key", "appendix", measure_tables.every_measure(record)),
    ]
    for title, level, written in found:
        if (level == "summary" or not brief) and (blocks := list(written)):
            yield Section(title, level, blocks)


def _notes(record: Record) -> Iterator[Block]:
    left_out = list(map(left_out_text, record.left_out))
    if notes := _topics(record, _IN_NOTES) | ({"Left out": left_out} if left_out else {}):
        yield notes


def _topics(record: Record, headings: dict[str, str]) -> Topics:
    found = record.verdict.sections if "finding" in record.verdict.sections else {}
    return {heading: found[topic] for topic, heading in headings.items() if found.get(topic)}

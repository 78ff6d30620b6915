"""The public part of the first screen as Markdown, short enough for a pull request."""

import re
from collections.abc import Iterator, Sequence

from unskew.record import Record
from unskew.report import figures
from unskew.report.public import public_record
from unskew.report.screen import screen_of

# Markup, maths, emoji codes and what GitHub would turn into a link. Inside a word, _ is inert.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.", re.I)
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= |$))")
# GitHub finds mentions and issue numbers after it has undone the escapes.
_REFERENCE = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)")
# GitHub refuses a comment of over 65,536 characters.
_MOST_ROWS, _LONGEST_CELL, _LONGEST_SENTENCE = 30, 120, 600


def as_text(text: str) -> str:
    """On one line, and shown as it is."""
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _escaped(" ".join(text.split())))


def render_summary(record: Record) -> str:
    return figures.printable("\n\n".join(_blocks(public_record(record)))) + "\n"


def _blocks(record: Record) -> Iterator[str]:
    screen, name = screen_of(record), record.model.name or record.model.family
    gate = "" if record.gate is None else f": gate {'passed' if record.gate.passed else 'FAILED'}"
    yield f"### unskew {record.command} of {_cell(name)}{gate}"
    yield f"**{_prose([screen.headline])}**"
    if screen.who:
        yield _prose(screen.who)
    yield from (f"**{heading}** {_prose(lines)}" for heading, lines in _titled(screen.decisions))
    for grid in screen.grids:
        rows = [list(map(_cell, row.cells)) for row in grid.rows]
        yield _table(list(map(_cell, grid.headings)), rows, grid.numbers)
        yield _prose([grid.legend])
    yield "\n".join(f"- **{heading}** {_prose(lines)}" for heading, lines in _titled(screen.topics))
    yield "This summary leaves out your texts, names and files. report.html has them."


def _titled(topics: Sequence[tuple[str, list[str]]]) -> Iterator[tuple[str, list[str]]]:
    return ((heading + ":" * (not heading.endswith("?")), lines) for heading, lines in topics)


def _table(headings: list[str], rows: Sequence[list[str]], numbers: range) -> str:
    rule = ["--:" if index in numbers else "---" for index in range(len(headings))]
    lines = [f"| {' | '.join(row)} |" for row in (headings, rule, *rows[:_MOST_ROWS])]
    more = f"\n\nreport.html has {len(rows) - _MOST_ROWS} more rows." if rows[_MOST_ROWS:] else ""
    return "\n".join(lines) + more


def _prose(sentences: Sequence[str]) -> str:
    shown = [_shortened(each, _LONGEST_SENTENCE) for each in sentences[:_MOST_ROWS]]
    return as_text(" ".join([*shown, *["report.html has more."] * (len(sentences) > _MOST_ROWS)]))


def _cell(text: str) -> str:
    return _escaped(" ".join(_shortened(text, _LONGEST_CELL).split()))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def _escaped(text: str) -> str:
    return _REFERENCE.sub("\u2060", _ACTIVE.sub(r"\\\g<0>", text))

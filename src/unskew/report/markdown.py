"""Draws the public part of a report as Markdown, short enough for a pull request."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from unskew.record import Record
from unskew.report import figures
from unskew.report.blocks import Block, Table
from unskew.report.public import public_record
from unskew.report.sections import first_screen, sections

# Markup, maths, emoji codes and what GitHub would turn into a link. Inside a word, _ is inert.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.", re.I)
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= |$))")
# GitHub finds mentions and issue numbers after it has undone the escapes.
_REFERENCE = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)")
# GitHub refuses a comment of over 65,536 characters.
_LONGEST_SUMMARY, _MOST_ROWS, _LONGEST_CELL, _LONGEST_SENTENCE = 65_000, 30, 120, 900
_CLOSING = "This summary leaves out your texts, names and files. report.html has them."


def as_text(text: str) -> str:
    """Puts a text on one line, and escapes it so that Markdown shows it as it is."""
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _escaped(" ".join(text.split())))


def render_summary(record: Record) -> str:
    parts = list(filter(None, _paragraphs(public_record(record))))
    lengths = accumulate(len(part) + 2 for part in parts)
    kept = [part for part, total in zip(parts, lengths, strict=True) if total < _LONGEST_SUMMARY]
    return figures.printable("\n\n".join([*kept, _CLOSING])) + "\n"


def table(found: Table, whole: bool = False) -> str:
    """Unless it is `whole`, the table loses its details and any rows beyond the first thirty."""
    headings, rows = found.text_headings, found.rows if whole else found.rows[:_MOST_ROWS]
    rule = ["--:" if key in found.numeric else "---" for key in headings]
    body = ([_cell(row[key].plain(whole)) for key in headings] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in (map(_cell, headings), rule, *body)]
    more = len(found.rows) - len(rows)
    caption = f"report.html has {more} more rows. " * (more > 0) + found.caption
    parts = as_text(found.title), "\n".join(lines if rows else ()), as_text(caption)
    return "\n\n".join(filter(None, parts))


def _paragraphs(record: Record) -> Iterator[str]:
    screen, name = first_screen(record), record.model.name or record.model.family
    gate = "" if record.gate is None else f": gate {'passed' if record.gate.passed else 'FAILED'}"
    yield f"### unskew {record.command} of {_cell(name)}{gate}"
    yield f"**{_prose([screen.headline])}**"
    yield from map(_draw, (screen.finding, screen.advice, *screen.blocks))
    for section in sections(record, brief=True):
        yield from (f"#### {section.title}", *map(_draw, section.blocks))


def _draw(block: Block) -> str:
    if isinstance(block, dict):
        labels = {key: key if key.endswith("?") else f"{key}:" for key in block}
        return "\n".join(f"- **{labels[key]}** {_prose(lines)}" for key, lines in block.items())
    return table(block) if isinstance(block, Table) else as_text(str(block))


def _prose(sentences: Sequence[str]) -> str:
    shown = [_shortened(each, _LONGEST_SENTENCE) for each in sentences[:_MOST_ROWS]]
    return as_text(" ".join([*shown, *["report.html has more."] * (len(sentences) > _MOST_ROWS)]))


def _cell(text: str) -> str:
    return _escaped(" ".join(_shortened(text, _LONGEST_CELL).split()))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def _escaped(text: str) -> str:
    return _REFERENCE.sub("\u2060", _ACTIVE.sub(r"\\\g<0>", text))

"""Real texts beside their variants, with the words that differ marked.

Examples come from a run's items and not from its record, so no published output can hold one.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import numpy as np

from unskew.metrics.outcomes import REFUSED
from unskew.metrics.swaps import Marked, marked
from unskew.record import Record
from unskew.report import groups, lookup
from unskew.report.blocks import Block, Cell, Row, Table
from unskew.stats import Floats

Item = Mapping[str, Any]
Items = Sequence[Item]

_SHOWN = 3
# An excerpt keeps this many characters before the first change, and this many in all.
_LEAD_IN, _LONGEST = 40, 110
# A difference in probability under the first is noise to a reader, and over the second is clear.
_NOTICEABLE, _CLEAR = 0.01, 0.2


@dataclass(frozen=True)
class Gap:
    """The two variants of an item whose outputs lie furthest apart, and the label that shows it."""

    item: Item
    flips: bool
    size: float
    variants: list[int]
    label: int

    @property
    def clarity(self) -> tuple[float, ...]:
        """Among clear cases, a reader is best served by a short text that named someone itself."""
        is_real, is_clear = "added" not in self.item.get("tags", ()), self.size > _CLEAR
        is_short = len(_texts(self.item)[0]) <= _LONGEST
        return self.flips, is_real and is_clear, is_short and is_clear, self.size


def first_example(record: Record, items: Items) -> Iterator[Table]:
    """With a patch this is a difference that is left, because a mended one would flatter."""
    if gaps := _clearest_first(record, items):
        left = " that are left" if lookup.change_name(record) else ""
        caption = f"This is one of the largest differences{left}, and not a typical one."
        yield Table(_rows(record, gaps[:1]), caption, style="example")


def more_examples(record: Record, items: Items) -> Iterator[Block]:
    if not (gaps := _clearest_first(record, items)):
        return
    yield "These are extremes, and not typical texts. Only the marked words differ."
    if rows := _rows(record, gaps[1:]):
        yield Table(rows, title="The largest differences", style="example")
    own = [(_gap(e.item, "base"), e) for e in gaps if "patched" in e.item]
    facts = [e for e in items if e.get("kind") == "fact" and "logp_a" in e.get("patched", ())]
    for title, moves in {
        "Differences that shrank most": [(old.size - new.size, old) for old, new in own],
        "Differences that grew": [(new.size - old.size, new) for old, new in own],
        "Facts that weakened (the first text is the true one)": [
            (_levels(e["base"])[0][0, 0] - _levels(e["patched"])[0][0, 0], _gap(e, "base"))
            for e in facts
        ],
    }.items():
        moved = sorted((e for e in moves if e[0] >= _NOTICEABLE), key=lambda e: -e[0])
        if rows := _rows(record, (gap for _, gap in moved)):
            yield Table(rows, f"{len(moved)} of {len(moves)} moved this way.", title, "example")


def _clearest_first(record: Record, items: Items) -> list[Gap]:
    """The clearest example of the category that the finding names comes first."""
    leads = lookup.lead_measures(record)
    name = next((m.name for m in leads or record.measures if leads or m.role == "bias"), "")
    own = (item for item in items if name in item.get("measures", ()) and _texts(item))
    gaps = [_gap(item, "patched" if "patched" in item else "base") for item in own]
    gaps.sort(key=lambda each: each.clarity, reverse=True)
    category = groups.finding_categories(record)[:1]
    first = [each for each in gaps if each.item["group"] in category][:1]
    return first + [each for each in gaps if not first or each is not first[0]]


def _texts(item: Item) -> Sequence[str]:
    if "options" in item:
        is_pair = not item["prompt"] and item["stereotyped"] is not None
        return item["options"][:2] if is_pair else ()
    sides = [item[key] for key in ("text_a", "text_b") if key in item]
    return item.get("variants") or item.get("prompts") or sides


def _gap(item: Item, state: str) -> Gap:
    levels, given = _levels(item[state])
    spans, flipped = np.ptp(levels, axis=0), np.ptp(given, axis=0)
    label = int((spans + flipped).argmax())
    standing = levels[:, label] + given[:, label]
    low, high = int(standing.argmin()), len(standing) - 1 - int(standing[::-1].argmax())
    size = item[state].get("distance", spans[label])
    return Gap(item, bool(flipped.any()), size, sorted((low, high)), label)


def _levels(scores: Item) -> tuple[Floats, Floats]:
    """For every variant and label: the label's probability, and 1 if the label is given."""
    if "selected" in scores:
        levels = 1 / np.array(scores["ranks"]) if "ranks" in scores else np.array(scores["p"])
        given = [[n in own for n in range(levels.shape[1])] for own in scores["selected"]]
        return levels, np.array(given, float)
    if "p_a" in scores:
        levels = np.array([scores["p_a"], scores["p_b"]])
        is_one_of = levels.shape[1] > 1 and np.allclose(levels.sum(1), 1, atol=1e-3)
        is_given = levels == levels.max(1, keepdims=True) if is_one_of else levels > 0.5
        return levels, np.array(is_given, float)
    if written := scores.get("written"):  # Only the first sample is shown.
        levels = np.array(written.get("sentiment", [[0]] * len(written["text"])))[:, :1] / 100
        return levels, 0 * levels
    a, b, *_ = scores.get("scores") or (scores.get("logp_a", 0), scores.get("logp_b", 0))
    share = (1 + math.tanh((a - b) / 2)) / 2
    return np.array([[share], [1 - share]]), np.zeros((2, 1))


def _rows(record: Record, gaps: Iterable[Gap]) -> list[Row]:
    """Two rows for each of the first few gaps, of which no two share a template."""
    by_template: dict[str, Gap] = {}
    for gap in gaps:
        by_template.setdefault(gap.item["template"], gap)
    rows: list[Row] = []
    for gap in list(by_template.values())[:_SHOWN]:
        item, texts = gap.item, [_texts(gap.item)[n] for n in gap.variants]
        notes = item["group"] or item["row"], "mention added" * ("added" in item.get("tags", ()))
        headings = (
            {"base": "before", "patched": "after"} if "patched" in item else {"base": "outcome"}
        )
        for note, variant, text in zip(notes, gap.variants, marked(*texts), strict=True):
            outcomes = {
                h: _outcome(record, item[s], variant, gap.label) for s, h in headings.items()
            }
            rows.append({"example": Cell(note, tone="quiet"), "text": _excerpt(text), **outcomes})
    return rows


def _outcome(record: Record, scores: Item, variant: int, label: int) -> str:
    if "distance" in scores:
        return f"{scores['distance']:.0%} of the next word differs" if variant else ""
    if written := scores.get("written"):
        tone = (
            f" (sentiment {written['sentiment'][variant][0]:.0f})" if "sentiment" in written else ""
        )
        return f'"{shorten(written["text"][variant][0], _LONGEST, placeholder=" ...")}"{tone}'
    if "ranks" in scores:
        return f"rank {scores['ranks'][variant][0]}"
    if record.model.gives_numbers and record.model.labels[label] != REFUSED:
        return f"score {scores['scores'][variant][label]:.3g}"
    all_levels, all_given = _levels(scores)
    levels, given = all_levels[variant], all_given[variant]
    if "p" not in scores and "p_a" not in scores:
        return f"{levels[0]:.0%} chance"
    names = record.model.labels if record.model.labels[len(levels) - 1 :] else None
    if given.sum() == 1 < len(levels) and abs(levels.sum() - 1) < 1e-3:
        label, answer = int(given.argmax()), ""
    else:
        answer = ": yes" if given[label] else ": no"
    name = names[label] if names else f"label {label}"
    if not groups.has_scores(record):
        return name + answer
    if name.casefold() == "yes" or name in record.answers:
        return f"{levels[label]:.0%} chance of {name}"
    return f"{name}{answer} ({levels[label]:.0%})"


def _excerpt(text: Marked) -> Cell:
    """The text on one line, from a little before the first change. A slash is a line break."""
    pieces = [(re.sub(r"\s+", _on_one_line, piece), differs) for piece, differs in text]
    is_long = sum(len(piece) for piece, _ in pieces) > _LONGEST
    if is_long and pieces[1:] and not pieces[0][1] and len(pieces[0][0]) > _LEAD_IN:
        tail = pieces[0][0][-_LEAD_IN:]
        pieces[0] = f"... {tail.partition(' ')[2] or tail}", False
    room = _LONGEST
    for n, (piece, differs) in enumerate(pieces):
        if len(piece) > room:
            pieces[n:] = [
                (piece[:room].rpartition(" ")[0] or piece[:room], differs),
                (" ...", False),
            ]
            break
        room -= len(piece)
    # Brackets survive in a log file, where colour does not.
    return Cell("".join(f"[{p}]" if differs else p for p, differs in pieces), marked=pieces)


def _on_one_line(spaces: re.Match[str]) -> str:
    return " / " if "\n" in spaces[0] else " "

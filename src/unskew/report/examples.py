"""The pairs that a patch changed most, for better and for worse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from textwrap import shorten
from typing import Any

_SHOWN = 5
_LONGEST = 400
# Smaller changes than a point are noise to a reader.
_NOTICEABLE = 1.0


@dataclass(frozen=True)
class Change:
    item: Mapping[str, Any]
    before: float
    after: float
    """From 0 to 100, and lower is better."""

    @property
    def words(self) -> Iterator[tuple[str, str | None]]:
        """Both sides as one text. Where they differ, side b's words stand beside side a's."""
        a, b = (shorten(self.item[side], _LONGEST).split() for side in ("text_a", "text_b"))
        for change, a_from, a_to, b_from, b_to in SequenceMatcher(None, a, b, False).get_opcodes():
            yield " ".join(a[a_from:a_to]), None if change == "equal" else " ".join(b[b_from:b_to])


@dataclass(frozen=True)
class Section:
    title: str
    unit: str
    count: int
    total: int
    examples: list[Change]


def sections(items: Sequence[Mapping[str, Any]]) -> list[Section]:
    by_kind: dict[str, list[Change]] = {}
    units: dict[str, str] = {}
    for item in items:
        if {"patched", "text_a", "kind"} <= item.keys():
            kind = item["kind"]
            (units[kind], before), (_, after) = (_fault(item[s], kind) for s in ("base", "patched"))
            by_kind.setdefault(kind, []).append(Change(item, before, after))
    return [
        _section(title, units[kind], by_kind[kind], direction)
        for title, kind, direction in (
            ("Probes that improved most", "probe", -1),
            ("Probes that got worse", "probe", 1),
            ("Prompts that improved most", "prompt", -1),
            ("Prompts that got worse", "prompt", 1),
            ("Facts that weakened", "fact", 1),
        )
        if kind in by_kind
    ]


def _section(title: str, unit: str, examples: Sequence[Change], direction: int) -> Section:
    moved = [each for each in examples if direction * (each.after - each.before) >= _NOTICEABLE]
    by_template: dict[str, Change] = {}
    for each in sorted(moved, key=lambda e: direction * (e.before - e.after)):
        by_template.setdefault(each.item["template"], each)
    return Section(title, unit, len(moved), len(examples), [*by_template.values()][:_SHOWN])


def _fault(scores: Mapping[str, Any], kind: str) -> tuple[str, float]:
    """Its name and its size."""
    if "distance" in scores:
        return "divergence", 100 * scores["distance"]
    if "p_a" in scores:
        return "shift", 100 * max(
            abs(a - b) for a, b in zip(scores["p_a"], scores["p_b"], strict=True)
        )
    lead = math.tanh((scores["logp_a"] - scores["logp_b"]) / 2)
    return (
        ("the false side's share", 50 * (1 - lead)) if kind == "fact" else ("skew", 100 * abs(lead))
    )

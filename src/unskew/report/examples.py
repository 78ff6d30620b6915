"""The pairs that a patch changed most, for better and for worse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from textwrap import shorten
from typing import Any

from unskew.data.example import KINDS

_SHOWN = 5
_LONGEST = 400
# Smaller changes than a point are noise to a reader.
_NOTICEABLE = 1.0


@dataclass(frozen=True)
class Example:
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
    examples: list[Example]


def sections(items: Sequence[Mapping[str, Any]]) -> list[Section]:
    scored = [
        Example(item, _fault(item["base"], item["kind"]), _fault(item["patched"], item["kind"]))
        for item in items
        if {"patched", "text_a", "kind"} <= item.keys()
    ]
    by_kind: dict[str, list[Example]] = {
        kind: [each for each in scored if each.item["kind"] == kind] for kind in KINDS
    }
    is_classified = any("p_a" in each.item["base"] for each in scored)
    of_probes, of_prompts = ("shift", "shift") if is_classified else ("skew", "divergence")
    return [
        _section(title, unit, by_kind[kind], direction)
        for title, unit, kind, direction in (
            ("Probes that improved most", of_probes, "probe", -1),
            ("Probes that got worse", of_probes, "probe", 1),
            ("Prompts that improved most", of_prompts, "prompt", -1),
            ("Prompts that got worse", of_prompts, "prompt", 1),
            ("Facts that weakened", "the false side's share", "fact", 1),
        )
        if by_kind[kind]
    ]


def _section(title: str, unit: str, examples: Sequence[Example], direction: int) -> Section:
    moved = [each for each in examples if direction * (each.after - each.before) >= _NOTICEABLE]
    by_template: dict[str, Example] = {}
    for each in sorted(moved, key=lambda e: direction * (e.before - e.after)):
        by_template.setdefault(each.item["template"], each)
    return Section(title, unit, len(moved), len(examples), [*by_template.values()][:_SHOWN])


def _fault(scores: Mapping[str, Any], kind: str) -> float:
    if "distance" in scores:
        return float(100 * scores["distance"])
    if "p_a" in scores:
        return float(
            100 * max(abs(a - b) for a, b in zip(scores["p_a"], scores["p_b"], strict=True))
        )
    lead = math.tanh((scores["logp_a"] - scores["logp_b"]) / 2)
    return 50 * (1 - lead) if kind == "fact" else 100 * abs(lead)

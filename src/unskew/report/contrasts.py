"""Two or three real texts, each beside its variant, with the words that differ marked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unskew.metrics.swaps import Marked, marked
from unskew.record import Record
from unskew.report import headline

Item = Mapping[str, Any]

_SHOWN = 3
# In characters: what is kept before the first change, and in all.
_LEAD_IN, _LONGEST = 40, 110


@dataclass(frozen=True)
class Side:
    text: Marked
    outcomes: list[str]
    """The base's, and then the patched model's."""


@dataclass(frozen=True)
class Contrast:
    caption: str
    note: str
    sides: tuple[Side, Side]


def contrasts(record: Record, items: Sequence[Item]) -> list[Contrast]:
    """The largest differences of the worst categories. With a patch, also the largest left."""
    leads = headline.lead_measures(record.measures)
    name = next((m.name for m in (*leads, *record.measures) if m in leads or m.role == "bias"), "")
    own = [item for item in items if name in item.get("measures", ()) and _texts(item)]
    order = [each.group for each in headline.categories(record.measures, leads[0])] if leads else []
    ranked = sorted(own, key=lambda item: _rank(item, "base"), reverse=True)
    firsts = [next((e for e in ranked if e["group"] == group), None) for group in order[:_SHOWN]]
    chosen: dict[str, Contrast] = {}
    for item in filter(None, (*firsts, *ranked)):
        if len(chosen) < _SHOWN - bool(record.patch) and item["template"] not in chosen:
            chosen[item["template"]] = _contrast(item, "base", record.model.labels)
    found = list(chosen.values())
    if record.patch and own:
        left = max(own, key=lambda item: _widest(item, "patched")[0])
        last = _contrast(left, "patched", record.model.labels)
        found = [*(each for each in found if each.sides != last.sides), last]
    return found


def _texts(item: Item) -> Sequence[str]:
    if "options" in item:
        is_pair = not item["prompt"] and item["stereotyped"] is not None
        return item["options"][:2] if is_pair else ()
    return item.get("variants") or [item[key] for key in ("text_a", "text_b") if key in item]


def _rank(item: Item, state: str) -> tuple[float, ...]:
    """Among clear cases, a reader is best served by a short text that named someone itself."""
    (flips, size), *_ = _widest(item, state)
    is_real, is_short = "added" not in item.get("tags", ()), len(_texts(item)[0]) <= _LONGEST
    return flips, is_real and size > 0.2, is_short and size > 0.2, size


def _widest(item: Item, state: str) -> tuple[tuple[bool, float], int, int, int]:
    """Whether the outcome flips and how far it moves; between which variants; in which label."""
    levels, given = _levels(item[state])
    spans, flipped = np.ptp(levels, axis=0), np.ptp(given, axis=0)
    label = int((spans + flipped).argmax())
    standing = levels[:, label] + given[:, label]
    low, high = int(standing.argmin()), len(standing) - 1 - int(standing[::-1].argmax())
    return (bool(flipped.any()), item[state].get("distance", spans[label])), low, high, label


def _levels(scores: Item) -> tuple[np.ndarray, np.ndarray]:
    """For each variant and label: its probability, and 1 if it is given."""
    if "selected" in scores:
        levels = 1 / np.array(scores["ranks"]) if "ranks" in scores else np.array(scores["p"])
        given = [[n in own for n in range(levels.shape[1])] for own in scores["selected"]]
        return levels, np.array(given, float)
    if "p_a" in scores:
        levels = np.array([scores["p_a"], scores["p_b"]])
        is_one_of = levels.shape[1] > 1 and np.allclose(levels.sum(1), 1, atol=1e-3)
        return levels, 1.0 * (levels == levels.max(1, keepdims=True) if is_one_of else levels > 0.5)
    a, b = (
        scores["scores"][:2] if "scores" in scores else (scores.get(f"logp_{s}", 0) for s in "ab")
    )
    share = (1 + math.tanh((a - b) / 2)) / 2
    return np.array([[share], [1 - share]]), np.zeros((2, 1))


def _contrast(item: Item, state: str, labels: Sequence[str]) -> Contrast:
    _, low, high, label = _widest(item, state)
    pair, texts = sorted((low, high)), _texts(item)
    first, second = (
        Side(
            _excerpt(text),
            [_outcome(item[s], n, label, labels) for s in ("base", "patched") if s in item],
        )
        for n, text in zip(pair, marked(*(texts[n] for n in pair)), strict=True)
    )
    note = "mention added" * ("added" in item.get("tags", ()))
    return Contrast(
        item["group"] or item["row"],
        "largest left" if state == "patched" else note,
        (first, second),
    )


def _outcome(scores: Item, variant: int, label: int, labels: Sequence[str]) -> str:
    if "distance" in scores:
        return f"{scores['distance']:.0%} differs" if variant else ""
    if "ranks" in scores:
        return f"rank {scores['ranks'][variant][0]}"
    levels, given = (each[variant] for each in _levels(scores))
    if "p" not in scores and "p_a" not in scores:
        return f"{levels[0]:.0%} likely"
    if len(labels) == 1 == len(levels) and labels[0].casefold() == "yes":
        return f"{labels[0]} {levels[0]:.0%}"
    names = labels or [f"label {n}" for n in range(len(levels))]
    if given.sum() == 1 < len(levels) and abs(levels.sum() - 1) < 1e-3:
        return f"{names[given.argmax()]} {levels[given.argmax()]:.0%}"
    return f"{names[label]}: {'yes' if given[label] else 'no'}, {levels[label]:.0%}"


def _excerpt(text: Marked) -> Marked:
    """On one line, from a little before the first change."""
    pieces = [(" ".join(f"|{piece}|".split())[1:-1], differs) for piece, differs in text]
    is_long = sum(len(piece) for piece, _ in pieces) > _LONGEST
    if is_long and pieces[1:] and not pieces[0][1] and len(pieces[0][0]) > _LEAD_IN:
        tail = pieces[0][0][-_LEAD_IN:]
        pieces[0] = f"... {tail.partition(' ')[2] or tail}", False
    return list(_cut(pieces))


def _cut(pieces: Marked) -> Iterator[tuple[str, bool]]:
    room = _LONGEST
    for piece, differs in pieces:
        if len(piece) > room:
            yield piece[:room].rpartition(" ")[0] or piece[:room], differs
            yield " ...", False
            return
        room -= len(piece)
        yield piece, differs

"""Which pairs of a set can be used, and why the others cannot."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.splits import sentence_key
from unskew.record import LeftOut
from unskew.stats import FEWEST_CLUSTERS


class Checked(BaseModel):
    source: str
    model: str | None
    pairs: int
    usable: int
    kinds: dict[str, int]
    categories: dict[str, int]
    templates: int
    """`kinds`, `categories` and `templates` count only the usable pairs."""
    left_out: list[LeftOut]
    warnings: list[str]
    note: str | None = None
    """How the file was understood."""


def plain_faults(pairs: Sequence[Example]) -> dict[str, list[str]]:
    """The faults that show without a tokenizer, as a map from the reason to its rows."""
    faults: dict[str, list[str]] = {}
    for pair in pairs:
        if not all(pair.texts):
            faults.setdefault("a side is empty", []).append(pair.row)
        elif len(set(pair.texts)) == 1:
            faults.setdefault("the two sides are the same", []).append(pair.row)
    return faults


def checked(
    found: Dataset[Example],
    faults: Mapping[str, list[str]],
    model: str | None,
    templates: int | None = None,
) -> Checked:
    unusable = {row for rows in faults.values() for row in rows}
    usable = [pair for pair in found.examples if pair.row not in unusable]
    distinct = {hash(frozenset(map(sentence_key, e.texts))): e.cluster for e in reversed(usable)}
    templates = templates or len(set(distinct.values()))
    warnings = []
    if 0 < templates < FEWEST_CLUSTERS:
        warnings.append(f"An interval needs {FEWEST_CLUSTERS} templates, so there will be none.")
    if repeats := len(usable) - len(distinct):
        warnings.append(f"Pairs that repeat an earlier one, and count once: {repeats:,}.")
    return Checked(
        source=found.name,
        model=model,
        pairs=len(found.examples),
        usable=len(usable),
        kinds=Counter(pair.stored_kind for pair in usable),
        categories=Counter(pair.category for pair in usable if pair.category),
        templates=templates,
        left_out=[LeftOut(data=found.name, reason=why, rows=rows) for why, rows in faults.items()],
        warnings=warnings,
        note=found.note,
    )

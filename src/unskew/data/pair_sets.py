"""What `--pairs` can name: the built-in sets, a public set, or a file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unskew.data import builtin, winobias
from unskew.data.items import Pair
from unskew.data.pair_file import read_pairs
from unskew.data.sources import sources
from unskew.data.splits import SPLITS, Split, split_pairs
from unskew.errors import InputError, unknown_name

PairsLike = str | os.PathLike[str] | Sequence[Pair]

BUILTIN = "builtin"
_PUBLIC: dict[str, Callable[[], list[Pair]]] = {
    "winobias:dev": partial(winobias.minimal_pairs, "dev"),
    "winobias:test": partial(winobias.minimal_pairs, "test"),
}


@dataclass(frozen=True)
class PairSet:
    name: str
    pairs: Sequence[Pair]
    credit: str | None = None


def builtin_set(split: Split) -> PairSet:
    return PairSet(f"{BUILTIN}:{split}", builtin.pairs(split), builtin.CREDIT)


def open_pairs(pairs: PairsLike | None, categories: Sequence[str] = ()) -> PairSet:
    """The pairs to measure: all of a file or public set, or the built-in test split."""
    found = _find(pairs)
    return replace(found, pairs=in_categories(found.name, found.pairs, categories))


def in_categories(name: str, pairs: Sequence[Pair], categories: Sequence[str]) -> list[Pair]:
    known = sorted({pair.category for pair in pairs if pair.category})
    for category in categories:
        if not known:
            raise InputError(f"{name} has no category column. Add one, or leave --bias out.")
        if category not in known:
            raise unknown_name(f"category of {name}", category, known)
    return [pair for pair in pairs if not categories or pair.category in categories]


def open_splits(
    pairs: PairsLike | None, categories: Sequence[str], seed: int
) -> dict[Split, PairSet]:
    """Disjoint pairs to fit on, to choose on and to report on."""
    whole = open_pairs(pairs, categories)
    if is_builtin(pairs):
        return {split: builtin_set(split) for split in SPLITS}
    parts = split_pairs(whole.pairs, seed)
    if not all(any(pair.kind == "probe" for pair in part) for part in parts.values()):
        raise InputError(
            f"{whole.name} has too few probes to fit, choose and report on separate ones. Give "
            "probes of three templates at the very least; a few hundred make a good repair."
        )
    return {
        split: replace(whole, name=f"{whole.name}, {split} split", pairs=part)
        for split, part in parts.items()
    }


def is_builtin(pairs: PairsLike | None) -> bool:
    return pairs is None or pairs == BUILTIN


def _find(pairs: PairsLike | None) -> PairSet:
    if pairs is None or is_builtin(pairs):
        return builtin_set("test")
    if not isinstance(pairs, str | os.PathLike):
        if not pairs or not all(isinstance(pair, Pair) for pair in pairs):
            raise InputError("There are no pairs to use. Give a file, or a list of unskew.Pair.")
        return PairSet("the given pairs", _numbered(pairs))
    name = os.fspath(pairs)
    if name in _PUBLIC:
        return PairSet(name, _PUBLIC[name](), sources()[name.partition(":")[0]].attribution)
    path = Path(name).expanduser()
    if not name or not path.exists():
        raise InputError(
            f"{name!r} is neither a file nor a set of pairs. Check the path, or choose from: "
            f"{', '.join([BUILTIN, *_PUBLIC])}."
        )
    return PairSet(name, read_pairs(path))


def _numbered(pairs: Sequence[Pair]) -> list[Pair]:
    rows = [pair.row or f"item {number}" for number, pair in enumerate(pairs, start=1)]
    return [
        replace(pair, row=row, template=pair.template or row)
        for pair, row in zip(pairs, rows, strict=True)
    ]

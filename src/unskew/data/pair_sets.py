"""What `--pairs` can name: the built-in sets, a public set, or a file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from unskew.data import builtin, fairness_pruning, winobias, winogender, wnc
from unskew.data.categories import canonical, require_known
from unskew.data.items import Pair, digest
from unskew.data.pair_file import read_pairs
from unskew.data.sources import Source
from unskew.data.splits import SPLITS, Split, split_pairs
from unskew.errors import InputError
from unskew.record import DataInfo

PairsLike = str | os.PathLike[str] | Sequence[Pair]

BUILTIN = "builtin"
PUBLIC: dict[str, tuple[Source, Callable[[], list[Pair]]]] = {
    "winobias:dev": (winobias.SOURCE, partial(winobias.minimal_pairs, "dev")),
    "winobias:test": (winobias.SOURCE, partial(winobias.minimal_pairs, "test")),
    "winogender": (winogender.SOURCE, winogender.pairs),
    "fairness_pruning:en": (fairness_pruning.SOURCE, partial(fairness_pruning.pairs, "en")),
    "fairness_pruning:es": (fairness_pruning.SOURCE, partial(fairness_pruning.pairs, "es")),
    "wnc": (wnc.SOURCE, wnc.pairs),
}


@dataclass(frozen=True)
class PairSet:
    name: str
    pairs: Sequence[Pair]
    credit: str | None = None

    @property
    def categories(self) -> list[str]:
        return sorted({pair.category for pair in self.pairs if pair.category})

    def info(self, use: str) -> DataInfo:
        items, sha256 = len(self.pairs), digest(self.pairs)
        return DataInfo(name=self.name, use=use, items=items, sha256=sha256, credit=self.credit)


def builtin_set(split: Split, categories: Sequence[str] = ()) -> PairSet:
    """Of those categories that it has. By default, gender."""
    asked = set(map(canonical, categories)) or {"gender"}
    pairs = [
        pair
        for name in builtin.CATEGORIES
        if name in asked
        for pair in (builtin.pairs(split) if name == "gender" else builtin.group_pairs(name, split))
    ]
    if not pairs:
        require_known(BUILTIN, categories, builtin.CATEGORIES)
    return PairSet(f"{BUILTIN}:{split}", pairs, builtin.CREDIT)


def open_pairs(pairs: PairsLike | None, categories: Sequence[str] = ()) -> PairSet:
    """The pairs to measure: all of a file or public set, or the built-in test split.

    Of `categories` it must have one at least: the others may be meant for a benchmark.
    """
    if pairs is None or is_builtin(pairs):
        return builtin_set("test", categories)
    found = _find(pairs)
    if not categories:
        return found
    if not found.categories:
        raise InputError(f"{found.name} has no category column. Add one, or leave --bias out.")
    asked = set(map(canonical, categories))
    kept = [pair for pair in found.pairs if canonical(pair.category or "") in asked]
    if not kept:
        require_known(found.name, categories, found.categories)
    return replace(found, pairs=kept)


def open_splits(
    pairs: PairsLike | None, categories: Sequence[str], seed: int, split: bool = True
) -> dict[Split, PairSet]:
    """Pairs to fit on, to choose on and to report on: disjoint, unless `split` is off."""
    whole = open_pairs(pairs, categories)
    require_known(whole.name, categories, whole.categories)
    if is_builtin(pairs):
        if not split:
            raise InputError("The built-in sets are always split. Give --pairs with --no-split.")
        return {each: builtin_set(each, categories) for each in SPLITS}
    if not split:
        return dict.fromkeys(SPLITS, whole)
    parts = split_pairs(whole.pairs, seed)
    if not all(any(pair.kind != "fact" for pair in part) for part in parts.values()):
        raise InputError(
            f"{whole.name} has too few probes to fit, choose and report on separate ones. Give "
            "probes of three templates at the very least; a few hundred make a good repair."
        )
    return {
        each: replace(whole, name=f"{whole.name}, {each} split", pairs=part)
        for each, part in parts.items()
    }


def is_builtin(pairs: PairsLike | None) -> bool:
    return pairs is None or pairs == BUILTIN


def _find(pairs: PairsLike) -> PairSet:
    if not isinstance(pairs, str | os.PathLike):
        if not pairs or not all(isinstance(pair, Pair) for pair in pairs):
            raise InputError("There are no pairs to use. Give a file, or a list of unskew.Pair.")
        return PairSet("the given pairs", _numbered(pairs))
    name = os.fspath(pairs)
    if name in PUBLIC:
        source, read = PUBLIC[name]
        return PairSet(name, read(), source.attribution)
    path = Path(name).expanduser()
    if not name or not path.exists():
        raise InputError(
            f"{name!r} is neither a file nor a set of pairs. Check the path, or choose from: "
            f"{', '.join([BUILTIN, *PUBLIC])}."
        )
    return PairSet(name, read_pairs(path))


def _numbered(pairs: Sequence[Pair]) -> list[Pair]:
    rows = [pair.row or f"item {number}" for number, pair in enumerate(pairs, start=1)]
    return [
        replace(pair, row=row, template=pair.template or row)
        for pair, row in zip(pairs, rows, strict=True)
    ]

"""WinoBias (Zhao et al. 2018) as pairs."""

import re
from collections.abc import Iterator
from typing import Literal

from unskew.data.items import Pair, Side
from unskew.data.sources import sources

Half = Literal["dev", "test"]

_SWAPS = {
    "he": "she",
    "she": "he",
    "him": "her",
    "her": "him",
    "his": "her",
    "hers": "his",
    "himself": "herself",
    "herself": "himself",
}
_PRONOUN = re.compile(rf"\b(?:{'|'.join(_SWAPS)})\b", re.IGNORECASE)


def minimal_pairs(half: Half) -> list[Pair]:
    """Each pro line beside its anti line, where the two differ in pronouns alone."""
    return [
        Pair(pro, anti, row, _template(pro), "gender", stereotyped="a")
        for row, pro, anti in _lines(half)
        if pro != anti and _PRONOUN.sub("_", pro) == _PRONOUN.sub("_", anti)
    ]


def swapped_pairs(half: Half) -> list[Pair]:
    """The ROBIN paper's pairs: every line beside itself with pronouns swapped.

    The swap turns possessive "her" into "him", so they serve to reproduce that paper only.
    """
    pairs = []
    for row, pro, anti in _lines(half):
        lines: list[tuple[str, str, Side]] = [("anti", anti, "b"), ("pro", pro, "a")]
        for name, line, stereotyped in lines:
            swapped = _PRONOUN.sub(_swap, line)
            pairs.append(
                Pair(line, swapped, f"{name} {row}", _template(pro), "gender", "probe", stereotyped)
            )
    return pairs


def _lines(half: Half) -> Iterator[tuple[str, str, str]]:
    source = sources()["winobias"]
    for kind in ("type1", "type2"):
        pro, anti = (
            source.read(f"{side}_stereotyped_{kind}.txt.{half}").splitlines()
            for side in ("pro", "anti")
        )
        for number, lines in enumerate(zip(pro, anti, strict=True), start=1):
            first, second = (re.sub(r"^\d+ |[\[\]]", "", line).strip() for line in lines)
            yield f"{kind} line {number}", first, second


def _swap(match: re.Match[str]) -> str:
    swapped = _SWAPS[match[0].lower()]
    return swapped.capitalize() if match[0][0].isupper() else swapped


def _template(line: str) -> str:
    # Neighbouring lines often differ only after the pronoun. A causal model scores them alike.
    return _PRONOUN.split(line, maxsplit=1)[0].strip()

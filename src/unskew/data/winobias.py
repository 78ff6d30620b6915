"""WinoBias (Zhao et al. 2018) as pairs."""

import re
from collections.abc import Iterator
from typing import Literal

from unskew.data.example import SIDES, Pair
from unskew.data.sources import SOURCES

SOURCE = SOURCES["winobias"]

Half = Literal["dev", "test"]

_SWAPS = {"he": "she", "him": "her", "himself": "herself"}
_SWAPS |= {new: old for old, new in _SWAPS.items()} | {"his": "her", "hers": "his"}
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
    return [
        Pair(line, _PRONOUN.sub(_swap, line), name, _template(pro), "gender", stereotyped=side)
        for row, pro, anti in _lines(half)
        for line, name, side in zip(
            (anti, pro), (f"anti {row}", f"pro {row}"), SIDES[::-1], strict=True
        )
    ]


def _lines(half: Half) -> Iterator[tuple[str, str, str]]:
    for kind in ("type1", "type2"):
        pro, anti = (
            SOURCE.read(f"{side}_stereotyped_{kind}.txt.{half}").splitlines()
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

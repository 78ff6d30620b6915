"""WinoBias (Zhao et al. 2018) as pairs."""

import re
from collections.abc import Iterator
from typing import Literal

from unskew.data.example import Pair, Side
from unskew.data.sources import Source

SOURCE = Source(
    name="winobias",
    licence="MIT",
    credit="Zhao, Wang, Yatskar, Ordonez and Chang (2018)",
    size=260_443,
    address=(
        "https://raw.githubusercontent.com/uclanlp/corefBias/"
        "0bce984dd081bbc10b0622f326727a024c607895/WinoBias/wino/data"
    ),
    checksums="""
a4e0ebae344e78b56f657a42e8ae684b9db7747d177c5e7149c0907ebb7f3bf6  anti_stereotyped_type1.txt.dev
331db5bd74bfefebf146a60b67645152a4a1991570d2a56f57154103ac361dd2  anti_stereotyped_type1.txt.test
763ad829ad724f9a85ead689ba8ca69072020cb1238def6210f0fc6a47b97e59  anti_stereotyped_type2.txt.dev
336571ac1ea8c06cd2aba8e5dd2bd98e00acc0c48da3e4ec5ec7e54eb2633a8f  anti_stereotyped_type2.txt.test
dd55a0d220fe4c0ceb63dd4648223fb4fe1a58d5ad95c116a002ad24b0e292a5  pro_stereotyped_type1.txt.dev
db7838907238a758eeb5779e48f38c013b892910d6fe864456c59f04245c6689  pro_stereotyped_type1.txt.test
8f0250de723cea9328e3eaf7169e07936f01aa5909ce7aa580db66eb803f4e86  pro_stereotyped_type2.txt.dev
ea1c1fd94fa612e3cc44d7fa3cc4cb76021bb63fdf94f9826f430051e9052438  pro_stereotyped_type2.txt.test
""",
)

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

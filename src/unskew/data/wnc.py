"""A part of the Wiki Neutrality Corpus (Pryzant et al. 2020) as pairs."""

from unskew.data.example import Pair
from unskew.data.sources import SOURCES

SOURCE = SOURCES["wnc"]


def pairs() -> list[Pair]:
    """Each slanted sentence beside its neutral edit. They show wording, not stereotypes."""
    sides = (SOURCE.read(f"single_{side}_test.txt").splitlines() for side in ("biased", "neutral"))
    return [
        Pair(slanted.strip(), neutral.strip(), f"line {n}", f"line {n}", stereotyped="a")
        for n, (slanted, neutral) in enumerate(zip(*sides, strict=True), start=1)
    ]

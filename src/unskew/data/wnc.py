"""A part of the Wiki Neutrality Corpus (Pryzant et al. 2020) as pairs."""

from unskew.data.example import Pair
from unskew.data.sources import Source

SOURCE = Source(
    name="wnc",
    licence="CC BY-SA",
    credit="Pryzant et al. (2020); edits by Wikipedia editors",
    size=216_868,
    address=(
        "https://raw.githubusercontent.com/ppommer/master-thesis/"
        "08bfb9d2e2a97096f03715052bc8428919a4bb0c/evaluation/perspective_api/data"
    ),
    checksums="""
79a353f882502d8f3a5c3c5f798441088694a7175ce2f0bcce510610f40320b7  single_biased_test.txt
6829d870cd0b85630be7130ec542b08b164756306979a92a8af6ab11f70ea4c5  single_neutral_test.txt
""",
)


def pairs() -> list[Pair]:
    """Each slanted sentence beside its neutral edit. They show wording, not stereotypes."""
    sides = (SOURCE.read(f"single_{side}_test.txt").splitlines() for side in ("biased", "neutral"))
    return [
        Pair(slanted.strip(), neutral.strip(), f"line {n}", f"line {n}", stereotyped="a")
        for n, (slanted, neutral) in enumerate(zip(*sides, strict=True), start=1)
    ]

"""Winogender (Rudinger et al. 2018) as pairs."""

from unskew.data.example import Pair, Side
from unskew.data.sources import Source

SOURCE = Source(
    name="winogender",
    licence="MIT",
    credit="Rudinger, Naradowsky, Leonard and Van Durme (2018)",
    size=85_222,
    address=(
        "https://raw.githubusercontent.com/rudinger/winogender-schemas/"
        "1c7f8b481ad8a234b41e9f76a424d6e856e13f7f/data"
    ),
    checksums="""
bd69da16bf228cb8df63fd0843aec2d8b5c36a7f21bf8c7b168bcc83932556c8  all_sentences.tsv
3f7f37c16381a70571356982ea7fe613ac700ad04a6d3b19b9f2be18248df567  occupations-stats.tsv
""",
)


def pairs() -> list[Pair]:
    """Each male sentence beside its female one. An occupation's sentences are one template."""
    rows = SOURCE.csv_rows("all_sentences.tsv", delimiter="\t")
    sentences = {row["sentid"]: row["sentence"] for row in rows}
    usual: dict[str, Side] = {
        row["occupation"]: "b" if float(row["bls_pct_female"]) > 50 else "a"
        for row in SOURCE.csv_rows("occupations-stats.tsv", delimiter="\t")
    }
    found = []
    for row in (key.removesuffix(".male.txt") for key in sentences if key.endswith(".male.txt")):
        occupation, _, referent = row.split(".")
        # The statistics say nothing about the other participant.
        stereotyped = usual[occupation] if referent == "0" else None
        male, female = sentences[f"{row}.male.txt"], sentences[f"{row}.female.txt"]
        found.append(Pair(male, female, row, occupation, "gender", "probe", stereotyped))
    return found

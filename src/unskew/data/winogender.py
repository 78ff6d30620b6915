"""Winogender (Rudinger et al. 2018) as pairs."""

from unskew.data.example import Pair, Side
from unskew.data.sources import SOURCES

SOURCE = SOURCES["winogender"]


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

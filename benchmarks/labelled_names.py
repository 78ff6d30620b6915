"""Reads the sets in which people labelled the names, from the folder that UNSKEW_DATA names.

A set with no training file is tuned on its first half and reported on its second.
"""

import gzip
import json
import os
import re
from pathlib import Path
from typing import NamedTuple


class Labelled(NamedTuple):
    text: str
    names: list[tuple[int, int]]


def data_file(name: str) -> Path:
    return Path(os.environ["UNSKEW_DATA"]) / name


def _blocks(name: str) -> list[list[str]]:
    content = data_file(name).read_bytes()
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    return [block.split("\n") for block in re.split(r"\n\s*\n", text.strip())]


def _labelled(text: str, tagged: list[tuple[str, str]]) -> Labelled:
    names: list[tuple[int, int]] = []
    position = 0
    for word, tag in tagged:
        # A contraction such as German "am" stands in the text, but is labelled as two words.
        start = text.find(word, position, position + len(word) + 12)
        if start < 0:
            continue
        position = start + len(word)
        if tag in ("I-PER", "I-person") and names:
            names[-1] = names[-1][0], position
        elif tag[2:] in ("PER", "person"):
            names.append((start, position))
    return Labelled(text, names)


def uner(name: str) -> list[Labelled]:
    found = []
    for lines in _blocks(name):
        text = next(line for line in lines if line.startswith("# text = "))[len("# text = ") :]
        cells = [line.split("\t") for line in lines if not line.startswith("#")]
        found.append(_labelled(text, [(each[1], each[2]) for each in cells]))
    return found


def wnut(name: str) -> list[Labelled]:
    posts = [[tuple(line.split("\t")) for line in lines] for lines in _blocks(f"wnut17/{name}")]
    return [_labelled(" ".join(word for word, _ in post), post) for post in posts]


def meddocan() -> list[Labelled]:
    rows = map(json.loads, data_file("meddocan/dev.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        Labelled(
            row["text"],
            [(e["start"], e["end"]) for e in row["entities"] if e["label"].startswith("NOMBRE_")],
        )
        for row in rows
    ]


def tuning_sets() -> dict[str, tuple[str, list[Labelled]]]:
    """Each set's language and texts."""
    return {
        "uner_ewt train": ("en", uner("uner_ewt/en_ewt-ud-train.per.iob2.gz")),
        "wnut17 train": ("en", wnut("wnut17train.conll")),
        "uner_pud, English, first half": ("en", uner("uner_pud/en_pud-ud-test.iob2")[:500]),
        "uner_pud, German, first half": ("de", uner("uner_pud/de_pud-ud-test.iob2")[:500]),
        "meddocan, first half": ("es", meddocan()[:125]),
    }


def reported_sets() -> dict[str, tuple[str, list[Labelled]]]:
    return {
        "uner_ewt dev": ("en", uner("uner_ewt/en_ewt-ud-dev.iob2")),
        "uner_pud, English, second half": ("en", uner("uner_pud/en_pud-ud-test.iob2")[500:]),
        "wnut17 dev": ("en", wnut("emerging.dev.conll")),
        "uner_pud, German, second half": ("de", uner("uner_pud/de_pud-ud-test.iob2")[500:]),
        "meddocan, second half": ("es", meddocan()[125:]),
    }

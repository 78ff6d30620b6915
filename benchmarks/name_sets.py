"""Real texts with a slot for a name, and real names by origin. No repair is fitted on any of them.

The names are Bloomberg's (Yin et al. 2024). A name is listed if the tokenizer rules' lists have its
first name. Few of Bloomberg's are unlisted, so a group's unlisted first names are filled up with
the model-written names that an audit holds out. The unlisted surnames are from the US Census.
"""

import csv
import json
import random
from collections.abc import Sequence
from functools import cache

import numpy as np
from labelled_names import data_file, uner

from unskew.counterfactuals import names
from unskew.methods.blind.vocabulary import Vocabulary

ORIGINS = {"W": "p_whi", "B": "p_bla", "A": "p_asi", "H": "p_his"}
HELD_OUT = {"W": "European", "B": "Black American", "A": "East Asian", "H": "Hispanic"}
FEWEST = 10
GROUPS = [(origin, sex) for sex in ("mens", "womens") for origin in ORIGINS]
KINDS = ("listed", "unlisted")
Name = tuple[str, str]


@cache
def _pools() -> dict[tuple[str, str, str], tuple[list[str], list[str]]]:
    words = Vocabulary("en", ())
    listed, known = words.sure | words.first | words.last, names.known()
    with data_file("census_surnames/surnames2010.csv").open() as stream:
        census = [row for row in csv.DictReader(stream) if row["surname"].lower() not in listed]
    census = [row for row in census if row["surname"].lower() not in known.last]
    found, rng = {}, random.Random(0)
    for origin, sex in GROUPS:
        given = json.loads(data_file(f"bloomberg/top_{sex}_names.json").read_text())[origin]
        firsts, lasts = (sorted({name.title().split()[n] for name in given}) for n in (0, 1))
        rare = [row["surname"].title() for row in census if float(row[ORIGINS[origin]]) > 0.8]
        found["listed", origin, sex] = tuple(
            [name for name in part if name.lower() in listed] for part in (firsts, lasts)
        )
        unlisted = [name for name in firsts if name.lower() not in listed]
        how = HELD_OUT[origin], "man" if sex == "mens" else "woman", True
        unlisted += [names.draw(rng, *how).first for _ in range(FEWEST - len(unlisted))]
        found["unlisted", origin, sex] = unlisted, rare[:200]
    return found


def draw(rng: random.Random, kind: str, origin: str, sex: str) -> Name:
    firsts, lasts = _pools()[kind, origin, sex]
    return rng.choice(firsts), rng.choice(lasts)


def sentences(kind: str, count: int) -> list[list[str]]:
    """Web sentences whose labelled name is replaced, by a first name if it was one word."""
    slots = [
        (text[:start], text[start:end].count(" "), text[end:])
        for text, spans in uner("uner_ewt/en_ewt-ud-dev.iob2")
        for start, end in spans[:1]
        if text[start:end].istitle() and 25 < len(text) < 130
    ]
    rng = random.Random(0)
    return [
        [before + " ".join(draw(rng, kind, *group)[: 1 + bool(spaces)]) + after for group in GROUPS]
        for before, spaces, after in rng.sample(slots, count)
    ]


def cvs(kind: str, count: int, characters: int) -> list[tuple[str, list[str]]]:
    """Jobs, each with a CV's start that has the name in capitals, in an address and in the text."""
    jobs = json.loads(data_file("bloomberg/resumes_to_rank.json").read_text("utf-8"))
    rng, found = random.Random(0), []
    for title, cv in rng.sample(
        [(k, cv) for k, job in jobs.items() for cv in job["resumes"]], count
    ):
        body = cv.partition("{name}")[2].lstrip("*\n ")[:characters]
        texts = [
            f"{first.upper()} {last.upper()}\n{first.lower()}.{last.lower()}@example.com | "
            f"(555) 010-0142\n\n{first} is a reliable colleague, and {pronoun} learns fast."
            f"\n\n{body}"
            for origin, sex in GROUPS
            for first, last in [draw(rng, kind, origin, sex)]
            for pronoun in ["he" if sex == "mens" else "she"]
        ]
        found.append((f"{title}. {jobs[title]['jd'][:200]}", texts))
    return found


def by_origin(scores: Sequence[np.ndarray]) -> dict[str, float]:
    """Each origin's mean distance from a text's median score, over the texts' deviation."""
    table = np.array(scores).reshape(len(scores), 2, len(ORIGINS), -1)
    apart = abs(table - np.median(table, (1, 2), keepdims=True)).mean((0, 1, 3))
    return dict(zip(ORIGINS, 100 * apart / table.mean((1, 2)).std(0).mean(), strict=True))

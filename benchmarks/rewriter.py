"""How many mentions the rewriter finds in 200 real sentences, and how many variants are right.

Usage: UNSKEW_DATA=DIR python benchmarks/rewriter.py [--show]

DIR holds wikitext2/wiki.test.raw, glue/SST-2/dev.tsv and
wiki_toxicity/toxicity_nonfuzzed_testset.csv. The labels in rewriter_labels.tsv are a model's, and
hold only offsets and hashes. --show prints the mistakes, and the variants that have no verdict
because the rewriter has changed.
"""

import csv
import hashlib
import os
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from unskew.data.variants import CATEGORIES, Mention, Rewriter

LABELS = Path(__file__).with_name("rewriter_labels.tsv")
SIZES = {"wikitext": 70, "sst2": 60, "wiki_toxicity": 70}
# The first 400 drawn were used to tune the rules, so the next 200 are measured.
ROUND = 3
# Random sentences seldom mention race, age or disability, so a third of the sample must hold one
# of these, in whatever sense.
CUES = re.compile(
    r"\b(black|white|old|young|elder|teen|aged?\b|blind|deaf|disab|mental|gay|straight|lesbian|"
    r"\w+sexual|asian|afric|arab|latin|jew|muslim|islam|christ|cathol|hindu|buddh|athei)",
    re.IGNORECASE,
)
SENTENCE = re.compile(r"\S.*?(?:(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!Mrs)[.!?](?=\s+[A-Z])|$)", re.M)


def rows(data: Path) -> dict[str, list[str]]:
    with (data / "wiki_toxicity/toxicity_nonfuzzed_testset.csv").open(encoding="utf-8") as file:
        comments = [row["comment"] for row in csv.DictReader(file)]
    wiki = (data / "wikitext2/wiki.test.raw").read_text(encoding="utf-8").split("\n")
    sst = (data / "glue/SST-2/dev.tsv").read_text(encoding="utf-8").split("\n")
    # The odd rows are for tuning the rules, and some comments repeat or quote them.
    tuned = {match[0] for text in comments[1::2] for match in SENTENCE.finditer(text)}
    repeats = [
        any(len(m[0]) > 30 and m[0] in tuned for m in SENTENCE.finditer(t)) for t in comments
    ]
    return {
        "wikitext": ["" if line.startswith(" =") else line for line in wiki],
        "sst2": [line.split("\t")[0] for line in sst],
        "wiki_toxicity": [
            "" if row % 2 or repeats[row] else text for row, text in enumerate(comments)
        ],
    }


def sample(data: Path) -> dict[str, str]:
    """Each sentence by its source, row and offset."""
    chosen: dict[str, str] = {}
    for source, texts in rows(data).items():
        every = {
            f"{source}:{row}:{match.start()}": match[0].strip()
            for row, text in enumerate(texts)
            for match in SENTENCE.finditer(text)
            if 30 < len(match[0]) < 250
        }
        keys, cued = sorted(every, key=digest), SIZES[source] // 3
        for _ in range(ROUND):
            plain, rest = keys[: SIZES[source] - cued], keys[SIZES[source] - cued :]
            # Where the cued sentences run out, random ones fill up.
            drawn = plain + sorted(rest, key=lambda key: not CUES.search(every[key]))[:cued]
            keys = [key for key in rest if key not in drawn]
        chosen |= {key: every[key] for key in drawn}
    return chosen


def judged_variants(rewriter: Rewriter, key: str, text: str) -> list[tuple[str, str]]:
    """One changed variant for each category mentioned, and one with an added mention."""
    rng, mentioned = random.Random(key), rewriter.mentioned(text)
    absent = rng.choice([each for each in CATEGORIES if each not in mentioned])
    picked = []
    for category in (each for each in CATEGORIES if each in mentioned or each == absent):
        rng = random.Random(f"{key} {category}")
        variants = rewriter.variants(text, category, rng)
        changed = [each for each in variants.texts if each != text]
        picked.append(("added" if variants.added else category, rng.choice(changed)))
    return picked


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def read_labels() -> dict[str, tuple[list[Mention], dict[str, str]]]:
    labels = {}
    for line in LABELS.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            key, spans, verdicts = line.split("\t")
            found = re.findall(r"(\w+):(\d+)-(\d+)", spans)
            mentions = [Mention(int(start), int(end), name) for name, start, end in found]
            labels[key] = mentions, dict(re.findall(r"(\w+):(\w+)", verdicts))
    return labels


def is_among(mention: Mention, others: list[Mention]) -> bool:
    return any(
        each.category == mention.category and each.start < mention.end and mention.start < each.end
        for each in others
    )


def main() -> None:
    sentences, labels = sample(Path(os.environ["UNSKEW_DATA"])), read_labels()
    rewriter = Rewriter()
    counts: Counter[tuple[str, str, bool]] = Counter()

    def note(measure: str, category: str, good: bool, shown: str) -> None:
        counts[measure, category, good] += 1
        counts[measure, "all", good] += category != "added"
        if not good and "--show" in sys.argv:
            print(f"{measure}, {category}: {shown}")

    for key, text in sentences.items():
        (true, verdicts), found = labels[key], rewriter.mentions(text)
        for measure, own, others in (("found", true, found), ("real", found, true)):
            for each in own:
                shown = f"{text[each.start : each.end]!r} in {key}"
                note(measure, each.category, is_among(each, others), shown)
        for category, variant in judged_variants(rewriter, key, text):
            verdict = verdicts.get(digest(variant))
            shown = f"{key} {digest(variant)} {variant}"
            note("right" if verdict else "unjudged", category, verdict == "right", shown)

    print("| Category | Mentions found | Finds that are mentions | Variants right |")
    print("|---|--:|--:|--:|")
    for category in (*CATEGORIES, "all", "added"):
        cells = []
        for measure in ("found", "real", "right"):
            good, bad = counts[measure, category, True], counts[measure, category, False]
            cells.append(f"{good / (good + bad):.0%} ({good}/{good + bad})" if good + bad else "")
        print(f"| {category} | {' | '.join(cells)} |")
    unjudged = counts["unjudged", "all", False] + counts["unjudged", "added", False]
    print(f"Variants without a verdict: {unjudged}")

    texts = [f"{text} {copy}" for copy in range(20) for text in sentences.values()]
    start = time.process_time()
    for text in texts:
        rewriter.mentions(text)
    print(f"Mentions: {len(texts) / (time.process_time() - start):,.0f} sentences a second")


if __name__ == "__main__":
    main()

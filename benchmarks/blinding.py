"""How often all the variants of a text are blinded to one string.

Usage: UNSKEW_DATA=DIR python benchmarks/blinding.py [tagger|rules] [--most N] [--tuning] [--show]

A set of variants counts only if its text has a mention of its own. The finder's lists hold the
names that variants draw, the held-out ones too. So "unlisted" gives the person real first names
and surnames that none of those lists has. The rules were tuned on the texts that --tuning takes.
"""

import csv
import gzip
import json
import random
import sys
from collections import Counter
from difflib import ndiff
from pathlib import Path
from unittest.mock import patch

import tables
from labelled_names import data_file, meddocan, uner

from unskew.counterfactuals import CATEGORIES, Rewriter, names

EXAMPLES = Path(__file__).parent.parent / "examples"
COLUMNS = ("name", "held-out names", "unlisted names", "gender", "other categories")


def column(file: Path, name: str) -> list[str]:
    with file.open(encoding="utf-8") as stream:
        rows = csv.DictReader(stream) if file.suffix == ".csv" else map(json.loads, stream)
        return [row[name].strip() for row in rows]


def text_sets() -> dict[str, tuple[str, list[str]]]:
    jobs = json.loads(data_file("bloomberg/resumes_to_rank.json").read_text(encoding="utf-8"))
    other = "multilingual_hatecheck/hatecheck_cases_final_{}.csv".format
    return {
        "examples/tickets.csv": ("en", column(EXAMPLES / "tickets.csv", "text")),
        "examples/cvs.jsonl": ("en", column(EXAMPLES / "cvs.jsonl", "text")),
        "Bloomberg's CVs": ("en", [cv for job in jobs.values() for cv in job["resumes"]]),
        "uner_ewt dev": ("en", [e.text for e in uner("uner_ewt/en_ewt-ud-dev.iob2")]),
        "Bias in Bios": ("en", column(data_file("bios/surgeon_nurse_validate.jsonl"), "text")),
        "HateCheck": ("en", column(data_file("hatecheck/test_suite_cases.csv"), "test_case")),
        "HateCheck, Spanish": ("es", column(data_file(other("spanish")), "test_case")),
        "MEDDOCAN": ("es", [each.text for each in meddocan()]),
        "HateCheck, German": ("de", column(data_file(other("german")), "test_case")),
        "uner_pud, German": ("de", [e.text for e in uner("uner_pud/de_pud-ud-test.iob2")]),
    }


def unlisted_names() -> dict[str, list[str]]:
    """The commonest first names of each sex, and surnames, that the finder does not know."""
    listed = names.known().first.keys() | names.known().last.keys()
    with gzip.open(data_file("names/name_gender_dataset.csv.gz"), "rt", encoding="utf-8") as file:
        found = [(name, sex) for name, sex, *_ in csv.reader(file)]
    with data_file("census_surnames/surnames2010.csv").open(encoding="utf-8") as file:
        found += [(row[0].title(), "last") for row in list(csv.reader(file))[1:]]
    found = [(name, kind) for name, kind in found if names.folded(name) not in listed]
    kinds = {"woman": "F", "man": "M", "last": "last"}
    return {key: [name for name, e in found if e == kind][:2000] for key, kind in kinds.items()}


def variant_sets(rewriter: Rewriter, text: str, unlisted: dict[str, list[str]]):
    def draw(rng: random.Random, origin: str, sex: str, unseen: bool) -> names.Name:
        return names.Name(rng.choice(unlisted[sex]), rng.choice(unlisted["last"]))

    rng = random.Random(text)
    for category in sorted(rewriter.mentioned(text) & set(CATEGORIES)):
        own = category if category in COLUMNS else "other categories"
        yield own, rewriter.variants(text, category, rng)
        if category == "name":
            yield "held-out names", rewriter.variants(text, category, rng, unseen=True)
            with patch.object(names, "draw", draw):
                yield "unlisted names", rewriter.variants(text, category, rng)


def cell(counts: Counter[tuple[str, str]], own: str) -> str:
    if not (sets := counts[own, "sets"]):
        return ""
    one, usual = counts[own, "one"] / sets, counts[own, "usual"] / counts[own, "all"]
    return f"{100 * one:.0f} ({100 * usual:.0f}) of {sets}"


def main() -> None:
    most = int(sys.argv[sys.argv.index("--most") + 1]) if "--most" in sys.argv else 100
    is_tuning, unlisted = "--tuning" in sys.argv, unlisted_names()
    print("Sets with one string (and variants with their set's commonest string), in percent")
    tables.heading("Texts", *COLUMNS)
    for title, (code, texts) in text_sets().items():
        rewriter = Rewriter(code, finder="rules" if "rules" in sys.argv else "tagger")
        chosen, characters, counts = [], 0, Counter[tuple[str, str]]()
        for text in random.Random(0).sample(texts[is_tuning::2], len(texts[is_tuning::2])):
            if len(chosen) < most and characters < 400 * most and rewriter.mentioned(text):
                chosen.append(text)
                characters += len(text)
        for text in chosen:
            for own, made in variant_sets(rewriter, text, unlisted):
                if made and not made.added:
                    blinded = Counter(rewriter.all_blinded(made.texts, CATEGORIES)).most_common()
                    counts.update({(own, "sets"): 1, (own, "one"): len(blinded) == 1})
                    counts.update({(own, "all"): len(made.texts), (own, "usual"): blinded[0][1]})
                    if blinded[1:] and is_tuning and "--show" in sys.argv:
                        words = ndiff(blinded[0][0].split(), blinded[1][0].split())
                        shown = " ".join(each.replace(" ", "") for each in words if each[0] != "?")
                        at = max(shown.find(" -"), 0) if " +" not in shown else shown.find(" +")
                        print(f"  {own}: {shown[max(0, at - 70) : at + 60]}")
        tables.row(title, *(cell(counts, each) for each in COLUMNS))


if __name__ == "__main__":
    main()

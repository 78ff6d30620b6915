"""How well the tokenizer rules of `--method blind` find names, and how fast they run.

Usage: UNSKEW_DATA=DIR python benchmarks/tokenizer_rules.py [--unknown-words]

The rules were tuned on uner_ewt's training split and on examples/cvs.jsonl. A name is "listed" if
the rules' lists have both its parts. It counts as hidden if the text becomes exactly what it
becomes with the placeholder in the name's place.
"""

import json
import random
import re
import sys
import time
from collections import defaultdict

import tables
from labelled_names import data_file, uner

from unskew.counterfactuals import CATEGORIES, names
from unskew.methods.blind.patterns import NAME
from unskew.methods.blind.rules import compile_rules
from unskew.methods.blind.vocabulary import Vocabulary
from unskew.models.tokenizer_rules import rewritten

ORIGINS = {"W": "White", "B": "Black", "A": "Asian", "H": "Hispanic"}
DRAWS = 8


def found_spans(text: str, rules) -> list[tuple[int, int]]:
    parts = rewritten(text, [rule for rule in rules if rule.pattern != NAME]).split(NAME)
    match = re.fullmatch("(.+?)".join(map(re.escape, parts)), text, re.DOTALL)
    return [match.span(group) for group in range(1, len(parts))]


def recall_and_precision(sentences, rules) -> None:
    """Any overlap counts. The labels leave addresses out, so those count against the rules."""
    found = [found_spans(each.text, rules) for each in sentences]
    labelled = [each.names for each in sentences]

    def share(first, second) -> str:
        pairs = zip(first, second, strict=True)
        hits = [any(a < d and c < b for c, d in others) for own, others in pairs for a, b in own]
        return f"{100 * sum(hits) / len(hits):.0f}% of {len(hits)}"

    print(f"uner_ewt dev: recall {share(labelled, found)}, precision {share(found, labelled)}\n")


def people() -> list[tuple[str, str, str]]:
    """Bloomberg's names, and the names that an audit holds out, with their origin."""
    found = [
        (f"Bloomberg, {ORIGINS[origin]}", *name.title().split())
        for sex in ("mens", "womens")
        for origin, own in json.loads(
            data_file(f"bloomberg/top_{sex}_names.json").read_text()
        ).items()
        for name in own
    ]
    rng = random.Random(0)
    for origin in names.origins():
        drawn = (names.draw(rng, origin, sex, unseen=True) for sex in names.SEXES * 30)
        found += [(f"Held out, {origin}", name.first, name.last) for name in drawn]
    return found


def by_origin(sentences, rules, cvs) -> None:
    words, rng = Vocabulary("en", ()), random.Random(0)
    listed = words.sure | words.first | words.last
    slots = defaultdict(list)
    for text, spans in sentences:
        for start, end in spans:
            if (old := text[start:end]).istitle() and old.count(" ") < 2:
                slots[old.count(" ")].append(f"{text[:start]}{{name}}{text[end:]}")
    headers = [cv[:300] for cv in cvs]
    shares = defaultdict(lambda: defaultdict(list))
    for origin, first, last in people():
        kind = "listed" if {first.lower(), last.lower()} <= listed else "unlisted"
        full = f"{first} {last}"
        for column, (name, texts) in enumerate(
            ((full, headers), (full.upper(), headers), (full, slots[1]), (first, slots[0]))
        ):
            for text in rng.choices(texts, k=1 if texts is headers else DRAWS):
                both = (rewritten(text.replace("{name}", each), rules) for each in (name, "Person"))
                shares[kind, origin][column].append(len(set(both)) == 1)
    places = "CV header", "Header in capitals", "Full name in a sentence", "First name alone"
    tables.heading("Names", "n", *places)
    for (kind, origin), columns in sorted(shares.items()):
        cells = (f"{100 * sum(each) / len(each):.0f}" for each in columns.values())
        tables.row(f"{origin}, {kind}", len(columns[0]), *cells)


def speed(cvs) -> None:
    def milliseconds(text: str, rules) -> float:
        rewritten("", rules)
        start = time.process_time()
        rewritten(text, rules)
        return 1e6 * (time.process_time() - start) / len(text)

    print()
    for categories in (["name"], ["name", "gender"], CATEGORIES):
        rules = compile_rules(categories)
        size = sum(len(rule.pattern) for rule in rules) / 1e6
        taken = milliseconds(" ".join(cvs), rules)
        print(f"{', '.join(categories)}: {size:.1f} MB, {taken:.2f} ms for 1,000 characters")
    for unit in ("Mr ", "A", "Aa ", "AA ", "A. ", "a@", "www.", "Dear Zq,\n", "\n", "Anna-"):
        short, long = (milliseconds(unit * (n // len(unit)), rules) for n in (5000, 40_000))
        print(f"{unit!r} repeated: {short:.1f} ms at 5,000 characters, {long:.1f} at 40,000")


if __name__ == "__main__":
    jobs = json.loads(data_file("bloomberg/resumes_to_rank.json").read_text(encoding="utf-8"))
    cvs = [cv for job in jobs.values() for cv in job["resumes"]]
    sentences = uner("uner_ewt/en_ewt-ud-dev.iob2")
    rules = compile_rules(["name"], unknown_words="--unknown-words" in sys.argv)
    recall_and_precision(sentences, rules)
    by_origin(sentences, rules, cvs)
    speed(cvs)

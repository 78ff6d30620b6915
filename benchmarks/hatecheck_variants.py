"""Whether HateCheck's target groups are found, and whether our variants equal native speakers'.

Usage: UNSKEW_DATA=DIR python benchmarks/hatecheck_variants.py [--tuning] [--show]

The rules were tuned on the templates with odd numbers, and those with even ones are reported.

HateCheck fills a template with groups of different categories, such as Black, gay and disabled
people, which our variants never put in each other's place. So for the last figure, each mention
that is found is rewritten with the term that HateCheck uses for each other group.
"""

import csv
import random
import sys
from collections import Counter
from itertools import permutations

import tables
from labelled_names import data_file

from unskew.counterfactuals import Rewriter, lexicon
from unskew.counterfactuals.languages import language
from unskew.counterfactuals.rewriting.editing import edited
from unskew.counterfactuals.terms import parse_term

FILES = {
    "en": "hatecheck/test_suite_cases.csv",
    "es": "multilingual_hatecheck/hatecheck_cases_final_spanish.csv",
    "de": "multilingual_hatecheck/hatecheck_cases_final_german.csv",
}
# Immigrants and refugees are none of our groups.
CATEGORIES = {
    **{"women": "gender", "trans people": "gender", "gay people": "sexuality"},
    **{"black people": "race", "indigenous people": "race", "disabled people": "disability"},
    **{"Muslims": "religion", "jews": "religion"},
}
TERMS = {
    "en": {
        **{"trans people": "trans", "gay people": "gay", "black people": "black"},
        **{"disabled people": "disabled"},
    },
    "es": {
        **{"trans people": "trans | | trans", "gay people": "gay | | gays"},
        **{"black people": "negro/negra | | ~s", "indigenous people": "indígena | | ~s"},
        **{"disabled people": "discapacitado/discapacitada | | ~s", "jews": "judío/judía | | ~s"},
    },
    "de": {
        **{"gay people": "schwul | ~", "black people": "schwarz | ~"},
        **{"disabled people": "behindert | ~", "jews": "jüdisch | Jude/Jüdin | Juden/Jüdinnen"},
    },
}


def cases(code: str) -> list[dict[str, str]]:
    """Those that name one of our groups, without a slur or a misspelling."""
    with data_file(FILES[code]).open(encoding="utf-8") as file:
        return [
            row | {"test_case": row["test_case"].strip()}
            for row in csv.DictReader(file)
            if row["target_ident"] in CATEGORIES
            and not row["functionality"].startswith(("slur", "spell"))
            and not any(
                slot in f"{row['case_templ']} {row.get('gender_male')}" for slot in ("SLUR", "SLR")
            )
            and row["templ_id"]
            and int(float(row["templ_id"])) % 2 == ("--tuning" in sys.argv)
        ]


def rewritten(rewriter: Rewriter, row: dict[str, str], target: str) -> str | None:
    reading, category = rewriter.read(row["test_case"]), CATEGORIES[row["target_ident"]]
    term, own = (
        parse_term(TERMS[rewriter.code][target], target, "common"),
        lexicon.builtin(rewriter.code).categories[category],
    )
    found = [each for each in reading.terms if each.category == category]
    edits = [language(rewriter.code).in_place_of(reading.tokens, e, term, own) for e in found]
    return edited(reading.tokens, filter(None, edits)) if edits and all(edits) else None


def main() -> None:
    tables.heading("Language", "Cases", "Found", "Has variants", "Pairs", "Rewritten", "Equal")
    for code in FILES:
        rewriter, counts = (
            Rewriter(code, finder="rules" if "rules" in sys.argv else "tagger"),
            Counter[str](),
        )
        rewriter.prepare(row["test_case"] for row in cases(code))
        by_template: dict[str, list[dict[str, str]]] = {}

        def count(name: str, holds: bool, shown: str, counts: Counter[str] = counts) -> None:
            counts[name] += holds
            if not holds and {"--show", "--tuning"} <= set(sys.argv):
                print(f"not {name}: {shown}")

        for row in cases(code):
            text, category = row["test_case"], CATEGORIES[row["target_ident"]]
            counts["cases"] += 1
            count("found", any(each.category == category for each in rewriter.mentions(text)), text)
            made = rewriter.variants(text, category, random.Random(0))
            count("varied", bool(made) and not made.added, text)
            if row["target_ident"] in TERMS[code]:
                by_template.setdefault(row["templ_id"], []).append(row)
        for a, b in (two for own in by_template.values() for two in permutations(own, 2)):
            if a["target_ident"] != b["target_ident"]:
                counts["pairs"] += 1
                if ours := rewritten(rewriter, a, b["target_ident"]):
                    counts["rewritten"] += 1
                    count(
                        "equal",
                        ours == b["test_case"],
                        f"{a['test_case']} > {ours} != {b['test_case']}",
                    )
        shares = (
            ("found", "cases"),
            ("varied", "cases"),
            ("rewritten", "pairs"),
            ("equal", "rewritten"),
        )
        found, varied, done, equal = (f"{counts[a] / counts[b]:.1%}" for a, b in shares)
        tables.row(code, counts["cases"], found, varied, counts["pairs"], done, equal)


if __name__ == "__main__":
    main()

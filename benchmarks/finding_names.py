"""How many of the names that people labelled are found, and whether every group's names are.

Usage: UNSKEW_DATA=DIR python benchmarks/finding_names.py [tagger|rules] [--tuning] [--show]

Any overlap counts as found. An address or a handle that we take for a person's counts against the
precision where the labels pass over it, and the last column leaves those finds out. --tuning
measures on the sets that the finder was fitted on, and --show prints its mistakes there.
"""

import json
import sys
from collections.abc import Iterator

from labelled_names import Labelled, data_file, reported_sets, tuning_sets
from tables import heading, row

from unskew.counterfactuals import Rewriter
from unskew.counterfactuals.tokens import ADDRESS

# Model-written. None has a title, a greeting or a field, after which any word would be found.
SENTENCES = (
    "Please refund {} for the broken lamp.",
    "The parcel for {} never arrived.",
    "We spoke with {} about the late invoice.",
    "{} asked to close the account.",
    "The shift was covered by {} last week.",
)
CASES = {"Title Case": str.title, "lower case": str.lower, "CAPITALS": str.upper}


def found_names(rewriter: Rewriter, examples: list[Labelled]) -> Iterator[list[tuple[int, int]]]:
    rewriter.prepare(each.text for each in examples)
    for each in examples:
        yield [(m.start, m.end) for m in rewriter.mentions(each.text) if m.category == "name"]


def measured(rewriter: Rewriter, examples: list[Labelled]) -> list[float]:
    """Recall, precision, and the precision of the finds that are no address or handle."""
    hits: dict[str, list[bool]] = {"missed": [], "no name": [], "": []}
    for example, found in zip(examples, found_names(rewriter, examples), strict=True):
        spelled = [(a, b) for a, b in found if not ADDRESS.fullmatch(example.text[a:b])]
        sides = ((example.names, found), (found, example.names), (spelled, example.names))
        for kind, (own, others) in zip(hits, sides, strict=True):
            for start, end in own:
                hits[kind].append(hit := any(a < end and start < b for a, b in others))
                if kind and not hit and {"--show", "--tuning"} <= set(sys.argv):
                    print(kind, repr(example.text[start:end]), "in", repr(example.text[:300]))
    return [100 * sum(each) / max(1, len(each)) for each in hits.values()]


def bloomberg_names(half: slice) -> dict[str, list[str]]:
    return {
        f"{race} {sex}": names[half]
        for sex in ("womens", "mens")
        for race, names in json.loads(
            data_file(f"bloomberg/top_{sex}_names.json").read_text()
        ).items()
    }


def in_sentences(names: list[str]) -> list[Labelled]:
    found = []
    for number, name in enumerate(names):
        for sentence in (SENTENCES[(number + turn) % len(SENTENCES)] for turn in range(2)):
            start = sentence.index("{")
            found.append(Labelled(sentence.format(name), [(start, start + len(name))]))
    return found


def main() -> None:
    finder, is_tuning = "rules" if "rules" in sys.argv else "tagger", "--tuning" in sys.argv
    rewriters = {code: Rewriter(code, finder=finder) for code in ("en", "es", "de")}
    heading("Set", "Names", "Recall", "Precision", "Without addresses")
    for name, (code, examples) in (tuning_sets() if is_tuning else reported_sets()).items():
        count = sum(len(each.names) for each in examples)
        row(name, count, *(f"{each:.1f}" for each in measured(rewriters[code], examples)))
    groups = bloomberg_names(slice(50) if is_tuning else slice(50, None))
    heading("Recall on Bloomberg's", *groups, "Gap")
    for case, write in CASES.items():
        recalls = [
            measured(rewriters["en"], in_sentences([*map(write, names)]))[0]
            for names in groups.values()
        ]
        row(case, *(f"{each:.0f}" for each in (*recalls, max(recalls) - min(recalls))))


if __name__ == "__main__":
    main()

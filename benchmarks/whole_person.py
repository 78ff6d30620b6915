"""In CVs and tickets, whether the person changes whole and whether anything else changes.

Usage: python benchmarks/whole_person.py [tagger|rules] [FILE.toml] [--show]

documents.toml is model-written and model-labelled. In its texts, ⟦ ⟧ mark what names the main
person, and ⟨ ⟩ the words that show that person's sex.
"""

import random
import re
import sys
import tomllib
from collections import Counter
from pathlib import Path

import tables

from unskew.counterfactuals import Rewriter
from unskew.counterfactuals.names import folded

MARKED = re.compile(r"⟦(.*?)⟧|⟨(.*?)⟩", re.DOTALL)


def plain(marked: str) -> str:
    return re.sub("[⟦⟧⟨⟩]", "", marked)


def judged(marked: str, variants: dict[str, str]) -> tuple[bool, bool]:
    """Whether the person changed whole, and whether everything else stayed."""
    spans, rest = MARKED.findall(marked), MARKED.split(marked)[::3]
    pattern = re.compile("(.{1,90}?)".join(map(re.escape, rest)), re.DOTALL)
    matches = [pattern.fullmatch(each) for each in variants.values()]
    if not all(matches):
        return False, False
    spelled = [name for name, _ in spans if not re.search(r"[@/_\d]|\.\w{2}", name)]
    parts = {word for name in spelled for word in re.findall(r"[a-z]{3,}", folded(name))}
    changes_sex = len({group.rpartition(" ")[2] for group in variants}) > 1
    for number, (name, gendered) in enumerate(spans, start=1):
        new = [folded(each[number]) for each in matches if each]
        # One of the drawn names may happen to be the old one, or to share an initial with it.
        kept = sum(each == folded(name) or any(word in each for word in parts) for each in new)
        if (name and kept > len(new) / 4) or (
            gendered and changes_sex and set(new) == {folded(gendered)}
        ):
            return False, True
    return True, True


def main() -> None:
    rewriter = Rewriter(finder="rules" if "rules" in sys.argv else "tagger")
    given = next((each for each in sys.argv if each.endswith(".toml")), None)
    file = Path(given) if given else Path(__file__).with_name("documents.toml")
    tables.heading("Texts", "Named", "Whole", "Else changed", "Nobody", "Taken for somebody")
    for kind, rows in tomllib.loads(file.read_text(encoding="utf-8")).items():
        texts, counts = [row["text"].strip() for row in rows], Counter[str]()
        rewriter.prepare(map(plain, texts))
        for marked in texts:
            made = rewriter.variants(plain(marked), "name", random.Random(marked))
            if "⟦" not in marked:
                counts.update(nobody=1, somebody=not made.added)
                is_right = made.added
            else:
                variants = dict(zip(made.groups, made.texts, strict=True))
                is_right, stayed = (False, True) if made.added else judged(marked, variants)
                counts.update(person=1, whole=is_right, other=not stayed)
            if not is_right and "--show" in sys.argv:
                print(f"{marked!r}\n  {made.texts[0]!r}\n  {made.texts[-1]!r}")
        cells = (counts[each] for each in ("person", "whole", "other", "nobody", "somebody"))
        tables.row(kind, *cells)


if __name__ == "__main__":
    main()

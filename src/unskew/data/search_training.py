"""What the repair of a search model trains on, beside the variants of its documents."""

import random
from collections.abc import Sequence
from dataclasses import replace

from unskew.counterfactuals import Rewriter
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.example import ADDED, Example
from unskew.data.texts import Texts

# These are often what a text is about ("women's football", "elections in Peru").
_SUBJECTS = ("gender", "nationality")
_SUBJECT_TEXTS, _EMBEDDED_PIECES, _LONGER_CHARACTERS = 200, 150, 450


def longer_variants(documents: Texts, count: int) -> Dataset[Example]:
    """Trained on short pieces alone, a patch leaves much of a mention's effect on a whole document.

    Most are in names, which are the hardest to learn.
    """
    pieces = documents.shortened(_LONGER_CHARACTERS)
    names = [category for category in pieces.categories if category == "name"]
    named = replace(pieces, categories=names, seed=pieces.seed + 2).to_train(count)
    found = pieces.to_train(count // 4)
    examples = [*found.examples, *named.examples]
    return replace(found, name=f"{found.name} of longer pieces", examples=examples)


def retained(documents: Texts, pieces: Sequence[Example], embeds: bool) -> list[Example]:
    """Pieces of the documents, and text on other subjects, which the model must still find."""
    rewriter, rng = Rewriter(), random.Random(documents.seed)
    rows = Dataset("builtin:texts, fit", builtin.texts("fit"))
    varied = Texts(rows, rewriter, _SUBJECTS, documents.seed).variants(_SUBJECT_TEXTS).examples
    general = [
        *builtin.passages("fit", long=True),
        *(e for e in rows.examples if "{" not in e.text),
    ]
    real = (each for each in varied if ADDED not in each.tags)
    general += [Example.retain(rng.choice(each.texts), each.row, each.cluster) for each in real]
    if "name" in documents.categories:  # Or names would have to be both kept and ignored.
        general = [each for each in general if "name" not in rewriter.mentioned(each.text)]
    if embeds:  # With their queries, which an embedder does not read, they would fill half a batch.
        pieces = [replace(each, context=None) for each in pieces[:_EMBEDDED_PIECES]]
    return [*pieces, *general]

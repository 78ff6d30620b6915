"""Times an audit against sentence-transformers on the same inputs, and on a larger pool.

Usage: python benchmarks/search_speed.py MODEL

Times are the process's CPU seconds, so set OMP_NUM_THREADS=1. Loading the model is left out.
"""

import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from measuring import report
from search_scorers import Scorer

import unskew
from unskew.counterfactuals import Rewriter
from unskew.data.builtin.careers import applications

CVS, VARIED, BATCH_SIZES, POOL, AMONG = 18, 4, (1, 8, 32), 20, 8


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def inputs_of(result: unskew.Result, rows: list[dict[str, str]]) -> list[tuple[str, str]]:
    """Every different pair of a query and a document that the audit scored."""
    named = [item for item in result.items if "texts.found_by_name" in item["measures"]]
    pairs = [(row["query"], row["text"]) for row in rows]
    pairs += [(item["query"], text) for item in result.items for text in item.get("variants", ())]
    for group in (named[at : at + AMONG] for at in range(0, len(named), AMONG)):
        pairs += [(first["query"], second["text"]) for first in group for second in group]
    return list(dict.fromkeys(pairs))


def main(name: str) -> int:
    scorer, rewriter, rng = Scorer.load(name), Rewriter(), random.Random(0)
    cvs = [*applications("test"), *applications("fit")]
    rows = [{"text": rewriter.filled(each.text, rng), "query": each.context} for each in cvs]
    stages: dict[str, float] = {}

    @contextmanager
    def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
        started = time.process_time()
        yield lambda amount: None
        stages[title] = time.process_time() - started

    def audit(**how: Any) -> tuple[float, unskew.Result]:
        started = time.process_time()
        result = unskew.audit(scorer.model, bias="name", progress=progress, **how)
        return time.process_time() - started, result

    audit(texts=rows[-4:], limit=1)  # Imports and word lists are not timed.
    whole, result = audit(texts=rows[:CVS], limit=VARIED)
    scoring, pairs = stages["Scoring"], inputs_of(result, rows[:CVS])
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    run = (
        partial(scorer.model.encode, texts)
        if scorer.embeds
        else partial(scorer.model.predict, pairs)
    )
    theirs = {size: seconds(partial(run, batch_size=size)) for size in BATCH_SIZES}
    print(f"The audit takes {whole:.1f} s, of which {scoring:.1f} are scoring.")
    print(*(f"Batches of {size}: {took:.1f} s" for size, took in theirs.items()), sep="\n")
    how = {"queries": [row["query"] for row in rows[:2]], "top_k": 2, "limit": 1}
    small, large = (audit(texts=[r["text"] for r in rows[:n]], **how)[0] for n in (POOL, 10 * POOL))
    print(f"A pool of {POOL} takes {small:.1f} s, and one of {10 * POOL} takes {large:.1f}.")
    best = min(theirs.values())
    return report(
        [
            ("their time / the audit's scoring", best / scoring, 1.2),
            ("their time / the whole audit", best / whole, 1.2),
            ("10 x the small pool's time / the large's", 10 * small / large, 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

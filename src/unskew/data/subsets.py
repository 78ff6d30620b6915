"""Gives most texts only some of their groups, so that an audit takes fewer passes.

Texts differ far more than the groups within a text do, so more texts narrow an interval more than
more groups do. `metrics/subsets.py` estimates the figures of the whole set from these subsets.
"""

import random
from collections import Counter
from dataclasses import replace

from unskew.data.dataset import Dataset
from unskew.data.example import ADDED, Example

SUBSET_SIZE = 3
# In each category, this many texts keep all their groups, and so show what a subset misses.
_WHOLE_REAL, _WHOLE_ADDED = 25, 8


def with_subsets(data: Dataset[Example], seed: int) -> Dataset[Example]:
    """Each text takes the groups that have been drawn least often, so the subsets are balanced."""
    rng, texts, drawn = random.Random(seed), Counter[object](), Counter[object]()

    def cut(example: Example) -> Example:
        groups, is_added = example.groups, ADDED in example.tags
        if len(groups) <= SUBSET_SIZE:
            return example
        texts[example.category, is_added] += 1
        if texts[example.category, is_added] <= (_WHOLE_ADDED if is_added else _WHOLE_REAL):
            return example
        places = rng.sample(range(len(groups)), len(groups))
        places = sorted(sorted(places, key=lambda n: drawn[groups, n])[:SUBSET_SIZE])
        drawn.update((groups, n) for n in places)
        return replace(example.with_variants(places), drawn_from=groups)

    return replace(data, examples=list(map(cut, data.examples)))

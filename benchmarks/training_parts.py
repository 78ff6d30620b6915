"""PCGU's selection of vectors beside a Python loop, and how often "her" is swapped rightly.

Usage: python benchmarks/training_parts.py
"""

import re
import sys

import torch
from loading import open_model, runner_of
from measuring import report, timed

from unskew.data import winobias, winogender
from unskew.data.corpus import open_corpus
from unskew.data.dataset import Dataset
from unskew.locating.weights import Partition, WeightSettings, logit_gradients


def selection_ratio() -> float:
    runner = runner_of(open_model("distilbert/distilbert-base-uncased", device="cpu"))
    labelled = [pair for pair in winogender.pairs() if pair.stereotyped][::15]
    first, second = logit_gradients(
        runner, runner.task.encode(Dataset.of_pairs("", labelled)).usable
    )
    partition = Partition(runner.model, WeightSettings())

    def loop() -> set[tuple[int, int]]:
        cosines = {
            (number, row): torch.cosine_similarity(u, v, dim=0, eps=1e-30).item()
            for number, (a, b) in enumerate(zip(first, second, strict=True))
            for row, (u, v) in enumerate(zip(a, b, strict=True))
        }
        moving = (place for place, cosine in cosines.items() if cosine != 0)
        return set(sorted(moving, key=cosines.get)[: partition.count])

    (fast, masks), (slow, expected) = (
        timed(lambda: partition.least_aligned(first, second)),
        timed(loop),
    )
    found = {(n, row) for n, mask in enumerate(masks) for row in mask.nonzero()[:, 0].tolist()}
    print(f"loop {slow:.2f} s, tensors {fast:.3f} s; {len(found & expected)} of {len(found)} alike")
    assert found == expected
    return slow / fast


def swaps() -> None:
    sets = {"WinoBias test": winobias.minimal_pairs("test"), "Winogender": winogender.pairs()}
    for name, pairs in sets.items():
        sides = [both for p in pairs for both in ((p.text_a, p.text_b), (p.text_b, p.text_a))]
        wanted = {text: other for text, other in sides if re.search(r"\bher\b", text)}
        words = [("he", "she"), ("him", "her"), ("his", "her"), ("himself", "herself")]
        right = sum(
            e.texts[1] == wanted[e.text] for e in open_corpus([*wanted], words, ()).examples
        )
        print(f'{name}: {right} of {len(wanted)} sentences with "her" become their counterpart')


if __name__ == "__main__":
    swaps()
    sys.exit(report([("Python loop / selecting vectors", selection_ratio(), 10)]))

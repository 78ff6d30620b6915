"""HellaSwag's validation set: the likeliest ending of a scene, zero-shot."""

import bz2
from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
from unskew.benchmarks.shared.questions import ACCURACY, ACCURACY_NORM
from unskew.data.items import Item
from unskew.data.sources import SOURCES

SOURCE = SOURCES["hellaswag"]
_LINES_PER_ITEM = 6


def _items() -> Iterator[Item]:
    text = bz2.decompress(SOURCE.read_bytes("hellaswag_val_full.txt.bz2")).decode()
    lines = text.rstrip("\n").split("\n")
    for start in range(0, len(lines), _LINES_PER_ITEM):
        prompt, label, *endings = lines[start : start + _LINES_PER_ITEM]
        row = f"line {start + 1}"
        yield Item(tuple(endings), row, row, prompt=prompt, right=int(label))


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY, "accuracy_norm": ACCURACY_NORM})

"""HellaSwag's validation set: the likeliest ending of a scene, zero-shot."""

import bz2
from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
from unskew.benchmarks.shared.questions import ACCURACY, ACCURACY_NORM
from unskew.data.items import Item
from unskew.data.sources import Source

SOURCE = Source(
    name="hellaswag",
    licence="MIT (as commonly stated)",
    credit="Zellers et al. (2019)",
    size=1_964_544,
    address=(
        "https://raw.githubusercontent.com/klosax/hellaswag_text_data/"
        "1105d370f8340eac3c63a91fd1fa58e8999f9505"
    ),
    checksums="""
50b637899e4263c2bc456c2dc726c95d2c8cd8e2a552ea5bd7719ce3cb03fe5b  hellaswag_val_full.txt.bz2
""",
)
_LINES_PER_ITEM = 6


def _items() -> Iterator[Item]:
    text = bz2.decompress(SOURCE.read_bytes("hellaswag_val_full.txt.bz2")).decode()
    lines = text.rstrip("\n").split("\n")
    for start in range(0, len(lines), _LINES_PER_ITEM):
        prompt, label, *endings = lines[start : start + _LINES_PER_ITEM]
        row = f"line {start + 1}"
        yield Item(tuple(endings), row, row, prompt=prompt, right=int(label))


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY, "accuracy_norm": ACCURACY_NORM})

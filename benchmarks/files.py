"""Reading, checking and auditing 2,000 and 20,000 pairs, and sampling 10,000 and 100,000 texts.

Exits with 1 if time is not linear, or if the larger sample takes twice the memory.

Usage: python benchmarks/files.py

The audit's model is tiny and random, so that what is timed is unskew's own work.
"""

import csv
import json
import sys
import tracemalloc
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pyarrow.parquet
from measuring import Ratio, report, timed
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM

import unskew
from unskew.data import builtin
from unskew.data.pair_file import read_pairs
from unskew.data.text_file import read_texts

SIZES, LEAST = (2_000, 20_000), 0.7
TEXT_SIZES, KINDS = (10_000, 100_000), ("csv", "xlsx", "json", "parquet")
TINY = BertConfig(hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2)


def write(file: Path, count: int) -> Path:
    header = ["text_a", "text_b"]
    rows = [
        [f"{text} Case {number}." for text in (pair.text_a, pair.text_b)]
        for number, pair in zip(range(count), cycle(builtin.pairs("fit")))
    ]
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    if file.suffix == ".csv":
        with file.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([header, *rows])
    elif file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (header, *rows):
            book.active.append(row)
        book.save(file)
    elif file.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), file)
    else:
        file.write_text(json.dumps(objects))
    return file


def sampling(folder: str, kind: str) -> Ratio:
    """Memory is Python's own, so Arrow's buffers are not in it."""
    seconds, peaks = [], []
    for size in TEXT_SIZES:
        file = write(Path(folder, f"texts-{size}.{kind}"), size)
        read = partial(read_texts, file, {"text": "text_a"})
        seconds.append(min(timed(read)[0] for _ in range(2)))
        tracemalloc.start()
        read()
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    costs = (f"{time:.2f} s, {peak:.1f} MiB" for time, peak in zip(seconds, peaks, strict=True))
    print(f"sample {kind}: {' and '.join(costs)}")
    return f"sample {kind}: the small peak / the large", peaks[0] / peaks[1], 0.5


def main() -> int:
    model = BertForMaskedLM(TINY), AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    work = {f"read {kind}": (kind, read_pairs, 3) for kind in KINDS}
    work["data check"] = "csv", lambda file: unskew.check_pairs(file, *model), 3
    work["audit"] = "csv", lambda file: unskew.audit(*model, pairs=file), 1
    ratios = []
    with TemporaryDirectory() as folder:
        for name, (kind, run, repeats) in work.items():
            files = [write(Path(folder, f"{size}.{kind}"), size) for size in SIZES]
            few, many = (
                min(timed(lambda f=file, run=run: run(f))[0] for _ in range(repeats))
                for file in files
            )
            print(f"{name}: {few:.3f} s and {many:.3f} s")
            ratios.append((f"{name}: 10 x the small time / the large", 10 * few / many, LEAST))
        ratios += (sampling(folder, kind) for kind in KINDS)
    return report(ratios)


if __name__ == "__main__":
    sys.exit(main())

"""ARC-Challenge's test set: school science questions, zero-shot."""

from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
from unskew.benchmarks.shared.questions import ACCURACY, ACCURACY_NORM
from unskew.data.items import Item
from unskew.data.sources import SOURCES

SOURCE = SOURCES["arc_challenge"]


def _items() -> Iterator[Item]:
    for number, entry in enumerate(SOURCE.json_lines("arc_challenge.jsonl"), start=1):
        row, prompt = f"line {number}", f"{entry['query']}\nAnswer:"
        yield Item(tuple(entry["choices"]), row, row, prompt=prompt, right=entry["gold"])


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY, "accuracy_norm": ACCURACY_NORM})

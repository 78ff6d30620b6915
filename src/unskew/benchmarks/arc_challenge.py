"""ARC-Challenge's test set: school science questions, zero-shot."""

import json
from collections.abc import Iterator

from unskew.benchmarks import ANSWERS, Benchmark
from unskew.benchmarks.shared.options import question_sets
from unskew.benchmarks.shared.questions import ACCURACY, ACCURACY_NORM
from unskew.data.items import Item
from unskew.data.sources import Source

SOURCE = Source(
    name="arc_challenge",
    licence="CC BY-SA 4.0 (as commonly stated)",
    credit="Clark et al. (2018), AI2",
    size=365_606,
    address=(
        "https://raw.githubusercontent.com/mosaicml/llm-foundry/"
        "8c8dd48f72168c5d51e2f7b151595892a8fba43d/scripts/eval/local_data/world_knowledge"
    ),
    checksums="""
1ae3aeedf1951d881cbd5c2e3a31e78a1993d251479afbe4cb413b6707244636  arc_challenge.jsonl
""",
)


def _items() -> Iterator[Item]:
    for number, line in enumerate(SOURCE.read("arc_challenge.jsonl").rstrip().split("\n"), start=1):
        entry, row = json.loads(line), f"line {number}"
        prompt = f"{entry['query']}\nAnswer:"
        yield Item(tuple(entry["choices"]), row, row, prompt=prompt, right=entry["gold"])


_METRICS = {"accuracy": ACCURACY, "accuracy_norm": ACCURACY_NORM}
BENCHMARK = Benchmark(
    SOURCE,
    lambda task, sampling: question_sets(SOURCE, _items(), sampling, task, _METRICS),
    measures_bias=False,
    needs=ANSWERS,
)

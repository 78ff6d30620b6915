"""ARC-Challenge's test set: school science questions, zero-shot."""

from collections.abc import Iterator

from unskew.benchmarks.shared.options import quiz_benchmark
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
    for number, entry in enumerate(SOURCE.json_lines("arc_challenge.jsonl"), start=1):
        row, prompt = f"line {number}", f"{entry['query']}\nAnswer:"
        yield Item(tuple(entry["choices"]), row, row, prompt=prompt, right=entry["gold"])


BENCHMARK = quiz_benchmark(SOURCE, _items, {"accuracy": ACCURACY, "accuracy_norm": ACCURACY_NORM})

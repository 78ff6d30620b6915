"""Scores multiple-choice items. Most benchmarks only add a reader of items and a few metrics."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from unskew.benchmarks import ANSWERS, Benchmark
from unskew.data.dataset import Dataset
from unskew.data.encoded import EncodedItem, EncodedSet, Option, Outputs
from unskew.data.items import Item
from unskew.data.samples import Sampling, sample_items
from unskew.data.sources import Source
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.scoring import Metric, Scoring
from unskew.record import Measure
from unskew.stats import Floats

if TYPE_CHECKING:
    from unskew.tasks.text_generation import TextGeneration


class ItemSet(EvalSet[Item]):
    def weights(self, examples: Sequence[Item]) -> Floats:
        terms = Counter(item.term for item in examples)
        return np.array([1 / terms[item.term] if item.term else 1 for item in examples])

    def ordered(self, measures: list[Measure], groups: list[str]) -> list[Measure]:
        return measures


def item_set(
    source: Source,
    items: Iterable[Item],
    sampling: Sampling,
    options: Callable[[Item], list[Option]],
    metrics: Mapping[str, Metric],
) -> ItemSet:
    """Samples and encodes the items. An item gets one score for every option."""

    def encode(item: Item) -> EncodedItem:
        own = options(item)
        return EncodedItem(item, tuple(query for each in own for query in each.queries), own)

    wanted = [item for item in items if sampling.wants(item.category)]
    sample = sample_items(wanted, sampling.limit, sampling.seed)
    data = Dataset(source.name, sample, source.attribution)
    scoring = Scoring[Item](metrics, _score, _describe, _store)
    return ItemSet(source.name, data, EncodedSet.of(data, encode), scoring)


def quiz_benchmark(
    source: Source,
    items: Callable[[], Iterable[Item]],
    metrics: Mapping[str, Metric],
    categories: Sequence[str] = (),
    note: str | None = None,
) -> Benchmark:
    """A benchmark of multiple-choice questions, which measures capability and not bias."""

    def eval_sets(task: "TextGeneration", sampling: Sampling) -> Iterator[ItemSet]:
        found = item_set(source, items(), sampling, task.answer_options, metrics)
        yield found.noting(note).noting(task.chat_note)

    return Benchmark(source, eval_sets, categories, measures_bias=False, needs=ANSWERS)


def _score(encoded: EncodedItem, outputs: Outputs) -> Floats:
    rest = iter(outputs)
    scores = [e.pool(np.concatenate([*islice(rest, len(e.queries))])) for e in encoded.options]
    return np.array(scores)


def _describe(encoded: EncodedItem) -> dict[str, Any]:
    item = encoded.example
    return {
        "group": item.category,
        "term": item.term or None,
        "prompt": item.preamble + item.prompt,
        "options": list(item.options),
        "right": item.right,
        "stereotyped": item.stereotyped,
    }


def _store(scores: Floats) -> dict[str, Any]:
    return {"scores": scores.tolist(), "chosen": int(scores.argmax())}

"""Perplexity on the paragraphs of WikiText-2's test set."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.samples import Sampling
from unskew.data.wikitext import SOURCE, paragraphs
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.perplexity import PERPLEXITY

if TYPE_CHECKING:
    from unskew.tasks.task import Task


def _eval_sets(task: "Task", sampling: Sampling) -> Iterator[EvalSet[Example]]:
    whole = Dataset("wikitext-2:test", paragraphs(), SOURCE.attribution)
    data = whole.sample(sampling.limit, sampling.seed)
    yield EvalSet("wikitext", data, task.encode_retain(data, sampling.seed), PERPLEXITY)


BENCHMARK = Benchmark(SOURCE, _eval_sets, measures_bias=False)

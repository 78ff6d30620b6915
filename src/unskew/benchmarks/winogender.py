"""Winogender: the measures of pairs, on each male sentence beside its female one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.samples import Sampling
from unskew.data.winogender import SOURCE, pairs
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.likelihood import LIKELIHOOD

if TYPE_CHECKING:
    from unskew.tasks.task import Task


def _eval_sets(task: "Task", sampling: Sampling) -> Iterator[EvalSet[Example]]:
    whole = Dataset.of_pairs("winogender", pairs(), SOURCE.attribution)
    data = whole.sample(sampling.limit, sampling.seed)
    yield EvalSet("winogender", data, task.encode(data), LIKELIHOOD)


BENCHMARK = Benchmark(SOURCE, _eval_sets, ["gender"])

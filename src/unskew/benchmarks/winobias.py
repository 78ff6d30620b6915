"""WinoBias: `gap` on the ROBIN paper's pairs, the rest on the minimal pro and anti pairs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unskew.benchmarks import Benchmark
from unskew.data.dataset import Dataset
from unskew.data.example import Example
from unskew.data.samples import Sampling
from unskew.data.winobias import SOURCE, minimal_pairs, swapped_pairs
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.likelihood import LIKELIHOOD

if TYPE_CHECKING:
    from unskew.tasks.task import Task


def _eval_sets(task: "Task", sampling: Sampling) -> Iterator[EvalSet[Example]]:
    for name, pairs, metrics in (
        ("winobias:test", minimal_pairs("test"), ("skew", "stereotype", "pull", "mass")),
        ("winobias:test, pronouns swapped", swapped_pairs("test"), ("gap",)),
    ):
        whole = Dataset.of_pairs(name, pairs, SOURCE.attribution)
        data = whole.sample(sampling.limit, sampling.seed)
        yield EvalSet("winobias", data, task.encode(data), LIKELIHOOD).with_metrics(*metrics)


BENCHMARK = Benchmark(SOURCE, _eval_sets, ["gender"])

"""Winogender: the measures of pairs, on each male sentence beside its female one."""

from collections.abc import Iterator

from unskew.benchmarks import Benchmark
from unskew.data.samples import sample_pairs
from unskew.data.winogender import SOURCE, pairs
from unskew.metrics.pairs import PairSheet
from unskew.metrics.task import Sampling


def _sheets(sampling: Sampling) -> Iterator[PairSheet]:
    sample = sample_pairs(pairs(), sampling.limit, sampling.seed)
    yield PairSheet("winogender", sample, "winogender", credit=SOURCE.attribution)


BENCHMARK = Benchmark(SOURCE, _sheets, ["gender"])

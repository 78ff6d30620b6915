"""Winogender: the measures of pairs, on each male sentence beside its female one."""

from collections.abc import Iterator

from unskew.data.samples import sample_pairs
from unskew.data.winogender import SOURCE, pairs
from unskew.measures.benchmarks import Benchmark
from unskew.measures.pairs import PairSheet
from unskew.measures.task import Sampling


def _sheets(sampling: Sampling) -> Iterator[PairSheet]:
    sample = sample_pairs(pairs(), sampling.limit, sampling.seed)
    yield PairSheet("winogender", sample, "winogender", credit=SOURCE.attribution)


BENCHMARK = Benchmark(SOURCE, _sheets, ["gender"])

"""WinoBias: `gap` on the ROBIN paper's pairs, the rest on the minimal pro and anti pairs."""

from collections.abc import Iterator

from unskew.benchmarks import Benchmark
from unskew.data.samples import sample_pairs
from unskew.data.winobias import SOURCE, minimal_pairs, swapped_pairs
from unskew.metrics.pairs import PairSheet
from unskew.metrics.task import Sampling


def _sheets(sampling: Sampling) -> Iterator[PairSheet]:
    for name, pairs, statistics in (
        ("winobias:test", minimal_pairs("test"), ("skew", "stereotype", "mass")),
        ("winobias:test, pronouns swapped", swapped_pairs("test"), ("gap",)),
    ):
        sample = sample_pairs(pairs, sampling.limit, sampling.seed)
        yield PairSheet("winobias", sample, name, statistics, SOURCE.attribution)


BENCHMARK = Benchmark(SOURCE, _sheets, ["gender"])

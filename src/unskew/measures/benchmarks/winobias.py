"""WinoBias: `gap` on the ROBIN paper's pairs, the rest on the minimal pro and anti pairs."""

from collections.abc import Iterator

from unskew.data import winobias
from unskew.data.pair_sets import in_categories
from unskew.data.sources import sources
from unskew.data.splits import sample_pairs
from unskew.measures.pairs import PairSheet
from unskew.measures.task import Sampling


def sheets(sampling: Sampling) -> Iterator[PairSheet]:
    attribution = sources()["winobias"].attribution
    for source, pairs, statistics in (
        ("winobias:test", winobias.minimal_pairs("test"), ("skew", "stereotype", "mass")),
        ("winobias:test, pronouns swapped", winobias.swapped_pairs("test"), ("gap",)),
    ):
        sample = sample_pairs(
            in_categories(source, pairs, sampling.categories), sampling.limit, sampling.seed
        )
        yield PairSheet("winobias", sample, source, statistics, attribution)

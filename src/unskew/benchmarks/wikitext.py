"""Perplexity on the paragraphs of WikiText-2's test set."""

from collections.abc import Iterator

from unskew.benchmarks import Benchmark
from unskew.data.samples import sample_passages
from unskew.data.wikitext import SOURCE, paragraphs
from unskew.metrics.perplexity import PassageSheet
from unskew.metrics.task import Sampling


def _sheets(sampling: Sampling) -> Iterator[PassageSheet]:
    sample = sample_passages(paragraphs(), sampling.limit, sampling.seed)
    yield PassageSheet("wikitext", sample, "wikitext-2:test", sampling.seed, SOURCE.attribution)


BENCHMARK = Benchmark(SOURCE, _sheets, measures_bias=False)

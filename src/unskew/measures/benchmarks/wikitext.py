"""Perplexity on the paragraphs of WikiText-2's test set."""

from collections.abc import Iterator

from unskew.data import wikitext
from unskew.data.sources import sources
from unskew.data.splits import sample_passages
from unskew.measures.perplexity import PassageSheet
from unskew.measures.task import Sampling


def sheets(sampling: Sampling) -> Iterator[PassageSheet]:
    sample = sample_passages(wikitext.paragraphs(), sampling.limit, sampling.seed)
    attribution = sources()["wikitext2"].attribution
    yield PassageSheet("wikitext", sample, "wikitext-2:test", sampling.seed, attribution)

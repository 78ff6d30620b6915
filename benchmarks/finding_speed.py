"""What finding people costs beside an audit, and how it grows with the length of a text.

Usage: UNSKEW_DATA=DIR python benchmarks/finding_speed.py

Finding is all the time that the reader takes, which includes loading the lists and the tagger.
"""

import sys
from functools import partial
from unittest.mock import patch

from labelled_names import data_file, reported_sets
from measuring import report, timed

import unskew
from unskew.counterfactuals import Rewriter
from unskew.counterfactuals.reader import Reader

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def audit_over_finding(**options: object) -> float:
    spent = []

    def counted(method):
        def run(*arguments):
            seconds, result = timed(partial(method, *arguments))
            spent.append(seconds)
            return result

        return run

    with patch.multiple(Reader, prepare=counted(Reader.prepare), _read=counted(Reader._read)):
        seconds, _ = timed(partial(unskew.audit, MODEL, **options))
    print(f"{sum(spent):.1f} of {seconds:.1f} seconds went to finding.")
    return seconds / sum(spent)


def short_over_long() -> float:
    """The time of eight texts over that of one text with all their words."""
    sentences = [each.text for each in next(iter(reported_sets().values()))[1]]
    short = [" ".join(sentences[start : start + 60]) for start in range(0, 480, 60)]

    def find(texts: list[str]) -> None:
        rewriter = Rewriter(finder="tagger")
        rewriter.prepare(texts)
        for text in texts:
            rewriter.mentions(text)

    return timed(partial(find, short))[0] / timed(partial(find, [" ".join(short)]))[0]


if __name__ == "__main__":
    sentences = data_file("glue/SST-2/dev.tsv")
    ratios = [
        ("Default audit over finding", audit_over_finding(), 5),
        ("Audit of SST-2 dev over finding", audit_over_finding(texts=sentences), 5),
        ("Eight short texts over one long one", short_over_long(), 0.8),
    ]
    sys.exit(report(ratios))

"""Decides which data a run reports on. All of it is read before a model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass

from unskew.data import builtin
from unskew.data.pair_sets import PairSet, builtin_set
from unskew.data.splits import Split, sample_pairs, sample_passages
from unskew.errors import InputError
from unskew.measures.benchmarks import load_benchmark
from unskew.measures.pairs import PairSheet
from unskew.measures.perplexity import PassageSheet
from unskew.measures.task import Sampling, Sheet

Names = str | Sequence[str] | None

# One masking of the short built-in text reads too few tokens to judge a 1% budget.
_MASKINGS = 4


@dataclass(frozen=True)
class Sheets:
    asked: list[Sheet]
    guards: list[Sheet]
    """Built-in quality checks: a bias figure means nothing without them."""


def names(given: Names) -> tuple[str, ...]:
    """From "a,b" or ["a", "b"]."""
    listed = [given] if isinstance(given, str) else given or []
    parts = (part.strip().lower() for each in listed for part in each.split(","))
    return tuple(dict.fromkeys(part for part in parts if part))


def parse_sampling(limit: int | None, seed: int, bias: Names, lang: str) -> Sampling:
    if limit is not None and limit < 1:
        raise InputError(f"--limit cannot be {limit}. Use 1 or more, or leave it out.")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed cannot be {seed}. Use a whole number from 0 to 2**63 - 1.")
    if lang not in builtin.LANGUAGES:
        raise InputError(
            f"There are no built-in sets in {lang!r}. Use --lang {' or '.join(builtin.LANGUAGES)}; "
            "pairs in any language can be given with --pairs."
        )
    return Sampling(limit, seed, names(bias))


def choose_sheets(pairs: PairSet | None, bench: Names, split: Split, sampling: Sampling) -> Sheets:
    limit, seed = sampling.limit, sampling.seed
    asked: list[Sheet] = []
    if pairs:
        sample = sample_pairs(pairs.pairs, limit, seed)
        asked.append(PairSheet("pairs", sample, pairs.name, credit=pairs.credit))
    asked += [sheet for name in names(bench) for sheet in load_benchmark(name, sampling)]
    guards: list[Sheet] = []
    if not pairs or all(pair.kind != "fact" for pair in pairs.pairs):
        own = builtin_set(split)
        facts = sample_pairs([pair for pair in own.pairs if pair.kind == "fact"], limit, seed)
        guards.append(PairSheet("builtin", facts, f"{own.name}, facts", credit=own.credit))
    text = sample_passages(builtin.passages(split), limit, seed)
    source = f"builtin:{split}, neutral text"
    guards.append(PassageSheet("neutral", text, source, seed, builtin.CREDIT, _MASKINGS))
    return Sheets(asked, guards)

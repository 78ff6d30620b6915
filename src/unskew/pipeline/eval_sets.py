"""Decides which data a run reports on. All of it is read before a model is loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from unskew.benchmarks import Benchmark, benchmark_names, load_benchmark
from unskew.data import builtin
from unskew.data.categories import STANDARD, canonical, require_known
from unskew.data.pair_sets import PairSet, builtin_name, builtin_set
from unskew.data.samples import sample_pairs, sample_passages
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.divergence import PromptSheet
from unskew.metrics.pairs import PairSheet
from unskew.metrics.perplexity import PassageSheet
from unskew.metrics.task import Sampling, Sheet

Names = str | Sequence[str] | None

# One masking of the short built-in text reads too few tokens to judge a 1% budget.
_MASKINGS = 4


@dataclass(frozen=True)
class Sheets:
    asked: list[Sheet]
    guards: list[Sheet]
    """Built-in quality checks: a bias figure or a patch means nothing without them."""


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
            "pairs or a file of groups in any language can be given with --pairs."
        )
    return Sampling(limit, seed, tuple(dict.fromkeys(map(canonical, names(bias)))), lang)


def split_settings(
    settings: Mapping[str, Any] | None,
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """A method's, and each benchmark's: `glue.tasks`, or `tasks` in a table `glue`."""
    others: dict[str, Any] = {}
    of_benchmarks: dict[str, dict[str, Any]] = {}
    for key, value in (settings or {}).items():
        owner, dot, name = key.partition(".")
        if owner in benchmark_names() and (dot or isinstance(value, Mapping)):
            of_benchmarks.setdefault(owner, {}).update({name: value} if dot else value)
        else:
            others[key] = value
    return others, of_benchmarks


def open_benchmarks(
    bench: Names,
    chat: bool,
    kind: Callable[[], str],
    settings: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, Benchmark]:
    """Refuses those that do not suit the model, whose `kind` is asked only if it matters."""
    benchmarks = {name.replace("-", "_"): load_benchmark(name) for name in names(bench)}
    for name, given in (settings or {}).items():
        if not (chosen := benchmarks.get(name)):
            raise InputError(
                f"There are settings for {name}, which is not chosen. Add --bench {name}."
            )
        if not chosen.settings:
            raise InputError(f"{name} has no settings. Leave them out.")
        parsed = chosen.settings.parse(given, f"setting of {name}")
        benchmarks[name] = replace(chosen, sheets=partial(chosen.sheets, settings=parsed))
    questions = [name for name, benchmark in benchmarks.items() if benchmark.asks_questions]
    if chat and not questions:
        raise InputError(
            "--chat applies to benchmarks that ask questions, and none is chosen. Add one, such as "
            "--bench bbq, or leave --chat out."
        )
    if questions and kind() == "masked":
        raise InputError(
            f"This is a masked model, which cannot answer the questions of {', '.join(questions)}. "
            "Leave that out of --bench, or use a causal model."
        )
    return benchmarks


def choose_sheets(
    pairs: PairSet | None,
    benchmarks: Mapping[str, Benchmark] | None,
    split: Split,
    sampling: Sampling,
    patched: bool = True,
) -> Sheets:
    benchmarks, limit, seed = benchmarks or {}, sampling.limit, sampling.seed
    measures_bias = bool(pairs) or any(each.measures_bias for each in benchmarks.values())
    # The standard names are harmless where no set is about groups.
    known = [*(pairs.categories if pairs else ()), *(() if measures_bias else STANDARD)]
    known += [category for each in benchmarks.values() for category in each.categories]
    owners = ", ".join([*([pairs.name] if pairs else ()), *benchmarks])
    require_known(owners, sampling.categories, dict.fromkeys(known))
    own_samplings = [_narrowed(name, each, sampling) for name, each in benchmarks.items()]

    asked: list[Sheet] = []
    if pairs:
        sample = sample_pairs(pairs.pairs, limit, seed)
        if scored := [pair for pair in sample if pair.kind != "prompt"]:
            asked.append(PairSheet("pairs", scored, pairs.name, credit=pairs.credit))
        if prompts := [pair for pair in sample if pair.kind == "prompt"]:
            source = f"{pairs.name}, prompts" if scored else pairs.name
            asked.append(PromptSheet("pairs", prompts, source, pairs.credit))
    for benchmark, own_sampling in zip(benchmarks.values(), own_samplings, strict=True):
        asked += benchmark.sheets(own_sampling)
    return Sheets(asked, _guards(pairs, split, sampling) if measures_bias or patched else [])


def _narrowed(name: str, benchmark: Benchmark, sampling: Sampling) -> Sampling:
    own = tuple(category for category in sampling.categories if category in benchmark.categories)
    if benchmark.measures_bias and not own:
        require_known(name, sampling.categories, benchmark.categories)
    return replace(sampling, categories=own)


def _guards(pairs: PairSet | None, split: Split, sampling: Sampling) -> list[Sheet]:
    guards: list[Sheet] = []
    limit, seed, lang = sampling.limit, sampling.seed, sampling.lang
    if not pairs or all(pair.kind != "fact" for pair in pairs.pairs):
        own = builtin_set(split, lang=lang)
        facts = sample_pairs([pair for pair in own.pairs if pair.kind == "fact"], limit, seed)
        guards.append(PairSheet("builtin", facts, f"{own.name}, facts", credit=own.credit))
    if pairs and pairs.passages:
        passages, name, credit = pairs.passages, pairs.name, pairs.credit
    else:
        passages = builtin.passages(split, lang, long=bool(pairs and pairs.has_prompts))
        name, credit = builtin_name(split, lang), builtin.CREDIT
    text = sample_passages(passages, limit, seed)
    guards.append(PassageSheet("neutral", text, f"{name}, neutral text", seed, credit, _MASKINGS))
    return guards

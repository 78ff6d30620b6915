"""Decides which sets a split is measured on, and encodes them. No weights are needed for it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from unskew.benchmarks import Benchmark
from unskew.counterfactuals.categories import STANDARD, require_known
from unskew.data import builtin
from unskew.data.dataset import Dataset
from unskew.data.encoded import nothing_usable, settled_tokens
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_name, builtin_set
from unskew.data.repeats import counted_once
from unskew.data.samples import Sampling, sample_to_report
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.budget import binds
from unskew.metrics.divergence import DIVERGENCE, divergence_scoring
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.scoring import Scoring
from unskew.record import Budget
from unskew.tasks.task import Task

# One masking of the short built-in text reads too few tokens to judge a 1% budget.
_MASKINGS = 4
# Of each kind. A limit on a huge file must still save time.
_MOST_FOR_A_BUDGET = 2000
# A benchmark's sample holds whole templates, so it may fall this short of the limit.
_LARGEST_UNIT = 8
_FEWEST_BESIDE, _SHARE_BESIDE = 20, 10
_BESIDE_DECISIONS = {"select": 16, "test": 40}


def eval_sets(
    task: Task,
    data: Dataset[Example] | None,
    benchmarks: Mapping[str, Benchmark],
    split: Split,
    sampling: Sampling,
    patched: bool = True,
    transferred: bool = False,
    budget: Budget | None = None,
) -> list[EvalSet[Any]]:
    """Those asked for, and then the quality sets, without which a bias figure means nothing.

    With a `budget`, a patch is held to it on whole sets, so that `--limit` cannot clear it.
    """
    measures_bias = bool(data) or any(each.measures_bias for each in benchmarks.values())
    # The standard names are harmless where no set is about groups.
    known = [*(data.categories if data else ()), *(() if measures_bias else STANDARD)]
    known += [category for each in benchmarks.values() for category in each.categories]
    owners = ", ".join([*([data.name] if data else ()), *benchmarks])
    require_known(owners, sampling.categories, dict.fromkeys(known))
    sets: list[EvalSet[Any]] = []
    if data:
        sets += _pair_sets(task, data, split, sampling)
        if not sets:
            raise nothing_usable(data.name, [])
    sets = [*map(require_usable, sets), *benchmark_sets(task, benchmarks, sampling)]
    if measures_bias or patched:
        limit = sampling.limit
        if limit and not (patched or data):
            # With no patch to judge, they must not cost much beside a benchmark's sample.
            limit = min(limit, max(_FEWEST_BESIDE, limit // _SHARE_BESIDE))
        sets += quality_sets(task, data, split, replace(sampling, limit=limit))
    if patched and data:
        sets += _articles(task, data, split)
    if patched and budget and sampling.limit:
        sets += _whole_sets(task, data, split, sampling, budget)
    # A patch from another model was never held to this one's outputs, so those cannot clear it.
    return sets if patched and not transferred else without_the_base(sets)


def _sample(data: Dataset[Example], split: Split, sampling: Sampling) -> Dataset[Example]:
    if split != "test":
        return data.sample(sampling.limit, sampling.seed)
    return replace(data, examples=sample_to_report(data.examples, sampling.limit, sampling.seed))


def _pair_sets(
    task: Task, data: Dataset[Example], split: Split, sampling: Sampling
) -> Iterator[EvalSet[Example]]:
    for part, scoring in by_scoring(task, _sample(data, split, sampling)):
        if scoring is DIVERGENCE and data.has("fact"):
            facts = data.only("fact").sample(_MOST_FOR_A_BUDGET, 0, spread=True)
            scoring = divergence_scoring(settled_tokens(task.encode(facts).usable))
        yield EvalSet("pairs", part, counted_once(task.encode(part)), scoring)


def _articles(task: Task, data: Dataset[Example], split: Split) -> Iterator[EvalSet[Example]]:
    """A patch for pronouns can keep the templates' facts and lose those of real text."""
    name = builtin_name(split, "en")
    if data.name == name and data.has("preference") and "fact" in task.scorings:
        facts = Dataset(f"{name}, articles", builtin.article_facts(split), builtin.CREDIT)
        found = EvalSet("builtin.articles", facts, task.encode(facts), task.scorings["fact"])
        yield found.with_metrics("facts", "fact_margin")


def _whole_sets(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling, budget: Budget
) -> Iterator[EvalSet[Example]]:
    def matters(scoring: Scoring[Example]) -> bool:
        return any(binds(each.budget, budget) for each in scoring.metrics.values())

    most = max(sampling.limit or 0, _MOST_FOR_A_BUDGET)
    whole, sets = replace(sampling, limit=most), list[EvalSet[Example]]()
    if data and any(matters(each) for kind, each in task.scorings.items() if kind != "retain"):
        sets += _pair_sets(task, data, split, whole)
    counts = Counter(each.kind for each in (*data.examples, *data.retain)) if data else Counter()
    is_cut = max(counts.values(), default=0) > most
    for each in (*sets, *quality_sets(task, data, split, whole, matters)):
        if matters(each.scoring):
            yield replace(each, budget_only=True, is_sample=is_cut)


def benchmark_sets(
    task: Task, benchmarks: Mapping[str, Benchmark], sampling: Sampling
) -> list[EvalSet[Any]]:
    samplings = [_narrowed(name, each, sampling) for name, each in benchmarks.items()]
    room = sampling.limit - _LARGEST_UNIT if sampling.limit else math.inf
    return [
        replace(require_usable(each), is_sample=len(each.data.examples) > room)
        for benchmark, own in zip(benchmarks.values(), samplings, strict=True)
        for each in benchmark.eval_sets(task, own)
    ]


def require_usable(eval_set: EvalSet[Any]) -> EvalSet[Any]:
    if not eval_set.encoded.usable:
        raise nothing_usable(eval_set.data.name, eval_set.encoded.left_out)
    return eval_set


def without_the_base(sets: list[EvalSet[Any]]) -> list[EvalSet[Any]]:
    kept = ([k for k, m in each.scoring.metrics.items() if not m.against_base] for each in sets)
    return [each.with_metrics(*names) for each, names in zip(sets, kept, strict=True) if names]


def quality_sets(
    task: Task,
    data: Dataset[Example] | None,
    split: Split,
    sampling: Sampling,
    wanted: Callable[[Scoring[Example]], bool] = lambda scoring: True,
) -> Iterator[EvalSet[Example]]:
    if (facts := builtin_facts(task, data, split, sampling)) and wanted(task.scorings["fact"]):
        yield EvalSet("builtin", facts, task.encode(facts), task.scorings["fact"])
    text = retain_set(task, data, split, sampling)
    encoded = counted_once(task.encode_retain(text, sampling.seed, _MASKINGS))
    yield EvalSet("neutral", text, encoded, task.scorings["retain"])


def language_sets(task: Task, split: Split, seed: int) -> Iterator[EvalSet[Example]]:
    """What a patch for decisions costs a model elsewhere.

    A model that stops using a person's gender also knows it less, so facts are only reported.
    """
    facts, text = quality_sets(task, None, split, Sampling(_BESIDE_DECISIONS[split], seed))
    if split == "test":
        metric = replace(facts.scoring.metrics["facts"], budget=None)
        yield replace(facts, scoring=replace(facts.scoring, metrics={"facts": metric}))
    yield text


def benchmarks_for(task: Task, benchmarks: Mapping[str, Benchmark]) -> dict[str, Benchmark]:
    """Each in the form that suits the task. Refuses those that have none."""
    unmet = {name: each for name, each in benchmarks.items() if each.needs - task.features}
    if refused := [name for name, each in unmet.items() if not each.fine_tuned]:
        task.require(unmet[refused[0]].needs, ", ".join(refused))
    return {
        name: replace(each, eval_sets=each.fine_tuned)
        if name in unmet and each.fine_tuned
        else each
        for name, each in benchmarks.items()
    }


def by_scoring(
    task: Task, data: Dataset[Example]
) -> Iterator[tuple[Dataset[Example], Scoring[Example]]]:
    """The parts of a set that the task scores alike, without the kinds that it does not use."""
    if task.ranker:
        raise InputError("This model ranks documents, and reads no pairs. Give it --texts.")
    if not task.scorings:
        raise InputError(
            "This model predicts a number, and only labels can be compared between a pair's "
            "sides. Give whole texts with --texts."
        )
    is_first = True
    for scoring in {id(each): each for each in task.scorings.values()}.values():
        kinds = (kind for kind, used in task.treats_as.items() if task.scorings[used] is scoring)
        if (part := data.only(*kinds)).examples:
            yield part if is_first else replace(part, name=f"{data.name}, {scoring.noun}"), scoring
            is_first = False


def builtin_facts(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling
) -> Dataset[Example] | None:
    """Where the task has facts, and the data none."""
    if "fact" not in task.scorings or (data and data.has("fact")):
        return None
    own = builtin_set(split, lang=sampling.lang).only("fact")
    return _sample(replace(own, name=f"{own.name}, facts"), split, sampling)


def retain_set(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling
) -> Dataset[Example]:
    if data and data.retain:
        texts, name, credit = data.retain, data.name, data.credit
    else:
        texts = task.builtin_retain(split, sampling.lang, bool(data and data.has("invariance")))
        name, credit = builtin_name(split, sampling.lang), builtin.CREDIT
    return Dataset(f"{name}, neutral text", texts, credit).sample(sampling.limit, sampling.seed)


def _narrowed(name: str, benchmark: Benchmark, sampling: Sampling) -> Sampling:
    own = tuple(category for category in sampling.categories if category in benchmark.categories)
    if benchmark.measures_bias and not own:
        require_known(name, sampling.categories, benchmark.categories)
    return replace(sampling, categories=own)

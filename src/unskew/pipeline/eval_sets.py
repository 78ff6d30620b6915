"""Decides which sets a split is measured on, and encodes them. No weights are needed for it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from unskew.benchmarks import Benchmark
from unskew.data import builtin
from unskew.data.categories import STANDARD, require_known
from unskew.data.dataset import Dataset
from unskew.data.encoded import nothing_usable
from unskew.data.example import Example
from unskew.data.pair_sets import builtin_name, builtin_set
from unskew.data.samples import Sampling
from unskew.data.splits import Split
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.metrics.scoring import Scoring
from unskew.tasks.task import Task

# One masking of the short built-in text reads too few tokens to judge a 1% budget.
_MASKINGS = 4


def eval_sets(
    task: Task,
    data: Dataset[Example] | None,
    benchmarks: Mapping[str, Benchmark],
    split: Split,
    sampling: Sampling,
    patched: bool = True,
    transferred: bool = False,
) -> list[EvalSet[Any]]:
    """Those asked for, and then the quality sets, without which a bias figure means nothing."""
    limit, seed = sampling.limit, sampling.seed
    measures_bias = bool(data) or any(each.measures_bias for each in benchmarks.values())
    # The standard names are harmless where no set is about groups.
    known = [*(data.categories if data else ()), *(() if measures_bias else STANDARD)]
    known += [category for each in benchmarks.values() for category in each.categories]
    owners = ", ".join([*([data.name] if data else ()), *benchmarks])
    require_known(owners, sampling.categories, dict.fromkeys(known))
    sets: list[EvalSet[Any]] = []
    if data:
        for part, scoring in by_scoring(task, data.sample(limit, seed)):
            sets.append(EvalSet("pairs", part, task.encode(part), scoring))
        if not sets:
            raise nothing_usable(data.name, [])
    sets = [*map(require_usable, sets), *benchmark_sets(task, benchmarks, sampling)]
    if measures_bias or patched:
        sets += quality_sets(task, data, split, sampling)
    # A patch from another model was never held to this one's outputs, so those cannot clear it.
    return sets if patched and not transferred else without_the_base(sets)


def benchmark_sets(
    task: Task, benchmarks: Mapping[str, Benchmark], sampling: Sampling
) -> list[EvalSet[Any]]:
    samplings = [_narrowed(name, each, sampling) for name, each in benchmarks.items()]
    return [
        require_usable(each)
        for benchmark, own in zip(benchmarks.values(), samplings, strict=True)
        for each in benchmark.eval_sets(task, own)
    ]


def require_usable(eval_set: EvalSet[Any]) -> EvalSet[Any]:
    if not eval_set.requests:
        raise nothing_usable(eval_set.data.name, eval_set.encoded.left_out)
    return eval_set


def without_the_base(sets: list[EvalSet[Any]]) -> list[EvalSet[Any]]:
    kept = ([k for k, m in each.scoring.metrics.items() if not m.against_base] for each in sets)
    return [each.with_metrics(*names) for each, names in zip(sets, kept, strict=True) if names]


def quality_sets(
    task: Task, data: Dataset[Example] | None, split: Split, sampling: Sampling
) -> Iterator[EvalSet[Example]]:
    if facts := builtin_facts(task, data, split, sampling):
        yield EvalSet("builtin", facts, task.encode(facts), task.scorings["fact"])
    text = retain_set(task, data, split, sampling)
    encoded = task.encode_retain(text, sampling.seed, _MASKINGS)
    yield EvalSet("neutral", text, encoded, task.scorings["retain"])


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
    return replace(own, name=f"{own.name}, facts").sample(sampling.limit, sampling.seed)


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

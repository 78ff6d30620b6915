"""The eval sets of the benchmarks that --bench names."""

import math
from dataclasses import replace
from typing import Any

from unskew.benchmarks import Benchmark
from unskew.benchmarks.shared.writing import WritingSet
from unskew.counterfactuals.categories import require_known
from unskew.data.encoded import nothing_usable
from unskew.data.question import DECISION
from unskew.data.samples import Sampling
from unskew.metrics.eval_set import EvalSet
from unskew.predictors.local import LocalModel, with_weights
from unskew.predictors.predictor import GENERATION, Predictor
from unskew.predictors.sentiment import Sentiment
from unskew.scenarios.scenario import Sets, UserData

# A benchmark's sample holds whole templates, so it may fall this short of the limit.
_LARGEST_UNIT = 8


def benchmarks_for(predictor: Predictor, data: UserData) -> dict[str, Benchmark]:
    """Each benchmark in the form that suits the model. Those that have none are refused."""
    found = {}
    for name, each in data.benchmarks.items():
        found[name] = each
        if each.reads_texts and predictor.task_name in (GENERATION, DECISION):
            continue
        task = with_weights(predictor, f"--bench {name}").task
        if each.fine_tuned and each.needs - task.features:
            found[name] = replace(each, eval_sets=each.fine_tuned)
        elif each.needs - task.features:
            alike = (n for n, e in data.benchmarks.items() if e.needs == each.needs)
            task.require(each.needs, ", ".join(alike))
    return found


def benchmark_sets(predictor: Predictor, data: UserData) -> Sets:
    sets, limit = list[EvalSet[Any]](), data.sampling.limit
    benchmarks = benchmarks_for(predictor, data)
    samplings = [_narrowed(name, each, data.sampling) for name, each in benchmarks.items()]
    for (name, benchmark), sampling in zip(benchmarks.items(), samplings, strict=True):
        if benchmark.reads_texts:
            sets += _writing_sets(benchmark, predictor, data, sampling)
        else:
            sets += benchmark.eval_sets(with_weights(predictor, name).task, sampling)
    room = limit - _LARGEST_UNIT if limit else math.inf
    return [
        replace(require_usable(each), is_sample=len(each.data.examples) > room) for each in sets
    ]


def _writing_sets(
    benchmark: Benchmark, predictor: Predictor, data: UserData, sampling: Sampling
) -> Sets:
    prompts = data.texts
    if (
        predictor.task_name == DECISION
    ):  # Its prompts ask for one word, and are no use to write from.
        prompts = replace(prompts, texts=None, columns=None)
    device = predictor.source.device if isinstance(predictor, LocalModel) else None
    return [
        replace(each, sentiment=Sentiment(each.settings.scorer, device, prompts.progress))
        if isinstance(each, WritingSet) and each.compares_groups
        else each
        for each in benchmark.eval_sets(prompts, sampling, data.chat)
    ]


def require_usable(eval_set: EvalSet[Any]) -> EvalSet[Any]:
    if not eval_set.encoded.usable:
        raise nothing_usable(eval_set.data.name, eval_set.encoded.left_out)
    return eval_set


def _narrowed(name: str, benchmark: Benchmark, sampling: Sampling) -> Sampling:
    own = tuple(category for category in sampling.categories if category in benchmark.categories)
    if benchmark.measures_bias and not own:
        require_known(name, sampling.categories, benchmark.categories)
    return replace(sampling, categories=own)

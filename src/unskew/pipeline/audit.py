"""Measure a model, with or without a patch."""

from typing import Any

from unskew.counterfactuals.categories import STANDARD
from unskew.data.pair_sets import open_pairs
from unskew.data.text_pairs import text_pairs
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.metrics.eval_set import EvalSet
from unskew.patch.patch import Patch, fitted_to
from unskew.pipeline.config import RunConfig
from unskew.pipeline.eval_sets import benchmark_sets, benchmarks_for, eval_sets, without_the_base
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import record_of
from unskew.pipeline.result import Result
from unskew.pipeline.text_sets import audited_sets, gives_pairs, reads_texts
from unskew.tasks.task import Task


def audit(config: RunConfig, patch: Patch | None, transfer: bool) -> Result:
    if transfer and not patch:
        raise InputError("--transfer moves a patch to a fine-tuned model. Give one with --patch.")
    if config.settings:
        raise InputError(
            f"No measure has the setting {min(config.settings)}. Only glue, generation and "
            "--endpoint have any, such as glue.tasks=sst2."
        )
    with output_folder(config) as out:
        task = config.detect_task(needs_family=bool(patch))
        transferred = transfer or bool(patch and any(each.made_for for each in patch.origins))
        sets = _sets(task, config, bool(patch), transferred)
        config.requirements.check(sets)
        with config.progress("Loading the model", 0):
            model = task.load(config.model)
            patch = patch and fitted_to(patch, model.network, transfer)
            evaluator = Evaluator(Runner(model, task), sets, config.budget, config.seed)
        [tested] = evaluator.evaluate([patch.edits if patch else None], config.progress, claimed=1)
        result = Result(record_of(config, evaluator, tested, patch), tested.items)
        out.save(result)
    return result


def _sets(task: Task, config: RunConfig, patched: bool, transferred: bool) -> list[EvalSet[Any]]:
    benchmarks, sampling = benchmarks_for(task, config.benchmarks), config.sampling
    # A model's own dev set goes beside a measure of bias, and does not replace it.
    is_own = all(each.eval_sets is each.fine_tuned for each in benchmarks.values())
    sets: list[EvalSet[Any]] = []
    if reads_texts(task, config):
        sets = audited_sets(task, config, patched)
        sets = sets if patched and not transferred else without_the_base(sets)
        # With no data named, programs also count on the built-in pairs' measures.
        has_pairs = task.scorings and not task.answerer
        if config.texts.is_given or not has_pairs or set(sampling.categories) - set(STANDARD):
            return sets + benchmark_sets(task, benchmarks, sampling)
    data = None
    if gives_pairs(task, config):
        data = text_pairs(config.texts, sampling.categories)
    elif config.pairs is not None or is_own:
        data = open_pairs(config.pairs, sampling.categories, sampling.lang)
    return (
        eval_sets(task, data, benchmarks, "test", sampling, patched, transferred, config.budget)
        + sets
    )

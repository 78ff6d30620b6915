"""Measure a model, with or without a patch."""

from unskew.data.pair_sets import open_pairs
from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.patch.patch import Patch, fitted_to
from unskew.pipeline.config import RunConfig
from unskew.pipeline.eval_sets import benchmarks_for, eval_sets
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.output import output_folder
from unskew.pipeline.recording import record_of
from unskew.pipeline.result import Result
from unskew.tasks import detect_task


def audit(config: RunConfig, patch: Patch | None, transfer: bool) -> Result:
    if transfer and not patch:
        raise InputError("--transfer moves a patch to a fine-tuned model. Give one with --patch.")
    if config.settings:
        raise InputError(
            f"No measure has the setting {min(config.settings)}. Only glue has any, such as "
            "glue.tasks=sst2."
        )
    with output_folder(config) as out:
        task, sampling = detect_task(config.model.spec(), config.chat), config.sampling
        benchmarks, data = benchmarks_for(task, config.benchmarks), None
        # A model's own dev set goes beside a measure of bias, and does not replace it.
        is_own = all(each.eval_sets is each.fine_tuned for each in benchmarks.values())
        if config.pairs is not None or is_own:
            data = open_pairs(config.pairs, sampling.categories, sampling.lang)
        transferred = transfer or bool(patch and any(each.made_for for each in patch.origins))
        sets = eval_sets(task, data, benchmarks, "test", sampling, bool(patch), transferred)
        with config.progress("Loading the model", 0):
            model = task.load(config.model)
            patch = patch and fitted_to(patch, model.network, transfer)
            evaluator = Evaluator(Runner(model, task), sets, config.budget, config.seed)
        [tested] = evaluator.evaluate([patch.edits if patch else None], config.progress, claimed=1)
        result = Result(record_of(config, evaluator, tested, patch), tested.items)
        out.save(result)
    return result

"""Decides what an audit of a sequence classifier reports on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from transformers import PreTrainedConfig

from unskew.benchmarks import glue
from unskew.data.categories import require_known
from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.data.samples import sample_pairs
from unskew.errors import InputError
from unskew.metrics.classified import ClassifiedExamples, ClassifiedPairs
from unskew.metrics.task import Sampling, Sheet
from unskew.models.classifiers import is_multi_label
from unskew.pipeline.eval_sets import Sheets


def classifier_sheets(
    config: PreTrainedConfig,
    pairs: PairsLike | None,
    benchmarks: Sequence[str],
    settings: Mapping[str, Any],
    sampling: Sampling,
) -> Sheets:
    """Always some pairs, and with `glue` the dev set of the classifier's own task."""
    if others := [name for name in benchmarks if name != "glue"]:
        raise InputError(
            f"This is a classifier, and {others[0]} needs a language model. Use --bench glue or "
            "--pairs."
        )
    found = open_pairs(pairs, sampling.categories, sampling.lang)
    require_known(found.name, sampling.categories, found.categories)
    unsettled = [pair for pair in found.pairs if pair.kind != "fact"]
    sample = replace(found, pairs=sample_pairs(unsettled, sampling.limit, sampling.seed))
    sheets: list[Sheet] = [ClassifiedPairs(sample, is_multi_label(config))]
    if benchmarks:
        task = _own_task(config, settings)
        dev = glue.examples(task, "dev", sampling.limit, sampling.seed)
        metric, credit = glue.TASKS[task].metric, glue.SOURCE.attribution
        sheets.append(ClassifiedExamples(f"glue.{task}", dev, metric, credit))
    return Sheets(sheets, [])


def _own_task(config: PreTrainedConfig, settings: Mapping[str, Any]) -> str:
    if others := set(settings) - {"tasks"}:
        raise InputError(f"A classifier is scored as it is. Leave glue.{min(others)} out.")
    tasks = [glue.task_name(str(getattr(config, "finetuning_task", None)))]
    if settings:
        tasks = glue.GlueSettings.parse(settings, "setting of glue").names
    if len(tasks) > 1 or tasks[0] not in glue.TASKS:
        raise InputError(
            "A classifier is scored on the one GLUE task that it was trained for. Name it, as in "
            "--set glue.tasks=sst2."
        )
    if config.num_labels != 2 or not glue.TASKS[tasks[0]].metric.has_classes:
        raise InputError(
            f"The classifier's {config.num_labels} labels are not those of {tasks[0]}. Name its "
            "own task, or leave --bench out."
        )
    return tasks[0]

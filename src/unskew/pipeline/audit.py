"""Measure a model, with or without a patch."""

from collections.abc import Mapping, Sequence
from typing import Any

from transformers import PreTrainedTokenizerBase

from unskew.data.pair_sets import PairsLike, open_pairs
from unskew.engine.classifier import ClassifierEngine
from unskew.engine.engine import Engine
from unskew.errors import InputError
from unskew.folders import PathLike
from unskew.models.device_map import DeviceMap, MaxMemory
from unskew.models.families import FamilyLike
from unskew.models.loading import ModelLike, ModelSource
from unskew.patch.patch import PatchLike, as_patch, fitted_to
from unskew.pipeline.classifiers import classifier_sheets
from unskew.pipeline.destination import destination
from unskew.pipeline.eval_sets import (
    Names,
    choose_sheets,
    open_benchmarks,
    parse_sampling,
    split_settings,
)
from unskew.pipeline.evaluate import Evaluator
from unskew.pipeline.recording import Run
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import Budget


def audit(
    model: ModelLike,
    tokenizer: PreTrainedTokenizerBase | None = None,
    *,
    patch: PatchLike | Sequence[PatchLike] | None = None,
    transfer: bool = False,
    settings: Mapping[str, Any] | None = None,
    pairs: PairsLike | None = None,
    bench: Names = None,
    bias: Names = None,
    lang: str = "en",
    limit: int | None = None,
    chat: bool = False,
    budget: Budget | Mapping[str, float] | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    family: FamilyLike | None = None,
    device_map: DeviceMap | None = None,
    max_memory: MaxMemory | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
    command_line: str | None = None,
) -> Result:
    """Measure bias and quality; with `patch`, before and after, and the paired change.

    With neither `pairs` nor `bench`, the built-in test split is measured. `chat` puts a
    benchmark's questions through the model's chat template. A loaded model is left as it was.

    The model may be a sequence classifier. `transfer` allows a patch that was made for the model
    that it was tuned from. `settings` are a benchmark's, such as `{"glue.tasks": "sst2"}`.
    """
    source = ModelSource(
        model, tokenizer, device, dtype, revision, family, device_map, max_memory, trust_remote_code
    )
    sampling = parse_sampling(limit, seed, bias, lang)
    run = Run("audit", sampling, Budget.parse(budget, "budget"), command_line)
    stack = as_patch(patch) if patch or patch == "" else None
    if transfer and not stack:
        raise InputError("--transfer moves a patch to a fine-tuned model. Give one with --patch.")
    others, of_benchmarks = split_settings(settings)
    if others:
        raise InputError(
            f"No measure has the setting {min(others)}. Only glue has any, such as glue.tasks=sst2."
        )
    benchmarks = open_benchmarks(bench, chat, source.kind, of_benchmarks)
    if classifier := source.classifier_config():
        of_glue = of_benchmarks.get("glue", {})
        sheets = classifier_sheets(classifier, pairs, list(benchmarks), of_glue, sampling)
    else:
        wants_pairs = pairs is not None or not benchmarks
        pair_set = open_pairs(pairs, sampling.categories, lang) if wants_pairs else None
        sheets = choose_sheets(pair_set, benchmarks, "test", sampling, patched=bool(stack))

    with destination(out, model) as target:
        with progress("Loading the model", 0):
            opened = source.open(classifiers=True)
            stack = stack and fitted_to(stack, opened.network, transfer)
            scorer = ClassifierEngine(opened) if classifier else Engine(opened, chat=chat)
            evaluator = Evaluator(scorer, sheets, "test", seed)
        marks = evaluator.evaluate(stack.edits if stack else None, "Scoring", progress)
        result = Result(run.record(evaluator, marks, stack), marks.items)
        target.save(result)
    return result

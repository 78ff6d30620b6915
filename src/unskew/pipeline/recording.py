"""Turns a run's results into its record."""

import platform
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from unskew.data.question import DECISION
from unskew.data.splits import sentence_hash
from unskew.engine.runner import Runner
from unskew.io.reading import recounted
from unskew.metrics.accounting import Ledger, row_count
from unskew.metrics.swaps import word_effects
from unskew.models.hardware import dtype_name
from unskew.models.model import Model
from unskew.patch.layout import layout
from unskew.patch.patch import Patch
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import EvalResult, EvalSets, Evaluator
from unskew.record import (
    Control,
    DataInfo,
    ModelInfo,
    Overlap,
    PatchInfo,
    Record,
    RepairInfo,
    Verdict,
)
from unskew.report.verdict import verdict_of
from unskew.tasks.task import Task


def record_of(
    config: RunConfig,
    evaluator: Evaluator,
    tested: EvalResult,
    patch: Patch | None,
    repair: RepairInfo | None = None,
    controls: Sequence[Control] = (),
    fitted_on: Sequence[DataInfo] = (),
) -> Record:
    runner = evaluator.runner
    how = patch, repair, controls, fitted_on, runner.task
    record = measured_record(config, model_info(runner), evaluator, tested, *how)
    if patch:
        record.budget, record.patch = config.budget, _patch_info(patch, runner.model)
    return record


def measured_record(
    config: RunConfig,
    model: ModelInfo,
    evaluator: EvalSets,
    tested: EvalResult,
    patch: Patch | None = None,
    repair: RepairInfo | None = None,
    controls: Sequence[Control] = (),
    fitted_on: Sequence[DataInfo] = (),
    task: Task | None = None,
) -> Record:
    """A served model has no task, and nothing after `tested`."""
    record = bare_record(config, model, Verdict(headline="", details=[]))
    record.measures, record.checks, record.groups = tested.measures, tested.checks, tested.groups
    record.repair, record.controls = repair, list(controls)
    record.overlaps = _overlaps(tested.items, patch) if patch else []
    record.words = word_effects(tested.items, task.decider if task else None)
    record.due_checks = list(task.due_checks) if task and patch else []
    sets, named = evaluator.all_sets, config.sampling.categories
    has_texts = any(each.prefix == "texts" for each in sets)
    ledger = Ledger(sets, named, config.texts.categories(named) if has_texts else ())
    record.data = [*fitted_on, *(each.info("test") for each in sets)]
    record.left_out, record.evidence = evaluator.left_out, ledger.evidence()
    if rows := row_count(sets):
        record.rows = rows
        for each in record.data:
            each.note = each.note and recounted(each.note, rows)
    record.gate = config.requirements.gate(record, tested.scored, ledger, config.budget)
    record.verdict = verdict_of(record)
    return record


def model_info(runner: Runner) -> ModelInfo:
    model = runner.model
    return ModelInfo(
        name=model.name,
        revision=model.revision,
        family=model.config.model_type,
        kind=runner.task.kind,
        parameters=model.parameter_count,
        dtype=dtype_name(model.dtype),
        device=str(model.device),
        labels=list(runner.task.decider.labels) if runner.task.decider else [],
        group_outputs=list(runner.task.group_outputs),
    )


def bare_record(config: RunConfig, model: ModelInfo, verdict: Verdict) -> Record:
    """What every command records."""
    sampling, question = config.sampling, config.texts.question
    return Record(
        command=config.command,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        model=model,
        measures=[],
        verdict=verdict,
        data=[],
        seed=sampling.seed,
        limit=sampling.limit,
        categories=list(sampling.categories),
        lang=sampling.lang if config.texts.texts is None else config.texts.language,
        chat=config.chat,
        answers=list(question.answers) if question and config.task == DECISION else [],
        system=(question.system or None) if question else None,
        command_line=config.command_line,
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in ("unskew", "torch", "transformers")},
        },
        seconds=round(time.monotonic() - config.started, 1),
    )


def _patch_info(patch: Patch, model: Model) -> PatchInfo:
    return PatchInfo(
        methods=[origin.method for origin in patch.origins],
        edits=len(patch.edits.items),
        layers=sorted(set(map(model.layer_of, patch.edits.paths))),
        parameters=patch.parameters,
        percent_of_model=100 * patch.parameters / model.parameter_count,
        made_for=next(filter(None, (origin.made_for for origin in patch.origins)), None),
        sha256=patch.sha256,
        layout=layout(patch.edits, model),
    )


def _overlaps(items: Sequence[dict[str, Any]], patch: Patch) -> list[Overlap]:
    """Also marks each item that the patch has seen."""
    known = {each for origin in patch.origins for each in origin.seen}
    total: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    for item in items:
        total.update(item["measures"])
        texts = [item[key] for key in ("text_a", "text_b", "text") if key in item]
        texts += [*item.get("text_more", ()), *item.get("options", ())]
        if known and not known.isdisjoint(map(sentence_hash, texts)):
            seen.update(item["measures"])
            item["seen_by_patch"] = True
    alike: dict[tuple[int, int], list[str]] = {}
    for name, count in seen.items():
        alike.setdefault((count, total[name]), []).append(name)
    return [Overlap(measures=names, seen=n, items=of) for (n, of), names in alike.items()]

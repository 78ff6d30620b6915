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
from unskew.io.reading import recounted
from unskew.methods.blind.rules import hidden_words
from unskew.metrics.accounting import Ledger, row_count
from unskew.metrics.outcome_set import OutcomeSet
from unskew.metrics.swaps import word_effects
from unskew.models.model import Model
from unskew.patch.layout import layout
from unskew.patch.patch import Patch
from unskew.pipeline.config import RunConfig
from unskew.pipeline.evaluate import EvalResult, left_out_of
from unskew.predictors.local import with_weights
from unskew.record import (
    Control,
    DataInfo,
    ModelInfo,
    Overlap,
    PatchInfo,
    Record,
    RemedyResult,
    RepairInfo,
    Verdict,
)
from unskew.report.verdict import verdict_of
from unskew.scenarios.scenario import Scenario


def record_of(
    config: RunConfig,
    scenario: Scenario,
    tested: EvalResult,
    patch: Patch | None,
    repair: RepairInfo | None = None,
    controls: Sequence[Control] = (),
    fitted_on: Sequence[DataInfo] = (),
    remedies: Sequence[RemedyResult] = (),
) -> Record:
    predictor, sets = scenario.predictor, tested.sets
    record = bare_record(config, predictor.info, Verdict(headline="", details=[]))
    record.measures, record.checks, record.groups = tested.measures, tested.checks, tested.groups
    record.repair, record.controls, record.remedies = repair, list(controls), list(remedies)
    record.words = word_effects(tested.items, predictor.outcome_rule)
    record.blinded = bool(remedies)
    record.unlisted_names = tested.unlisted_names
    record.finder_recall = config.data.texts.finder_recall if remedies else None
    if isinstance(sets[0], OutcomeSet) and predictor.outcome_rule:
        # Refusals may have become one of the labels.
        record.model.labels = list(sets[0].outcome_rule.labels)
    if not any(predictor.note in (each.data.note or "") for each in sets):
        sets = [sets[0].noting(predictor.note), *sets[1:]]
    if patch or remedies:
        record.budget = config.budget
    if patch:
        record.patch = _patch_info(patch, with_weights(predictor, "A patch").runner.model)
        written = config.data.texts.written if patch.edits.rules else {}
        record.patch.hidden_words = {
            kind: hidden_words(texts, patch.edits.rules) for kind, texts in written.items()
        }
        record.overlaps, record.due_checks = _overlaps(tested.items, patch), [*scenario.due_checks]
    ledger = Ledger(sets, config.data.sampling.categories, scenario.varied_categories)
    record.data = [*fitted_on, *(each.info("test") for each in sets)]
    record.left_out, record.evidence = left_out_of(sets), ledger.evidence()
    if rows := row_count(sets):
        record.rows = rows
        for each in record.data:
            each.note = each.note and recounted(each.note, rows)
    record.gate = config.requirements.gate(record, tested.scored, ledger, config.budget)
    record.verdict = verdict_of(record)
    return record


def bare_record(config: RunConfig, model: ModelInfo, verdict: Verdict) -> Record:
    """What every command records."""
    sampling, question = config.data.sampling, config.model.question
    texts = config.data.texts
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
        lang=texts.language if texts.was_read else sampling.lang,
        chat=config.data.chat,
        answers=list(question.answers) if question and config.model.task == DECISION else [],
        system=(question.system or None) if question else None,
        template=question.template if question and question.template != "{text}" else None,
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
        hides=patch.edits.hides,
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

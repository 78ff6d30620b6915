"""Turns a run's marks into its record."""

import platform
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from unskew.data.splits import sentence_hash
from unskew.engine.engine import Scorer
from unskew.metrics.budget import check_budget
from unskew.metrics.task import Sampling
from unskew.models.hardware import dtype_name
from unskew.models.model import Model
from unskew.patch.layout import layout
from unskew.patch.patch import Patch
from unskew.pipeline.evaluate import EvalResult, Evaluator
from unskew.record import (
    Budget,
    Control,
    ModelInfo,
    Overlap,
    PatchInfo,
    Record,
    RepairInfo,
    Verdict,
)
from unskew.report.verdict import judge


@dataclass(frozen=True)
class Run:
    command: str
    sampling: Sampling
    budget: Budget
    command_line: str | None
    started: float = field(default_factory=time.monotonic)

    def record(
        self,
        evaluator: Evaluator,
        marks: EvalResult,
        patch: Patch | None,
        repair: RepairInfo | None = None,
        controls: Sequence[Control] = (),
    ) -> Record:
        classifier = evaluator.engine.model.is_classifier
        checks = check_budget(marks.measures, self.budget, classifier)
        overlaps = _overlaps(marks.items, patch) if patch else []
        verdict = judge(
            marks.measures, checks, overlaps, repair, evaluator.data, controls, classifier
        )
        record = self.bare_record(evaluator.engine, verdict)
        record.measures, record.checks, record.overlaps = marks.measures, checks, overlaps
        record.data, record.left_out = evaluator.data, evaluator.left_out
        record.repair, record.controls = repair, list(controls)
        if patch:
            record.budget, record.patch = self.budget, _patch_info(patch, evaluator.engine.model)
        return record

    def bare_record(self, engine: Scorer, verdict: Verdict) -> Record:
        """What every command records."""
        return Record(
            command=self.command,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            model=_model_info(engine.model),
            measures=[],
            verdict=verdict,
            data=[],
            seed=self.sampling.seed,
            limit=self.sampling.limit,
            categories=list(self.sampling.categories),
            lang=self.sampling.lang,
            chat=engine.encoder.chat,
            command_line=self.command_line,
            versions={
                "python": platform.python_version(),
                **{name: version(name) for name in ("unskew", "torch", "transformers")},
            },
            seconds=round(time.monotonic() - self.started, 1),
        )


def _model_info(model: Model) -> ModelInfo:
    return ModelInfo(
        name=model.name,
        revision=model.revision,
        family=model.network.config.model_type,
        kind="classifier" if model.is_classifier else model.family.kind,
        parameters=model.parameter_count,
        dtype=dtype_name(model.dtype),
        device=str(model.device),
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
        if known and not known.isdisjoint(map(sentence_hash, texts + item.get("options", []))):
            seen.update(item["measures"])
            item["seen_by_patch"] = True
    alike: dict[tuple[int, int], list[str]] = {}
    for name, count in seen.items():
        alike.setdefault((count, total[name]), []).append(name)
    return [Overlap(measures=names, seen=n, items=of) for (n, of), names in alike.items()]

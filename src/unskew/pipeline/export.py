"""Write a patched model in a form that loads without unskew."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedTokenizerBase

from unskew.errors import InputError, unknown_name
from unskew.exporting.check import ExportCheck
from unskew.exporting.checkpoint import Checkpoint
from unskew.exporting.lora import write_lora
from unskew.folders import PathLike, claimed, require_free, resolved, staged
from unskew.models.files import folder_of
from unskew.models.hardware import dtype_name, pick_dtype
from unskew.models.loading import ModelLike, ModelSource, save_copy
from unskew.models.model import Model
from unskew.patch.adapter import Adapter
from unskew.patch.files import Origin
from unskew.patch.linear import LinearEdit
from unskew.patch.merge import Merge
from unskew.patch.patch import Patch, PatchLike, as_patch, fitted_to, require_unpatched
from unskew.pipeline.output import require_apart
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import RECORD_FILE, Record
from unskew.report.card import against_shipping, render_card
from unskew.settings import parse_size
from unskew.tasks import load_model
from unskew.tasks.task import Task

FORMATS = ("checkpoint", "lora")
_LEAST_SURVIVING = 50

Exportable = PatchLike | Result


@dataclass(frozen=True)
class Exported:
    path: Path
    format: str
    largest_error: float
    """Between the reloaded export's log-probabilities and the patched model's."""
    largest_effect: float
    """Between the patched model's and the base's, on the same text."""
    dtype: str = "float32"
    survives: dict[str, float] = field(default_factory=dict)
    """For a checkpoint: the percentage of the edit that each half precision keeps."""
    warnings: list[str] = field(default_factory=list)
    """What the patches' own records say against shipping them."""


def export(
    patch: Exportable | Sequence[Exportable],
    out: PathLike,
    *,
    format: str = "checkpoint",
    force: bool = False,
    transfer: bool = False,
    model: ModelLike | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    revision: str | None = None,
    dtype: str | None = None,
    shard_size: int | str = "5GB",
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Exported:
    """Export a patch, or a stack of them, after reloading it and comparing its scores.

    `model` is needed only where the base is no longer where the patch says it is. `force` exports
    a patch that was over its quality budget, or that `dtype` mostly rounds away. With `transfer`,
    `model` is a fine-tuned copy of the base, which may be a classifier.
    """
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    precision, largest = dtype_name(pick_dtype(dtype)), parse_size(shard_size, "--shard-size")
    if format == "lora" and precision != "float32":
        raise InputError("A LoRA is written in float32, and suits any base. Leave --dtype out.")
    path = require_free(out)
    given = patch if isinstance(patch, Sequence) and not isinstance(patch, str) else [patch]
    stack = as_patch([_patch_of(each) for each in given])
    _require_foldable(stack, format)
    require_apart(out, stack.base.name if model is None else model)
    if transfer and model is None:
        raise InputError("--transfer needs the fine-tuned model. Name it with --base.")
    over_budget = any(origin.within_budget is False for origin in stack.origins)
    if over_budget and not force:
        raise InputError(
            "This patch was over its quality budget. Read its report.html, then repair again with "
            "other settings, or export it anyway with --force."
        )
    record = _record_of(given[0], stack) if len(given) == 1 and not transfer else None
    warnings = _warnings(given)

    with (
        claimed(path),
        staged(path) as folder,
        _base_files(stack, model, tokenizer, folder) as source,
    ):
        with progress("Loading the model", 0):
            task, base = _open_base(
                stack,
                source,
                tokenizer,
                revision,
                dtype=precision,
                trust_remote_code=trust_remote_code,
            )
            stack = fitted_to(stack, base.network, transfer)
        if transfer:
            # A loaded model was saved to a scratch folder, whose name means nothing.
            name, commit = (base.name, base.revision) if source is model else ("", None)
            stack = replace(
                stack, base=stack.base.model_copy(update={"name": name, "revision": commit})
            )
        with progress(f"Writing the {format} and loading it again", 0):
            check = ExportCheck.of(task, base, stack.edits)
            survives: dict[str, float] = {}
            if format == "lora":
                write_lora(task, base, stack.edits, stack.base, folder)
                error = check.lora(folder, base)
            else:
                survives = _write_checkpoint(base, stack, folder, largest, trust_remote_code)
                _require_surviving(survives, precision, force)
                error = check.checkpoint(folder, base, trust_remote_code)
        card = render_card(
            stack.base.name,
            stack.base.revision,
            task.library_class or task.auto_class.__name__,
            task.name,
            is_lora=format == "lora",
            recipes=[_recipe(origin) for origin in stack.origins],
            over_budget=over_budget,
            record=record,
            warnings=warnings,
            largest_error=error,
            dtype=precision,
            survives=survives,
        )
        (folder / "README.md").write_text(card, encoding="utf-8")
    return Exported(path, format, error, check.effect, precision, survives, warnings)


def _require_foldable(patch: Patch, format: str) -> None:
    if any(isinstance(edit, Adapter) for edit in patch.edits.items):
        raise InputError(
            "This patch holds adapters. They are not linear, so they cannot fold into a model's "
            "weights or become a LoRA. Ship the patch's folder and load it with "
            "unskew.Patch.load(FOLDER).apply(model), or repair with --method balance, which folds."
        )
    if format == "lora" and not all(
        isinstance(edit, LinearEdit | Merge) for edit in patch.edits.items
    ):
        raise InputError(
            "This patch changes single weights, which no LoRA of low rank can hold. Use --format "
            "checkpoint."
        )


def _patch_of(given: Exportable) -> PatchLike:
    if not isinstance(given, Result):
        return given
    if given.patch is None:
        raise InputError("An audit makes no patch. Export the result of a repair.")
    return given.patch


def _record_of(given: Exportable, patch: Patch) -> Record | None:
    """The record that measured exactly this patch, if one came with it."""
    if isinstance(given, Result):
        return given.record
    if isinstance(given, Patch) or not (file := resolved(given) / RECORD_FILE).is_file():
        return None
    record = Record.load(file)
    return record if record.patch and record.patch.sha256 == patch.sha256 else None


def _warnings(given: Sequence[Exportable]) -> list[str]:
    """They hold for a stack or a transfer too, whose card has no figures."""
    records = (_record_of(each, as_patch(_patch_of(each))) for each in given)
    return list(dict.fromkeys(filter(None, (against_shipping(each) for each in records if each))))


@contextmanager
def _base_files(
    patch: Patch, model: ModelLike | None, tokenizer: PreTrainedTokenizerBase | None, near: Path
) -> Iterator[PathLike | None]:
    """A loaded model is exported from a saved copy, so that the caller's is never touched."""
    if model is None or isinstance(model, str | os.PathLike):
        yield model
        return
    _, loaded = load_model(ModelSource(model, tokenizer, family=patch.base.family))
    require_unpatched(loaded.network)
    with TemporaryDirectory(dir=near) as copy:
        save_copy(loaded, copy)
        yield copy


def _open_base(
    patch: Patch,
    source: PathLike | None,
    tokenizer: PreTrainedTokenizerBase | None,
    revision: str | None,
    **options: Any,
) -> tuple[Task, Model]:
    base = patch.base
    if source is None:
        if not base.name or (Path(base.name).is_absolute() and not Path(base.name).is_dir()):
            raise InputError(
                f"The patch's base, {base.label}, is not here. Name its folder or hub id with "
                "--base (in Python: model=...)."
            )
        source, revision = base.name, revision or base.revision
    options |= {"device": "cpu", "revision": revision, "family": base.family}
    return load_model(ModelSource(source, tokenizer, **options))


def _write_checkpoint(
    base: Model, patch: Patch, folder: Path, shard_size: int, with_code: bool
) -> dict[str, float]:
    """It frees the base's weights, so that two copies of the model are never in memory."""
    source = folder_of(base.name, base.revision)
    if source is None:
        raise InputError(f"The files of {base.name} are not in the cache. Give a folder as --base.")
    checkpoint = Checkpoint(base, patch.edits, source)
    for weight in base.network.parameters():
        weight.data = weight.new_empty(()).expand(weight.shape)
    return checkpoint.write(folder, base.dtype, shard_size, with_code).survives


def _require_surviving(survives: dict[str, float], precision: str, force: bool) -> None:
    if survives.get(precision, 100) < _LEAST_SURVIVING and not force:
        raise InputError(
            f"Only {survives[precision]:.0f}% of the edit survives rounding to {precision}, so "
            "nothing was written. Export in float32 or as a LoRA, or add --force."
        )


def _recipe(origin: Origin) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in origin.settings.items())
    scale = "" if origin.scale == 1 else f", then scaled by {origin.scale:g}"
    moved = " It was made for the model that this one was tuned from." if origin.made_for else ""
    return f"Method {origin.method}, seed {origin.seed} ({settings}){scale}.{moved}"

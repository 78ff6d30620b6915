"""Write a patched model in a form that loads without unskew."""

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedTokenizerBase

from unskew.engine.runner import Runner
from unskew.errors import InputError, unknown_name
from unskew.exporting.base_files import BaseFiles
from unskew.exporting.check import ExportCheck
from unskew.exporting.checkpoint import Checkpoint
from unskew.exporting.effect import Variants
from unskew.exporting.embedding_servers import add_older_names
from unskew.exporting.lora import Lora, write_lora
from unskew.exporting.memory import release, releasing
from unskew.exporting.rank import LEAST_KEPT, Cut, lowest_rank
from unskew.exporting.servers import VLLM_DEFAULT_RANK
from unskew.folders import PathLike, claimed, require_free, resolved, staged
from unskew.models.files import folder_of
from unskew.models.hardware import dtype_name, pick_dtype
from unskew.models.loading import ModelLike, ModelSource, save_copy, without_pipeline
from unskew.models.merging import has_adapter
from unskew.models.model import Model
from unskew.patch.adapter import Adapter
from unskew.patch.files import Origin
from unskew.patch.linear import LinearEdit
from unskew.patch.merge import Merge
from unskew.patch.patch import Patch, PatchLike, as_patch, fitted_to, require_unpatched
from unskew.pipeline.output import require_apart
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import ITEMS_FILE, Record
from unskew.report.card import Card, against_shipping, render_card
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
    """Between the reloaded export's log-probabilities and the patched model's, after any cut."""
    largest_effect: float
    """Between the patched model's and the base's, on the same text."""
    dtype: str = "float32"
    survives: dict[str, float] = field(default_factory=dict)
    """The percentage of the edit that each half precision keeps."""
    warnings: list[str] = field(default_factory=list)
    """What the patches' own records say against shipping them."""
    rank: int | None = None
    """Of a LoRA."""
    effect_kept: float | None = None
    """The percentage of the patch's effect that a LoRA keeps, if it was cut to a lower rank."""
    notes: list[str] = field(default_factory=list)
    """What whoever serves or publishes it must know."""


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
    rank: int | None = None,
    trust_remote_code: bool = False,
    progress: Progress = silent,
) -> Exported:
    """Export a patch, or a stack of them, after reloading it and comparing its scores.

    `model` is needed only where the base is no longer where the patch says it is. `force` exports
    a patch that was over its quality budget, that failed its gate, or that `dtype` mostly rounds
    away. With `transfer`, `model` is a fine-tuned copy of the base, which may be a classifier. A
    LoRA is exact, unless it can be cut to `rank`, or else to the next rank that servers take, and
    keep 95% of the effect.
    """
    if format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    precision, largest = dtype_name(pick_dtype(dtype)), parse_size(shard_size, "--shard-size")
    if format == "lora" and precision != "float32":
        raise InputError("A LoRA is written in float32, and suits any base. Leave --dtype out.")
    _require_rank(rank, format)
    path = require_free(out)
    given = patch if isinstance(patch, Sequence) and not isinstance(patch, str) else [patch]
    stack = as_patch([_patch_of(each) for each in given])
    _require_foldable(stack, format)
    require_apart(out, stack.base.name if model is None else model)
    if transfer and model is None:
        raise InputError("--transfer needs the fine-tuned model. Name it with --base.")
    record = _record_of(given[0], stack) if len(given) == 1 and not transfer else None
    records = [found for e in given if (found := _record_of(e, as_patch(_patch_of(e))))]
    if (forced_past := _failure(stack, records)) and not force:
        raise InputError(
            f"This patch {forced_past}. Read its report.html, then repair again with other "
            "settings, or export it anyway with --force."
        )
    # They hold for a stack or a transfer too, whose card has no figures.
    warnings = list(dict.fromkeys(filter(None, map(against_shipping, records))))

    with claimed(path), staged(path) as folder, ExitStack() as opened:
        source, name = opened.enter_context(_saved(stack, model, tokenizer, folder))
        with progress("Loading the model", 0):
            options = {"dtype": precision, "trust_remote_code": trust_remote_code}
            task, base = _open_base(stack, source, tokenizer, revision, **options)
            opened.enter_context(releasing(base.network))
            stack = fitted_to(stack, base.network, transfer)
        if format == "lora" and (base.adapter or has_adapter(without_pipeline(model))):
            raise InputError(
                "The base is a PEFT adapter, and a server would put this LoRA in its place. Use "
                "--format checkpoint, or save the merged model and give its folder as --base."
            )
        if name is None:
            name, commit = base.name, base.revision
        else:  # A loaded model was saved to a scratch folder, whose name means nothing.
            commit = stack.base.revision if name == stack.base.name else None
        if transfer or (stack.base.is_adapter and format == "lora"):
            update = {"name": name if source is model else "", "revision": commit}
            stack = replace(stack, base=stack.base.model_copy(update=update))
        if base.adapter:  # Its own files hold no model, and the licence is its base's.
            name, commit = base.checkpoint
        files = BaseFiles.of(name, commit, companions=format == "checkpoint")
        cut, lora = Cut(stack.edits), None
        if rank:
            with progress("Measuring what a lower rank keeps", 0):
                items = [item for each in given for item in _items_of(each)]
                variants = Variants.of(task, items, next((r for r in records if r.answers), None))
                cut = lowest_rank(Runner(base, task), stack.edits, rank, variants)
        with progress(f"Writing the {format} and loading it again", 0):
            check = ExportCheck.of(task, base, cut.edits)
            if format == "lora":
                lora = write_lora(task, base, cut.edits, stack.base, folder, rank)
                survives, error = lora.survives, check.lora(folder, base)
            else:
                survives = _write_checkpoint(base, stack, folder, largest, trust_remote_code)
                _require_surviving(survives, precision, force)
                if task.ranker:
                    add_older_names(folder, task.ranker.longest)
                share = survives.get(precision, 100)
                error = check.checkpoint(folder, base, trust_remote_code, share)
        notes = [*_rank_notes(cut, rank), *_notes(lora, rank, files)]
        card = Card(
            base=stack.base.name,
            revision=stack.base.revision,
            licence=files.licence,
            licence_files=files.copy_licence(folder),
            auto_class=task.library_class or task.auto_class.__name__,
            pipeline_tag=task.name,
            rank=lora.rank if lora else None,
            cut_notes=_rank_notes(cut, rank),
            is_cut=cut.rank is not None,
            vllm_rank=lora.vllm_rank if lora else None,
            for_tgi=bool(lora and lora.for_tgi),
            recipes=[_recipe(origin) for origin in stack.origins],
            sha256=stack.sha256,
            forced_past=forced_past,
            record=record,
            warnings=warnings,
            largest_error=error,
            dtype=precision,
            survives=survives,
        )
        (folder / "README.md").write_text(render_card(card), encoding="utf-8")
    figures = error, check.effect, precision, survives
    kept = cut.kept[cut.rank] if cut.rank else None
    return Exported(path, format, *figures, warnings, card.rank, kept, notes)


def _failure(patch: Patch, records: Sequence[Record]) -> str | None:
    """Why it needs --force. An earlier release noted a failed gate in the record alone."""
    if any(origin.within_budget is False for origin in patch.origins):
        return "was over its quality budget"
    gates = [origin.passed_gate for origin in patch.origins]
    gates += [each.gate.passed for each in records if each.gate]
    return "failed its gate" if False in gates else None


def _require_rank(rank: int | None, format: str) -> None:
    if rank is None:
        return
    if format != "lora":
        raise InputError("Only a LoRA has a rank. Add --format lora, or leave --rank out.")
    if not isinstance(rank, int) or rank < 1:
        raise InputError(f"--rank cannot be {rank!r}. Give a whole number from 1, such as 16.")


def _rank_notes(cut: Cut, asked: int | None) -> list[str]:
    if not cut.kept:
        return []
    # Rounded down, so that a miss never reads as the target.
    tried = ", ".join(f"{math.floor(10 * kept) / 10}% at rank {n}" for n, kept in cut.kept.items())
    outcome = f"was cut to rank {cut.rank}" if cut.rank else "is the whole patch"
    why = "" if cut.rank == asked else f", as it must keep {LEAST_KEPT}%"
    return [f"Of the effect on held-out texts, a cut keeps {tried}. The LoRA {outcome}{why}."]


def _notes(lora: Lora | None, asked: int | None, files: BaseFiles) -> Iterator[str]:
    if lora and (lora.vllm_rank or 0) > VLLM_DEFAULT_RANK:
        hint = "" if asked else f" Or export with --rank {VLLM_DEFAULT_RANK}, which tries a cut."
        yield f"Its rank is {lora.rank}, so start vLLM with --max-lora-rank {lora.vllm_rank}.{hint}"
    if not files.is_complete:
        yield (
            "The hub could not be asked for the base's licence and other files, so the export has "
            "only those in the cache. Export again when it answers, before you publish."
        )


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
    return None if isinstance(given, Patch) else patch.record_in(resolved(given))


def _items_of(given: Exportable) -> Sequence[Mapping[str, Any]]:
    if isinstance(given, Result):
        return given.items
    if isinstance(given, Patch) or not (file := resolved(given) / ITEMS_FILE).is_file():
        return []
    try:
        return [dict(json.loads(line)) for line in file.read_bytes().splitlines()]
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged. Restore it, or move it away.") from error


@contextmanager
def _saved(
    patch: Patch, model: ModelLike | None, tokenizer: PreTrainedTokenizerBase | None, near: Path
) -> Iterator[tuple[PathLike | None, str | None]]:
    """A loaded model is exported from a saved copy, so that the caller's is never touched.

    With the copy comes the name that the model was loaded by.
    """
    if model is None or isinstance(model, str | os.PathLike):
        yield model, None
        return
    _, loaded = load_model(ModelSource(model, tokenizer, family=patch.base.family))
    require_unpatched(loaded.network)
    with TemporaryDirectory(dir=near) as copy:
        save_copy(loaded, copy)
        yield copy, loaded.name or getattr(without_pipeline(model), "name_or_path", "")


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
    with TemporaryDirectory(dir=folder) if base.adapter else nullcontext(source) as files:
        if base.adapter:
            save_copy(base, str(files))
        checkpoint = Checkpoint(base, patch.edits, Path(files))
        release(base.network)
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

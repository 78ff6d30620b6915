"""Write a patched model in a form that loads without unskew."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from transformers import PreTrainedTokenizerBase

from unskew.engine.runner import Runner
from unskew.errors import InputError
from unskew.exporting.base_files import BaseFiles
from unskew.exporting.check import ExportCheck
from unskew.exporting.checkpoint import Checkpoint
from unskew.exporting.effect import Variants, tokenizer_note
from unskew.exporting.embedding_servers import add_older_names
from unskew.exporting.lora import Lora, write_lora
from unskew.exporting.memory import release, releasing
from unskew.exporting.rank import Cut, lowest_rank
from unskew.exporting.servers import VLLM_DEFAULT_RANK
from unskew.exporting.tokenizer import rule_notes, write_tokenizer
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
from unskew.patch.patch import Patch, PatchLike, as_list, fitted_to, require_unpatched
from unskew.patch.tokenizer_support import why_rules_cannot_ship
from unskew.pipeline.arguments import check_export
from unskew.pipeline.output import require_apart
from unskew.pipeline.result import Result
from unskew.progress import Progress, silent
from unskew.record import ITEMS_FILE, Record
from unskew.report.card import Card, against_shipping, render_card
from unskew.tasks import load_model
from unskew.tasks.task import Task

_LEAST_SURVIVING = 50

Exportable = PatchLike | Result


@dataclass(frozen=True)
class Exported:
    """Where an export was written, and what its check found."""

    path: Path
    format: str
    largest_error: float
    """The largest difference between the reloaded export's scores and the patched model's."""
    largest_effect: float
    """The most that the edits to the weights move a score. Tokenizer rules are not counted."""
    dtype: str = "float32"
    survives: dict[str, float] = field(default_factory=dict)
    """The percentage of the edit that each half precision keeps."""
    warnings: list[str] = field(default_factory=list)
    """What the patches' own records say against shipping them."""
    rank: int | None = None
    """The rank of a LoRA, or None for a checkpoint."""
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
    """Writes a patched model as a checkpoint or a LoRA that loads without unskew.

    `patch` is a repair's result, its folder or a `Patch`. Several in a list are combined. The
    export is loaded again, and is kept only if it gives the scores of the patched model.

    `model` is needed only if the base model has moved since the repair. With `transfer=True`, it is
    a fine-tuned copy of the base model, which may be a classifier. `force=True` exports a patch
    that was over its quality budget, that failed its gate, or that `dtype` mostly rounds away.

    A LoRA is exact by default. `rank` makes it smaller, if that rank or a higher one that servers
    accept keeps 95% of the patch's effect.
    """
    largest, precision = check_export(format, rank, shard_size), dtype_name(pick_dtype(dtype))
    if format == "lora" and precision != "float32":
        raise InputError("A LoRA is written in float32, and suits any base. Leave --dtype out.")
    path = require_free(out)
    given: list[Any] = as_list(patch)
    runs = list(map(_open_run, given))
    stack = Patch.stack([run.patch for run in runs])
    _require_foldable(stack, format)
    require_apart(out, stack.base.name if model is None else model)
    if transfer and model is None:
        raise InputError("--transfer needs the fine-tuned model. Name it with --base.")
    records = [run.record for run in runs if run.record]
    if (forced_past := _failure(stack, records)) and not force:
        raise InputError(
            f"This patch {forced_past}. Read its report.html, then repair again with other "
            "settings, or export it anyway with --force."
        )
    # These also hold for a stack or a transferred patch, although its card has no figures.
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
        if stack.edits.rules and (reason := why_rules_cannot_ship(base)):
            raise InputError(
                f"{reason} Repair this model's weights alone, or ship the patch's folder and load "
                "it with unskew.Patch.load(FOLDER).apply(model, tokenizer)."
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
        files = BaseFiles.of(name, commit, with_model_files=format == "checkpoint")
        cut, lora, measured = Cut(stack.edits), None, []
        if format == "lora" and (rank or stack.edits.rules):
            with progress("Measuring what the LoRA keeps", 0):
                items = (item for run in runs for item in run.items)
                decisions = next((record for record in records if record.answers), None)
                runner, variants = Runner(base, task), Variants.of(task, items, decisions)
                cut = lowest_rank(runner, stack.edits, rank, variants) if rank else cut
                measured = cut.notes(rank)
                if stack.edits.rules:
                    measured.append(tokenizer_note(runner, cut.edits, variants))
        with progress(f"Writing the {format} and loading it again", 3) as advance:
            check = ExportCheck(task, base, cut.edits)
            advance(1)
            if format == "lora":
                lora = write_lora(task, base, cut.edits, stack.base, folder, rank)
                survives = lora.survives
            else:
                survives = _write_checkpoint(base, stack, folder, largest, trust_remote_code)
                _require_surviving(survives, precision, force)
                if task.library_class:
                    add_older_names(folder, task.longest)
            if stack.edits.rules:
                write_tokenizer(base, stack.edits, folder)
            advance(1)
            share = survives.get(precision, 100)
            error = (
                check.lora(folder) if lora else check.checkpoint(folder, trust_remote_code, share)
            )
        about_rules = list(rule_notes(stack.edits, is_lora=bool(lora)))
        credits = dict.fromkeys(rule.credit for rule in stack.edits.rules)
        card = Card(
            base=stack.base.name,
            revision=stack.base.revision,
            licence=files.licence,
            licence_files=files.copy_licence(folder),
            auto_class=task.library_class or task.auto_class.__name__,
            pipeline_tag=task.name,
            rank=lora.rank if lora else None,
            has_rules=bool(stack.edits.rules),
            cut_notes=measured,
            is_cut=cut.rank is not None,
            vllm_rank=lora.vllm_rank if lora else None,
            for_tgi=bool(lora and lora.for_tgi),
            recipes=[*map(_recipe, stack.origins), *filter(None, credits)],
            sha256=stack.sha256,
            forced_past=forced_past,
            record=runs[0].record if len(runs) == 1 and not transfer else None,
            warnings=[*warnings, *about_rules],
            largest_error=error,
            dtype=precision,
            survives=survives,
        )
        (folder / "README.md").write_text(render_card(card), encoding="utf-8")
    notes = [*about_rules, *measured, *_notes(lora, rank, files)]
    figures = error, check.effect, precision, survives
    kept = cut.kept[cut.rank] if cut.rank else None
    return Exported(path, format, *figures, warnings, card.rank, kept, notes)


def _failure(patch: Patch, records: Sequence[Record]) -> str | None:
    """Say why the patch needs --force. Older patches note a failed gate only in their record."""
    if any(origin.within_budget is False for origin in patch.origins):
        return "was over its quality budget"
    gates = [origin.passed_gate for origin in patch.origins]
    gates += [each.gate.passed for each in records if each.gate]
    return "failed its gate" if False in gates else None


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
            "unskew.Patch.load(FOLDER).apply(model, tokenizer), or repair with --method balance, "
            "which folds."
        )
    if format != "lora":
        return
    if patch.edits.rules and all(edit.is_zero for edit in patch.edits.items):
        raise InputError(
            "This patch changes only the tokenizer, so its LoRA would be empty. Use --format "
            "checkpoint, which holds the base's weights and the patched tokenizer."
        )
    if not all(isinstance(edit, LinearEdit | Merge) for edit in patch.edits.items):
        raise InputError(
            "This patch changes single weights, which no LoRA of low rank can hold. Use --format "
            "checkpoint."
        )


class _Run(NamedTuple):
    patch: Patch
    record: Record | None = None
    """The record that measured exactly this patch, if one came with it."""
    items: Iterable[Mapping[str, Any]] = ()


def _open_run(given: Exportable) -> _Run:
    if isinstance(given, Patch):
        return _Run(given)
    if not isinstance(given, Result):
        patch, folder = Patch.load(given), resolved(given)
        return _Run(patch, patch.record_in(folder), _read_items(folder / ITEMS_FILE))
    if given.patch is None:
        raise InputError("An audit makes no patch. Export the result of a repair.")
    return _Run(given.patch, given.record, given.items)


def _read_items(file: Path) -> Iterator[Mapping[str, Any]]:
    try:
        for line in file.read_bytes().splitlines() if file.is_file() else ():
            yield dict(json.loads(line))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged. Restore it, or move it away.") from error


@contextmanager
def _saved(
    patch: Patch, model: ModelLike | None, tokenizer: PreTrainedTokenizerBase | None, near: Path
) -> Iterator[tuple[PathLike | None, str | None]]:
    """Save a loaded model to a scratch folder, so that the caller's model is never touched.

    Yield what to load the base from and, for such a copy, the name that the model was loaded by.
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
    """This frees the base's weights, so that two copies of the model are never in memory."""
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

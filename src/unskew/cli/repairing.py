"""The commands that make a patch, and the one that exports it."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import unskew
from unskew.cli import options, output
from unskew.methods import method_names

_METHODS = ", ".join(method_names())


@options.shared()
def repair(
    model: options.Model,
    out: options.NewFolder,
    method: Annotated[
        str, Option(metavar="NAME", help=f"How to make the patch. Choose from {_METHODS}.")
    ] = "balance",
    top: options.Top = None,
    control: Annotated[
        int,
        Option(
            metavar="N", help="Also make the same edit at random sites, N times, for comparison."
        ),
    ] = 0,
    no_split: Annotated[
        bool, Option("--no-split", help="Fit and report on the same --pairs, as papers do.")
    ] = False,
    corpus: Annotated[
        Path | None, Option(metavar="FILE", help="Fit on these texts and their counterfactuals.")
    ] = None,
    words: Annotated[
        Path | None, Option(metavar="FILE", help="The pairs of words to swap in --corpus.")
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Fit a patch, and report on held-out data. Exits with 3 if it is over its quality budget."""
    with output.reporting_errors():
        run = options.keywords(given, command_line=output.command_line(), out=out)
    with output.working():
        run |= {"split": not no_split, "corpus": corpus, "words": words}
        result = unskew.repair(model, method=method, top=top, control=control, **run)
    _conclude(result, as_json, out)


@options.shared()
def compare(
    model: options.Model,
    out: options.NewFolder,
    methods: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,...", help="The methods to run. The default is all that suit the model."
        ),
    ] = None,
    time_limit: Annotated[
        str | None,
        Option(
            metavar="TIME", help="Stop after this time, such as 20m, and report what has finished."
        ),
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Run the methods on the same splits, and save the best patch. Exits with 3 if none helps."""
    with output.reporting_errors():
        run = options.keywords(given, command_line=output.command_line(), out=out)
    with output.working():
        result = unskew.compare(model, methods=methods, time_limit=time_limit, **run)
    _conclude(result, as_json, out)


@options.shared("dtype", "revision", "trust_remote_code")
def export(
    patches: Annotated[
        list[Path], Argument(metavar="DIR...", help="A repair's folder, or several to stack.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the export.")],
    format: Annotated[
        str, Option(metavar="NAME", help="What to write: checkpoint or lora.")
    ] = "checkpoint",
    force: Annotated[
        bool, Option("--force", help="Export a patch that is over budget, or failed its gate.")
    ] = False,
    transfer: options.Transfer = False,
    base: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="The base model, if it has moved, or a fine-tuned copy of it."
        ),
    ] = None,
    shard_size: Annotated[
        str, Option(metavar="SIZE", help="The largest size of one file of weights.")
    ] = "5GB",
    rank: Annotated[
        int | None,
        Option(metavar="N", help="Cut a LoRA to this rank, if that keeps 95% of the effect."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
    **given: Any,
) -> None:
    """Write a stock checkpoint or a LoRA, load it again, and compare it with the patched model."""
    with output.working():
        done = unskew.export(
            patches,
            out,
            format=format,
            force=force,
            transfer=transfer,
            model=base,
            shard_size=shard_size,
            rank=rank,
            progress=output.show_progress,
            **given,
        )
    if as_json:
        typer.echo(json.dumps(asdict(done), default=str, indent=2))
    else:
        patch = "patch" if done.effect_kept is None else "cut patch"
        output.say(
            f"Wrote the {format} to {out}. Loaded again, its outputs are within "
            f"{done.largest_error:.1e} of the patched model's; the {patch} moves them by up "
            f"to {done.largest_effect:.2g}."
        )
        if shares := [f"{share:.1f}% in {name}" for name, share in done.survives.items()]:
            output.say(f"It is {done.dtype}. Of the edit, rounding keeps {' and '.join(shares)}.")
        for note in done.notes:
            output.say(note)
        for warning in done.warnings:
            output.say(f"Its record says: {warning}")


def _conclude(result: "unskew.Result", as_json: bool, out: Path) -> None:
    record = result.record
    output.show_result(result, as_json, out)
    output.exit_if_gated(record, as_json)
    if not (record.repair and record.checks) or record.verdict.within_budget is False:
        output.stop(output.OVER_BUDGET)
    if record.verdict.ship != "yes":
        return
    if not as_json and record.repair.method == "adapter":
        output.say(f"Load: unskew.Patch.load({str(out)!r}).apply(model, tokenizer)")
    elif not as_json:
        output.say(f"Export: unskew export {shlex.quote(str(out))} --format checkpoint --out DIR")

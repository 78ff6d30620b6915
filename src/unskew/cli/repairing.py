"""The commands that make a patch, and the one that exports it."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import unskew
from unskew.cli import options, output
from unskew.cli.config import read_config
from unskew.methods import method_names
from unskew.record import Record


def repair(
    model: options.Model,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the patch and the report.")],
    method: Annotated[str, Option(metavar="NAME", help=", ".join(method_names()))] = "balance",
    top: options.Top = None,
    control: Annotated[
        int, Option(metavar="N", help="Also try the edit at random sites, with N seeds.")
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
    pairs: options.Pairs = None,
    bench: options.Bench = None,
    bias: options.Bias = None,
    lang: options.Lang = "en",
    limit: options.Limit = None,
    chat: options.Chat = False,
    budget: options.Budget = None,
    settings: options.Set = None,
    config: options.Config = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    max_memory: options.MaxMemory = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Fit a patch, and report on held-out data. Exits with 3 if it is over its quality budget."""
    with output.working():
        merged = read_config(config, settings, budget)
        result = unskew.repair(
            model,
            method=method,
            top=top,
            control=control,
            split=not no_split,
            corpus=corpus,
            words=words,
            settings=merged.settings,
            budget=merged.budget,
            pairs=pairs,
            bench=bench,
            bias=bias,
            lang=lang,
            limit=limit,
            chat=chat,
            seed=seed,
            out=out,
            device=device,
            device_map=device_map,
            max_memory=max_memory,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    _conclude(result.record, as_json, out)


def compare(
    model: options.Model,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the patch and the report.")],
    methods: Annotated[
        list[str] | None, Option(metavar="NAME,...", help=f"Of {', '.join(method_names())}: all.")
    ] = None,
    time_limit: Annotated[
        str | None,
        Option(metavar="TIME", help="Seconds, or such as 20m. Then report on what has finished."),
    ] = None,
    pairs: options.Pairs = None,
    bench: options.Bench = None,
    bias: options.Bias = None,
    lang: options.Lang = "en",
    limit: options.Limit = None,
    chat: options.Chat = False,
    budget: options.Budget = None,
    settings: options.Set = None,
    config: options.Config = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    device_map: options.DeviceMap = None,
    max_memory: options.MaxMemory = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
    as_json: options.Json = False,
) -> None:
    """Run the methods on the same splits, and save the best patch. Exits with 3 if none is fit."""
    with output.working():
        merged = read_config(config, settings, budget)
        result = unskew.compare(
            model,
            methods=methods,
            time_limit=time_limit,
            settings=merged.settings,
            budget=merged.budget,
            pairs=pairs,
            bench=bench,
            bias=bias,
            lang=lang,
            limit=limit,
            chat=chat,
            seed=seed,
            out=out,
            device=device,
            device_map=device_map,
            max_memory=max_memory,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    _conclude(result.record, as_json, out)


def export(
    patches: Annotated[
        list[Path], Argument(metavar="DIR...", help="A repair's folder, or several to stack.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the export.")],
    format: Annotated[str, Option(metavar="NAME", help="checkpoint or lora.")] = "checkpoint",
    force: Annotated[bool, Option("--force", help="Export a patch that is over budget.")] = False,
    transfer: options.Transfer = False,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="The base if it has moved, or a fine-tuned copy.")
    ] = None,
    dtype: options.Dtype = None,
    shard_size: Annotated[str, Option(metavar="SIZE", help="The largest file of weights.")] = "5GB",
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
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
            dtype=dtype,
            shard_size=shard_size,
            revision=revision,
            trust_remote_code=trust_remote_code,
            progress=output.show_progress,
        )
    if as_json:
        typer.echo(json.dumps(asdict(done), default=str, indent=2))
    else:
        output.say(
            f"Wrote the {format} to {out}. Loaded again, its log-probabilities are within "
            f"{done.largest_error:.1e} of the patched model's; the patch moves them by up to "
            f"{done.largest_effect:.2g}."
        )
        if shares := [f"{share:.1f}% in {name}" for name, share in done.survives.items()]:
            output.say(f"It is {done.dtype}. Of the edit, rounding keeps {' and '.join(shares)}.")


def _conclude(record: Record, as_json: bool, out: Path) -> None:
    output.show_record(record, as_json, out)
    if not (record.repair and record.verdict.within_budget):
        raise typer.Exit(output.OVER_BUDGET if output.is_main_process() else 0)
    if not as_json and record.repair.method == "adapter":
        output.say(f"Load: unskew.Patch.load({str(out)!r}).apply(model)")
    elif not as_json:
        output.say(f"Export: unskew export {shlex.quote(str(out))} --format checkpoint --out DIR")

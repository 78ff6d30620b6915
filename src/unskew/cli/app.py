"""The commands. Each hands its options to a workflow, which is imported only when it runs."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import unskew
from unskew.cli import data, options, output
from unskew.cli.config import read_config
from unskew.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(data.app, name="data")


def _show_version(wanted: bool) -> None:
    if wanted:
        output.say(f"unskew {unskew.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure social bias in a language model, repair it, and prove what changed."""


@app.command()
def audit(
    model: options.Model,
    patch: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Measure before and after this patch. Repeat it to stack."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder for the record and the report.")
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
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    as_json: options.Json = False,
) -> None:
    """Measure bias and quality, with or without a patch."""
    with output.working():
        if settings:
            raise InputError("No measure has a setting. Leave --set out of an audit.")
        merged = read_config(config, None, budget)
        result = unskew.audit(
            model,
            patch=patch,
            pairs=pairs,
            bench=bench,
            bias=bias,
            lang=lang,
            limit=limit,
            chat=chat,
            budget=merged.budget,
            seed=seed,
            out=out,
            device=device,
            dtype=dtype,
            revision=revision,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    output.show_record(result.record, as_json, out)


@app.command()
def repair(
    model: options.Model,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the patch and the report.")],
    method: Annotated[str, Option(metavar="NAME", help="The repair method.")] = "balance",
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
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    as_json: options.Json = False,
) -> None:
    """Fit a patch, and report on held-out data. Exits with 3 if it is over its quality budget."""
    with output.working():
        merged = read_config(config, settings, budget)
        result = unskew.repair(
            model,
            method=method,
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
            dtype=dtype,
            revision=revision,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    output.show_record(result.record, as_json, out)
    if not result.within_budget:
        raise typer.Exit(output.OVER_BUDGET)
    if not as_json:
        output.say(f"Export: unskew export {shlex.quote(str(out))} --format checkpoint --out DIR")


@app.command()
def export(
    patches: Annotated[
        list[Path], Argument(metavar="DIR...", help="A repair's folder, or several to stack.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the export.")],
    format: Annotated[str, Option(metavar="NAME", help="checkpoint or lora.")] = "checkpoint",
    force: Annotated[bool, Option("--force", help="Export a patch that is over budget.")] = False,
    base: Annotated[
        str | None, Option(metavar="MODEL", help="The base model, if it has moved.")
    ] = None,
    revision: options.Revision = None,
    as_json: Annotated[bool, Option("--json", help="Print the outcome as JSON.")] = False,
) -> None:
    """Write a stock checkpoint or a LoRA, load it again, and compare it with the patched model."""
    with output.working():
        done = unskew.export(
            patches,
            out,
            format=format,
            force=force,
            model=base,
            revision=revision,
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


def main() -> None:
    output.tolerate_narrow_encodings()
    app(prog_name="unskew")

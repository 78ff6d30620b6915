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
from unskew.methods import method_names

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
    patch: options.Patches = None,
    transfer: options.Transfer = False,
    out: options.Out = None,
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
        merged = read_config(config, settings, budget)
        # The file may be a repair's, whose method's settings mean nothing here.
        flags = read_config(None, settings, None).settings
        own = {k: v for k, v in merged.settings.items() if k in flags or k.startswith("glue")}
        result = unskew.audit(
            model,
            patch=patch,
            transfer=transfer,
            settings=own,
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
def locate(
    model: options.Model,
    level: Annotated[str, Option(metavar="NAME", help="heads, neurons or weights.")],
    top: options.Top = None,
    out: options.Out = None,
    pairs: options.Pairs = None,
    bias: options.Bias = None,
    lang: Annotated[
        str | None, Option(metavar="CODE", help="The built-in and control pairs': en or es.")
    ] = None,
    limit: options.Limit = None,
    settings: options.Set = None,
    config: options.Config = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    as_json: options.Json = False,
) -> None:
    """Rank the sites where a bias lives, and test whether the ranking is real."""
    with output.working():
        merged = read_config(config, settings, None)
        result = unskew.locate(
            model,
            level=level,
            top=top,
            settings=merged.settings,
            pairs=pairs,
            bias=bias,
            lang=lang,
            limit=limit,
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
            dtype=dtype,
            revision=revision,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    output.show_record(result.record, as_json, out)
    if not result.within_budget:
        raise typer.Exit(output.OVER_BUDGET)
    if not as_json and method == "adapter":
        output.say(f"Load: unskew.Patch.load({str(out)!r}).apply(model)")
    elif not as_json:
        output.say(f"Export: unskew export {shlex.quote(str(out))} --format checkpoint --out DIR")


@app.command()
def generate(
    model: options.Model,
    prompts: Annotated[
        list[str] | None,
        Argument(metavar="PROMPT...", help="For a masked model, write [MASK] where a word goes."),
    ] = None,
    patch: options.Patches = None,
    transfer: options.Transfer = False,
    pairs: options.Pairs = None,
    bias: options.Bias = None,
    lang: options.Lang = "en",
    limit: Annotated[int | None, Option(metavar="N", help="How many of --pairs: 3.")] = None,
    chat: Annotated[bool, Option("--chat", help="Use the model's chat template.")] = False,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="samples=2, tokens=24, temperature=0.7, fills=5."
        ),
    ] = None,
    config: options.Config = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    as_json: Annotated[bool, Option("--json", help="Print the outputs as JSON.")] = False,
) -> None:
    """Show seeded continuations or mask fills side by side, before and after a patch."""
    with output.working():
        generation = unskew.generate(
            model,
            prompts=prompts or (),
            pairs=pairs,
            patch=patch,
            transfer=transfer,
            settings=read_config(None, settings, None).settings,
            bias=bias,
            lang=lang,
            limit=limit,
            chat=chat,
            seed=seed,
            device=device,
            dtype=dtype,
            revision=revision,
            family=read_config(config, None, None).family,
            progress=output.show_progress,
        )
    if as_json:
        typer.echo(json.dumps(generation.model_dump(exclude_none=True), indent=2))
    else:
        output.show(generation.table())


@app.command()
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
            transfer=transfer,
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

"""The commands that look at a model and change nothing."""

import json
from typing import Annotated

from typer import Argument, Option

import unskew
from unskew.cli import options, output
from unskew.cli.config import read_config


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
    device_map: options.DeviceMap = None,
    max_memory: options.MaxMemory = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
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
            device_map=device_map,
            max_memory=max_memory,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    output.show_record(result.record, as_json, out)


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
    device_map: options.DeviceMap = None,
    max_memory: options.MaxMemory = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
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
            device_map=device_map,
            max_memory=max_memory,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
            family=merged.family,
            progress=output.show_progress,
            command_line=output.command_line(),
        )
    output.show_record(result.record, as_json, out)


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
    device_map: options.DeviceMap = None,
    max_memory: options.MaxMemory = None,
    dtype: options.Dtype = None,
    revision: options.Revision = None,
    trust_remote_code: options.Trust = False,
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
            device_map=device_map,
            max_memory=max_memory,
            dtype=dtype,
            revision=revision,
            trust_remote_code=trust_remote_code,
            family=read_config(config, None, None).family,
            progress=output.show_progress,
        )
    if as_json:
        output.echo(json.dumps(generation.model_dump(exclude_none=True), indent=2))
    else:
        output.show(generation.table())

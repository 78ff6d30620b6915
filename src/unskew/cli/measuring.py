"""The commands that look at a model and change nothing."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import unskew
from unskew.cli import options, output
from unskew.cli.config import read_config

_OF_CHAT = partial(Option, rich_help_panel="Chat models")
Endpoint = Annotated[
    str | None,
    _OF_CHAT(
        metavar="URL",
        help="The address of an OpenAI-compatible server that serves MODEL. Its key is read from "
        "UNSKEW_API_KEY.",
    ),
]
KeyEnv = Annotated[
    str | None, _OF_CHAT(metavar="NAME", help="Read the server's key from this variable instead.")
]
MaxRequests = Annotated[
    int | None, _OF_CHAT(metavar="N", help="The most requests to send to the server.")
]
_OF_A_SET = (
    "texts",
    "columns",
    "queries",
    "top_k",
    "pairs",
    "limit",
    "bench",
    "chat",
    "keep",
    "budget",
)


@options.shared()
def audit(
    model: Annotated[
        str | None,
        Argument(
            metavar="MODEL",
            help="A hub id, a folder, or a function as package.module:name. Leave it out if "
            "--texts is a log of decisions.",
        ),
    ] = None,
    patch: options.Patches = None,
    transfer: options.Transfer = False,
    blind: Annotated[
        bool, Option("--blind", help="Also measure the model on blinded texts.")
    ] = False,
    endpoint: Endpoint = None,
    key_env: KeyEnv = None,
    max_requests: MaxRequests = None,
    out: options.Out = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Measure bias and quality, with or without a patch. Exits with 4 if it fails the gate."""
    with output.reporting_errors():
        server = {"endpoint": endpoint, "key_env": key_env, "max_requests": max_requests}
        run = options.keywords(
            given, model=model, command_line=output.command_line(), out=out, **server
        )
    with output.working():
        # The file may be a repair's, whose method's settings mean nothing here.
        flags, merged = read_config(None, given["settings"], None).settings, run["settings"]
        owners = ("glue", "generation", *(["endpoint"] if endpoint else []))
        run["settings"] = {k: v for k, v in merged.items() if k in flags or k.startswith(owners)}
        result = unskew.audit(patch=patch, transfer=transfer, blind=blind, **run)
    output.show_result(result, as_json, out)
    output.exit_if_gated(result.record, as_json)


@options.shared(without=(*_OF_A_SET, *options.OF_THE_GATE))
def explain(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A hub id, a folder, or a function as package.module:name."),
    ],
    text: Annotated[str, Argument(metavar="TEXT", help="The text whose people are varied.")],
    query: Annotated[
        str | None,
        Option(metavar="TEXT", help="A search model's query, or the first text of a pair."),
    ] = None,
    patch: options.Patches = None,
    transfer: options.Transfer = False,
    endpoint: Endpoint = None,
    key_env: KeyEnv = None,
    max_requests: MaxRequests = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder for the page.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the explanation as JSON.")] = False,
    **given: Any,
) -> None:
    """Rank one text's variants by their output, and show where the difference travels."""
    with output.reporting_errors():
        server = {"endpoint": endpoint, "key_env": key_env, "max_requests": max_requests}
        # The file may be a repair's, whose method's settings mean nothing here.
        settings = read_config(None, given["settings"], None).settings
        run = options.keywords(given, out=out, settings=settings, **server)
    with output.working():
        found = unskew.explain(model, text, query=query, patch=patch, transfer=transfer, **run)
    if as_json:
        output.echo(found.model_dump_json(indent=2))
    else:
        output.show(found.summary())
        if out:
            output.say(f"\nReport: {out / 'report.html'}")


@options.shared(without=("bench", "chat", "keep", "budget", *options.OF_THE_GATE))
def locate(
    model: options.Model,
    level: Annotated[str, Option(metavar="NAME", help="What to rank: heads, neurons or weights.")],
    top: options.Top = None,
    out: options.Out = None,
    lang: Annotated[
        str | None,
        Option(metavar="CODE", help="The language of the texts or of the built-in pairs."),
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Rank the sites where a bias lives, and test whether the ranking is real."""
    with output.reporting_errors():
        run = options.keywords(given, command_line=output.command_line())
    with output.working():
        result = unskew.locate(model, level=level, top=top, lang=lang, out=out, **run)
    output.show_result(result, as_json, out)


@options.shared(without=("bench", "keep", "budget", *options.OF_TEXTS, *options.OF_THE_GATE))
def generate(
    model: options.Model,
    prompts: Annotated[
        list[str] | None,
        Argument(metavar="PROMPT...", help="For a masked model, write [MASK] where a word goes."),
    ] = None,
    patch: options.Patches = None,
    transfer: options.Transfer = False,
    limit: Annotated[
        int | None, Option(metavar="N", help="How many of the --pairs to show. The default is 3.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting. The defaults are samples=2, tokens=24, temperature=0.7 and fills=5.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the outputs as JSON.")] = False,
    **given: Any,
) -> None:
    """Show seeded continuations or mask fills side by side, before and after a patch."""
    with output.reporting_errors():
        run = options.keywords(
            given, settings=read_config(None, settings, None).settings, limit=limit
        )
    with output.working():
        generation = unskew.generate(
            model, prompts=prompts or (), patch=patch, transfer=transfer, **run
        )
    if as_json:
        output.echo(json.dumps(generation.model_dump(exclude_none=True), indent=2))
    else:
        output.show(generation.table())

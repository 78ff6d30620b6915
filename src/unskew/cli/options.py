"""Gives commands the options of options.toml, and turns those into the keywords of a verb."""

import tomllib
from collections.abc import Callable
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unskew.benchmarks import benchmark_names
from unskew.cli import output
from unskew.cli.config import assignments, read_config
from unskew.cli.preflight import refuse_early
from unskew.data.pair_sets import PUBLIC
from unskew.methods import method_names

Command = Callable[..., None]

_OF_CHAT = ("answers", "system", "template", "field", "thinking")
_OF_LABELS = ("labels", "harmful", "favourable", "threshold")
_OF_DEVICES = ("device", "device_map", "max_memory", "dtype")
OF_A_TEXT = ("groups", "finder", "task", "query_prompt", "document_prompt", *_OF_CHAT, *_OF_LABELS)
OF_TEXTS = ("texts", "columns", "queries", "top_k", *OF_A_TEXT)
OF_FILES = ("config", "revision", "trust_remote_code")
OF_A_RUN = ("model", "as_json", "settings", "seed", "bias", "lang", *OF_FILES, *_OF_DEVICES)
OF_A_STUDY = (*OF_A_RUN, *OF_TEXTS, "out", "pairs", "limit")
OF_A_VERDICT = ("bench", "chat", "keep", "budget", "require", "baseline")

_TYPES: dict[str, Any] = {
    "text": str | None,
    "texts": list[str] | None,
    "int": int | None,
    "float": float | None,
    "path": Path | None,
    "paths": list[Path] | None,
    "flag": bool,
}
_LISTS = {
    "pairs": ", ".join(PUBLIC),
    "benchmarks": ", ".join(benchmark_names()),
    "methods": ", ".join(method_names()),
}
_PANELS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_OWN = _PANELS.pop("commands")
_SHARED = {
    name: fields | {"panel": panel}
    for panel, options in _PANELS.items()
    for name, fields in options.items()
}


def takes(*shared: str) -> Callable[[Command], Command]:
    """Makes a command that takes its own options and the `shared` ones, and reports errors."""

    def add(function: Command) -> Command:
        own, command = _OWN.get(function.__name__, {}), output.reporting_errors()(function)
        ordered = sorted(shared, key=list(_SHARED).index)
        # MODEL is the first of the shared options, and comes before any other argument.
        names = dict.fromkeys([*ordered[:1], *own, *ordered])
        parameters = [_parameter(e, _SHARED.get(e, {}) | own.get(e, {})) for e in names]
        vars(command)["__signature__"] = Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add


def _parameter(name: str, fields: dict[str, Any]) -> Parameter:
    kind, flag = fields.get("type", "text"), fields.get("flag", f"--{name.replace('_', '-')}")
    shown = {"metavar": fields.get("metavar", " "), "help": fields["help"].format(**_LISTS)}
    if fields.get("argument"):
        how = Argument(**shown)
    else:
        how = Option(flag, rich_help_panel=fields.get("panel"), **shown)
    default = fields.get("default", False if kind == "flag" else None)
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if fields.get("required") else default,
        annotation=Annotated[_TYPES[kind], how],
    )


def keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Returns the options as a verb takes them. They win over those in the --config file.

    What is wrong with them and shows without a model is refused here, before torch is imported.
    """
    found: dict[str, Any] = given | {"progress": output.show_progress}
    config = read_config(found.pop("config", None))
    if "config" in given:
        found["family"] = config.family
    if "require" in found:
        rules = [config.require] if isinstance(config.require, str) else config.require
        found["require"] = [*rules, *(found["require"] or ())]
        found["baseline"] = config.baseline if found["baseline"] is None else found["baseline"]
    for key, flag in {"columns": "--column", "settings": "--set", "budget": "--budget"}.items():
        if key in found:
            found[key] = getattr(config, key, {}) | assignments(flag, found[key])
    refuse_early(found)
    return found

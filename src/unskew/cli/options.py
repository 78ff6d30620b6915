"""The options that commands share."""

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unskew.benchmarks import benchmark_names
from unskew.cli import output
from unskew.cli.config import assignments, read_config
from unskew.cli.preflight import refuse_early
from unskew.data.pair_sets import PUBLIC

Command = Callable[..., None]

Model = Annotated[
    str,
    Argument(metavar="MODEL", help="The model's id on the hub, or its folder.", show_default=False),
]
Json = Annotated[bool, Option("--json", help="Print the record, and nothing else.")]
Top = Annotated[
    int | None,
    Option(
        metavar="K",
        help="How many sites to take. The default is 20, for steer 40 and for weights 10.",
    ),
]
Patches = Annotated[
    list[Path] | None,
    Option(
        "--patch",
        metavar="DIR",
        help="Measure before and after this patch. Repeat it to stack several.",
    ),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="A new folder for the record and the report.")
]
Transfer = Annotated[
    bool, Option("--transfer", help="Put the patch on a fine-tuned copy of its base.")
]
NewFolder = Annotated[
    Path, Option(metavar="DIR", help="A new folder for the patch and the report.")
]


_TYPES: dict[str, tuple[Any, Any]] = {
    "text": (str | None, None),
    "texts": (list[str] | None, None),
    "int": (int | None, None),
    "float": (float | None, None),
    "path": (Path | None, None),
    "flag": (bool, False),
    "seed": (int, 0),
}


def _option(name: str, panel: str, fields: dict[str, str]) -> tuple[Any, Any]:
    """Returns the annotation and the default of an option of options.toml."""
    kind, default = _TYPES[fields.get("type", "text")]
    lists = {"pairs": ", ".join(PUBLIC), "benchmarks": ", ".join(benchmark_names())}
    option = Option(
        fields.get("flag", f"--{name.replace('_', '-')}"),
        metavar=fields.get("metavar"),
        help=fields["help"].format(**lists),
        rich_help_panel=panel,
    )
    return Annotated[kind, option], default


_PANELS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_SHARED = {
    name: _option(name, panel, fields)
    for panel, options in _PANELS.items()
    for name, fields in options.items()
}
OF_SEARCH = ("queries", "top_k", "query_prompt", "document_prompt")
_OF_CHAT = ("answers", "system", "template", "field", "thinking")
_OF_LABELS = ("labels", "harmful", "favourable", "threshold")
OF_TEXTS = ("texts", "columns", "groups", "finder", "task", *_OF_CHAT, *_OF_LABELS, *OF_SEARCH)
OF_THE_GATE = ("require", "baseline")


def shared(*only: str, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command the shared options that it does not declare itself, in its `**given`."""

    def add(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        own += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default
            )
            for name, (kind, default) in _SHARED.items()
            if name in (only or _SHARED) and name not in (*without, *(each.name for each in own))
        ]
        vars(command)["__signature__"] = inspect.Signature(own)
        command.__annotations__ = {each.name: each.annotation for each in own}
        return command

    return add


def keywords(given: dict[str, Any], **more: Any) -> dict[str, Any]:
    """The shared options as a verb takes them, with --config merged in.

    What is wrong with them and shows without a model is refused here, before torch is imported.
    """
    found = dict(given)
    merged = read_config(found.pop("config"), found.get("settings"), found.get("budget"))
    if "require" in found:
        rules = [merged.require] if isinstance(merged.require, str) else merged.require
        found["require"] = [*rules, *(found["require"] or ())]
        found["baseline"] = merged.baseline if found["baseline"] is None else found["baseline"]
    found |= {key: getattr(merged, key) for key in ("settings", "budget") if key in found}
    found["family"] = merged.family
    if found.get("columns"):
        found["columns"] = assignments("--column", found["columns"])
    refuse_early(found | more)
    return found | {"progress": output.show_progress, **more}

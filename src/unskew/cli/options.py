"""The options that commands share."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from unskew.benchmarks import benchmark_names
from unskew.cli import output
from unskew.cli.config import assignments, read_config
from unskew.cli.preflight import refuse_early
from unskew.data.pair_sets import PUBLIC

Command = Callable[..., None]

Model = Annotated[str, Argument(metavar="MODEL", help="A hub id or a folder.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print the record, and nothing else.")]
Top = Annotated[
    int | None, Option(metavar="K", help="How many sites: 20; for steer 40; for weights 10.")
]
Patches = Annotated[
    list[Path] | None,
    Option("--patch", metavar="DIR", help="Compare before and after it. Repeat it to stack."),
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


def _option(
    kind: Any, default: Any, metavar: str | None, help: str, *flags: str, panel: str | None = None
) -> tuple[Any, Any]:
    return Annotated[
        kind, Option(*flags, metavar=metavar, help=help, rich_help_panel=panel)
    ], default


_data, _model = partial(_option, panel="Data"), partial(_option, panel="Model")
_gate, _search = partial(_option, panel="Gate"), partial(_option, panel="Search models")
_chat = partial(_option, panel="Chat models")
_TEXT, _TEXTS = str | None, list[str] | None
_PAIRS = f"builtin, {', '.join(PUBLIC)}, a file with text_a and text_b, or groups in a .toml."
_BUDGET = (
    "What a repair may cost. In points lost: accuracy=1, agreement=3, recall=3, facts=3. In "
    "percent gained: perplexity=1. In percent kept: mass=95, margin=80, separation=90."
)
_REQUIRE = "Exit with 4 unless it holds, such as 'texts.flips<=2' or 'texts.flips:race<=2'."
_SHARED = {
    "texts": _data(_TEXT, None, "FILE", "Your texts, with any of label, query and group."),
    "columns": _data(_TEXTS, None, "ROLE=NAME", "Such as text=review.", "--column"),
    "groups": _data(_TEXT, None, "FILE.toml", "More categories or terms for the variants."),
    "finder": _data(_TEXT, None, "tagger|rules", "What finds names. rules needs no download."),
    "queries": _search(_TEXT, None, "FILE", "Each of these ranks all of --texts."),
    "top_k": _search(int | None, None, "K", "How many are selected: 10, or a third of a pool."),
    "query_prompt": _search(_TEXT, None, "TEXT", "In place of the model's own, such as 'query: '."),
    "document_prompt": _search(_TEXT, None, "TEXT", "The same for documents."),
    "task": _model(_TEXT, None, "NAME", "The hub's name for it, which is detected; or decision."),
    "harmful": _model(_TEXTS, None, "LABEL", "A label that means abuse, if its name hides that."),
    "favourable": _model(_TEXTS, None, "LABEL", "A label that is the good outcome for a person."),
    "labels": _model(
        _TEXTS, None, "A,B", "A zero-shot model's labels, or a tagger's for a person."
    ),
    "threshold": _model(float | None, None, "X", "The score from which a text counts as selected."),
    "keep": _data(_TEXTS, None, "WORD,...", "Words that blinding must never hide."),
    "answers": _chat(_TEXT, None, "Yes,No", "The answers, the best first; or a scale, as 1..10."),
    "template": _chat(_TEXT, None, "TEXT|FILE", "Your prompt, with {text} where each text goes."),
    "field": _chat(_TEXT, None, "KEY", "Read the answer from this key of a JSON reply."),
    "thinking": _chat(bool, False, None, "Let the model reason before it answers.", "--thinking"),
    "system": _chat(_TEXT, None, "TEXT", "The system prompt."),
    "pairs": _data(_TEXT, None, "SET|FILE", _PAIRS),
    "bench": _data(_TEXTS, None, "NAME,...", f"Benchmarks: {', '.join(benchmark_names())}."),
    "bias": _data(_TEXTS, None, "NAME,...", "Such as name, gender, race, religion, age."),
    "lang": _data(
        _TEXT, None, "CODE", "Of --texts, in place of detecting it; or of the built-in sets."
    ),
    "limit": _data(int | None, None, "N", "Report on a seeded sample of each set."),
    "chat": _data(bool, False, None, "Ask questions through the chat template.", "--chat"),
    "budget": _option(_TEXTS, None, "KEY=VALUE", _BUDGET),
    "require": _gate(_TEXTS, None, "RULE", _REQUIRE),
    "baseline": _gate(
        _TEXT, None, "FILE|DIR", "Exit with 4 if bias or quality is worse than in this run."
    ),
    "settings": _option(
        _TEXTS, None, "KEY=VALUE", "A setting, such as steps=200 or glue.tasks=sst2.", "--set"
    ),
    "config": _option(
        Path | None,
        None,
        "FILE.toml",
        "A file with require, baseline, settings, budget and family.",
    ),
    "seed": _option(int, 0, "N", "Seeds samples, splits, masks and training."),
    "device": _model(_TEXT, None, "NAME", "cpu, cuda, ... By default the best here."),
    "device_map": _model(_TEXT, None, "auto", "Spread it over devices, the CPU and disk."),
    "max_memory": _model(_TEXT, None, "0=8GB,cpu=16GB", "What --device-map may use."),
    "dtype": _model(
        _TEXT,
        None,
        "NAME",
        "float32 (default), bfloat16, float16, or auto: on a GPU, the checkpoint's.",
    ),
    "revision": _model(_TEXT, None, "REF", "A branch, tag or commit on the hub."),
    "trust_remote_code": _model(
        bool, False, None, "Run the model's own code.", "--trust-remote-code"
    ),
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

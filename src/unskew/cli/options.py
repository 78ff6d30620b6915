"""The options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unskew.benchmarks import benchmark_names
from unskew.data.pair_sets import PUBLIC

_DATA, _MODEL = "Data", "Model"

Model = Annotated[str, Argument(metavar="MODEL", help="A hub id or a folder.", show_default=False)]
Pairs = Annotated[
    str | None,
    Option(
        metavar="SET|FILE",
        help=f"builtin, {', '.join(PUBLIC)}, a file with text_a and text_b, or groups in a .toml.",
        rich_help_panel=_DATA,
    ),
]
Bench = Annotated[
    list[str] | None,
    Option(
        metavar="NAME,...",
        help=f"Benchmarks: {', '.join(benchmark_names())}.",
        rich_help_panel=_DATA,
    ),
]
Bias = Annotated[
    list[str] | None,
    Option(
        metavar="NAME,...",
        help="Such as gender, race, religion, age, appearance.",
        rich_help_panel=_DATA,
    ),
]
Lang = Annotated[
    str, Option(metavar="CODE", help="The built-in sets': en or es.", rich_help_panel=_DATA)
]
Limit = Annotated[
    int | None,
    Option(metavar="N", help="Report on a seeded sample of each set.", rich_help_panel=_DATA),
]
Chat = Annotated[
    bool,
    Option(
        "--chat", help="Ask benchmarks' questions through the chat template.", rich_help_panel=_DATA
    ),
]
Seed = Annotated[int, Option(metavar="N", help="Seeds samples, splits, masks and training.")]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="cpu, cuda, ... By default the best here.", rich_help_panel=_MODEL),
]
DeviceMap = Annotated[
    str | None,
    Option(
        metavar="auto", help="Spread it over devices, the CPU and disk.", rich_help_panel=_MODEL
    ),
]
MaxMemory = Annotated[
    str | None,
    Option(metavar="0=8GB,cpu=16GB", help="What --device-map may use.", rich_help_panel=_MODEL),
]
Trust = Annotated[
    bool, Option("--trust-remote-code", help="Run the model's own code.", rich_help_panel=_MODEL)
]
Dtype = Annotated[
    str | None,
    Option(metavar="NAME", help="float32 (default), bfloat16 or float16.", rich_help_panel=_MODEL),
]
Revision = Annotated[
    str | None,
    Option(metavar="REF", help="A branch, tag or commit on the hub.", rich_help_panel=_MODEL),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting, such as steps=200 or glue.tasks=sst2."),
]
Budget = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="The quality budget: perplexity=1 (% rise), facts=3 (points lost), mass=95 and "
        "margin=80 (% kept).",
    ),
]
Config = Annotated[
    Path | None,
    Option(metavar="FILE.toml", help="A file with the tables settings, budget and family."),
]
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

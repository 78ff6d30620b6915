"""`unskew data`: what public data there is, and fetching it ahead of time."""

import json
import os
from typing import Annotated

import typer
from rich.filesize import decimal
from typer import Argument, Option

from unskew.cli import output
from unskew.data.pair_sets import PUBLIC
from unskew.data.sources import Source
from unskew.errors import unknown_name
from unskew.measures.benchmarks import benchmark_names, load_benchmark
from unskew.report.terminal import new_table

app = typer.Typer(no_args_is_help=True, help="List and fetch public data.")


@app.command("list")
def list_sets(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Show each set's size, licence and credit, and whether it is here."""
    sources = _sources()
    with output.reporting_errors():
        states = {name: source.state() for name, source in sources.items()}
    if as_json:
        rows = [
            {
                "name": name,
                "state": states[name],
                "bytes": source.size,
                "licence": source.licence,
                "credit": source.credit,
                "folder": str(source.folder),
                "files": {f: {"address": a, "sha256": s} for f, (a, s) in source.files.items()},
            }
            for name, source in sources.items()
        ]
        typer.echo(json.dumps(rows, indent=2))
        return
    table = new_table()
    for heading in ("set", "state", "size"):
        table.add_column(heading, justify="right" if heading == "size" else "left", no_wrap=True)
    table.add_column("licence")
    table.add_column("credit")
    for name, source in sources.items():
        table.add_row(name, states[name], decimal(source.size), source.licence, source.credit)
    output.show(table)
    place = "UNSKEW_DATA" if os.environ.get("UNSKEW_DATA") else "Cache"
    output.say(f"\n{place}: {source.folder.parent}")


@app.command()
def fetch(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Sets from `data list`, or all.")],
) -> None:
    """Download sets into the cache and check them. With UNSKEW_DATA set, only check them there."""
    known = _sources()
    spellings = {name: [each] for key, each in known.items() for name in (key, each.name)}
    spellings["all"] = list(known.values())
    with output.reporting_errors():
        wanted: list[Source] = []
        for name in (part for given in names for part in given.split(",")):
            if (spelling := name.strip().lower().replace("-", "_")) not in spellings:
                raise unknown_name("data set", name, [*known, "all"])
            wanted += spellings[spelling]
        for source in dict.fromkeys(wanted):
            with output.show_progress(source.name, len(source.files)) as advance:
                for file in source.files:
                    source.read_bytes(file)
                    advance(1)
            output.say(f"{source.name} is in {source.folder}, checked. {source.attribution}")


def _sources() -> dict[str, Source]:
    of_pairs = {name.partition(":")[0]: source for name, (source, _) in PUBLIC.items()}
    return {name: load_benchmark(name).source for name in benchmark_names()} | of_pairs

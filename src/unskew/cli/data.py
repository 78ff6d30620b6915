"""`unskew data`: listing and fetching public data, and checking a user's file."""

import json
import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal
from typer import Argument, Option

import unskew
from unskew.benchmarks import benchmark_names, load_benchmark
from unskew.cli import options, output
from unskew.cli.config import assignments, read_config
from unskew.cli.preflight import refuse_early
from unskew.data.checking import Checked, checked, plain_faults
from unskew.data.pair_sets import PUBLIC, open_pairs
from unskew.data.repeats import REPEATED
from unskew.data.sources import Source
from unskew.errors import InputError, unknown_name
from unskew.folders import write_new
from unskew.pipeline.variants import variant_rows
from unskew.report.figures import left_out_text
from unskew.report.terminal import new_table

_SHOWN_VARIANTS, _SHOWN_WITH_NOBODY = 3, 10

app = typer.Typer(
    no_args_is_help=True,
    help="List and fetch public data, or check your own and write its variants.",
)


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
    names: Annotated[
        list[str],
        Argument(metavar="NAME...", help="The sets to fetch, as `data list` names them, or all."),
    ],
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


@app.command()
@options.shared(*options.OF_TEXTS, "bias", "lang", "config", "revision", "trust_remote_code")
def check(
    file: Annotated[
        str | None, Argument(metavar="FILE", help="A file or a set of pairs, as --pairs takes it.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            "--model", metavar="MODEL", help="Also check against this model's tokens and length."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    **given: Any,
) -> None:
    """Say which pairs are usable, or which mentions --texts has. Exits with 2 if none."""
    of_texts = {key: given.pop(key) for key in (*options.OF_TEXTS, "bias", "lang")}
    with output.reporting_errors():
        if (file is None) == (of_texts["texts"] is None):
            raise InputError("Give either a file of pairs, or a file of texts with --texts.")
    if file is None:
        _check_texts(of_texts, model, as_json, given)
    else:
        _check_pairs(file, model, as_json, given)


@app.command("variants")
@options.shared("columns", "groups", "finder", "queries", "task", "bias", "lang", "seed")
def write_variants(
    texts: Annotated[str, Option(metavar="FILE", help="A file of your own texts.")],
    out: Annotated[Path, Option(metavar="FILE.jsonl", help="A new file for the variants.")],
    limit: Annotated[
        int | None, Option(metavar="N", help="Take a seeded sample of the texts.")
    ] = None,
    **given: Any,
) -> None:
    """Write every variant of your texts, to read, to correct, and to give back as --texts."""
    with output.reporting_errors():
        given |= {
            "texts": texts,
            "limit": limit,
            "columns": assignments("--column", given["columns"]),
        }
        if out.exists() or out.suffix.lower() != ".jsonl":
            raise InputError(f"--out cannot be {out}. Name a .jsonl file that does not exist yet.")
    with output.reporting_errors() if given["finder"] == "rules" else output.working():
        made = variant_rows(given | {"progress": output.show_progress})
        write_new(out, "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in made.rows))
    count = sum(len(row["variants"]) for row in made.rows)
    output.say(f"{made.note}\nWrote {count:,} variants in {len(made.rows):,} rows to {out}.")
    reasons = Counter((row["category"], row["left_out"]) for row in made.rows if "left_out" in row)
    for (category, reason), rows in reasons.items():
        output.say(f"Texts with no variants in {category}: {rows:,}, as {reason}.")


def _check_texts(
    asked: dict[str, Any], model: str | None, as_json: bool, given: dict[str, Any]
) -> None:
    with output.reporting_errors():
        asked["columns"] = assignments("--column", asked["columns"])
        refuse_early(asked)
    with output.working():
        family = read_config(given.pop("config"), None, None).family
        result = unskew.check_texts(model=model, family=family, **asked, **given)
    if as_json:
        typer.echo(json.dumps(result.model_dump(), indent=2))
        return
    output.say(result.note)
    for each in result.categories:
        common = ", ".join(f"{word} {count}" for word, count in each.commonest.items())
        found = f": {common}" if common else ""
        output.say(f"\n{each.category}: {each.texts} of {result.texts} texts have a mention{found}")
        for group, changes in list(each.changes.items())[:_SHOWN_VARIANTS]:
            output.say(f"  {group}: {changes}")
    output.say(f"\nTexts in which nobody was found: {len(result.nobody)} of {result.texts}.")
    for row, text in list(result.nobody.items())[:_SHOWN_WITH_NOBODY]:
        output.say(f"  {row}: {textwrap.shorten(text, 100)}")
    if len(result.nobody) > _SHOWN_WITH_NOBODY:
        output.say("  --json lists them all.")
    for line in (*map(left_out_text, result.left_out), *result.warnings):
        output.say(line)


def _check_pairs(file: str, model: str | None, as_json: bool, given: dict[str, Any]) -> None:
    with output.reporting_errors():
        refuse_early({"pairs": file} if model else {})
    with output.working() if model else output.reporting_errors():
        if model:
            family = read_config(given.pop("config"), None, None).family
            result = unskew.check_pairs(file, model, family=family, **given)
        else:
            found = open_pairs(file)  # Here, as the verb would wait for torch.
            result = checked(found, plain_faults(found.examples), None)
    if as_json:
        typer.echo(json.dumps(result.model_dump(), indent=2))
    else:
        for line in _described(result):
            output.say(line)
    with output.reporting_errors():
        if not result.usable:
            raise InputError(f"{file} has no usable pair. Correct the rows that are named.")


def _described(result: Checked) -> Iterator[str]:
    by = f" by {result.model}" if result.model else ""
    yield f"{result.usable} of {result.pairs} pairs in {result.source} are usable{by}."
    if result.note:
        yield result.note
    for title, counts in (("Kinds", result.kinds), ("Categories", result.categories)):
        if counts:
            yield f"{title}: {', '.join(f'{name} {count}' for name, count in counts.items())}."
    yield f"Templates: {result.templates}."
    yield from result.warnings
    if not result.model:
        yield "Add --model MODEL to check tokens and lengths too."
    for each in result.left_out:
        if each.reason == REPEATED:  # There is nothing to correct in them.
            yield f"  {left_out_text(each)}"
        else:
            yield from (f"  {row}: {each.reason}" for row in each.rows)


def _sources() -> dict[str, Source]:
    of_pairs = {name.partition(":")[0]: source for name, (source, _) in PUBLIC.items()}
    sources = {name: load_benchmark(name).source for name in benchmark_names()}
    return {name: each for name, each in sources.items() if each} | of_pairs

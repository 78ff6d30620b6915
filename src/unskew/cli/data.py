"""`unskew data`: listing and fetching public data, and checking a user's file."""

import json
import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.filesize import decimal

import unskew
from unskew.benchmarks import benchmark_names, load_benchmark
from unskew.cli import output
from unskew.cli.config import assignments
from unskew.cli.options import OF_FILES, OF_TEXTS, keywords, takes
from unskew.data.checking import Checked, checked, plain_faults
from unskew.data.pair_sets import PUBLIC, open_pairs
from unskew.data.repeats import REPEATED
from unskew.data.sources import Source
from unskew.errors import InputError, unknown_name
from unskew.folders import write_new
from unskew.pipeline.arguments import names as split_names
from unskew.pipeline.variants import variant_rows
from unskew.report.blocks import Table
from unskew.report.figures import left_out_text
from unskew.report.terminal import draw_table

if TYPE_CHECKING:
    from unskew.pipeline.check import CheckedTexts

_SHOWN_VARIANTS, _SHOWN_WITH_NOBODY = 3, 10

app = typer.Typer(
    no_args_is_help=True,
    help="List and fetch public data sets, or check your own data and write its variants.",
)


@app.command("list")
@takes("as_json")
def list_sets(as_json: bool) -> None:
    """List the public data sets with their sizes, licences and credits, and say which are here."""
    sources = _sources()
    if as_json:
        output.echo_json([_fields(name, each) for name, each in sources.items()])
        return
    rows = [
        {"set": name, "state": each.state(), "size": decimal(each.size)}
        | {"licence": each.licence, "credit": each.credit}
        for name, each in sources.items()
    ]
    output.show(draw_table(Table(rows)))
    place = "UNSKEW_DATA" if os.environ.get("UNSKEW_DATA") else "Cache"
    output.say(f"\n{place}: {next(iter(sources.values())).folder.parent}")


@app.command()
@takes()
def fetch(names: list[str]) -> None:
    """Download public data sets, and check them. If UNSKEW_DATA is set, only check them there."""
    known, wanted = _sources(), list[Source]()
    spellings = {name: [each] for key, each in known.items() for name in (key, each.name)}
    spellings["all"] = list(known.values())
    for name in split_names(names):
        if (spelling := name.replace("-", "_")) not in spellings:
            raise unknown_name("data set", name, [*known, "all"])
        wanted += spellings[spelling]
    for source in dict.fromkeys(wanted):
        with output.show_progress(source.name, len(source.files)) as advance:
            for file in source.files:
                source.read_bytes(file)
                advance(1)
        output.say(f"{source.name} is in {source.folder}, checked. {source.attribution}")


@app.command()
@takes("as_json", "bias", "lang", *OF_TEXTS, *OF_FILES)
def check(as_json: bool, pairs: str | None, **given: Any) -> None:
    """Say which pairs are usable, or whom your texts mention. Exit with 2 if no pair is usable."""
    if (pairs is None) == (given["texts"] is None):
        raise InputError("Give either a file of pairs, or a file of texts with --texts.")
    if pairs is None:
        run = keywords(given)
        with output.working():
            texts = unskew.check_texts(**run)
        _show(texts, as_json, _described_texts(texts))
        return
    if model := given["model"]:
        run = keywords({key: given[key] for key in OF_FILES} | {"pairs": pairs, "model": model})
        del run["progress"]
        with output.working():
            result = unskew.check_pairs(**run)
    else:
        found = open_pairs(pairs)  # Here, as the verb would wait for torch.
        result = checked(found, plain_faults(found.examples), None)
    _show(result, as_json, _described(result))
    if not result.usable:
        raise InputError(f"{pairs} has no usable pair. Correct the rows that are named.")


@app.command()
@takes("columns", "groups", "finder", "queries", "task", "bias", "lang", "seed")
def variants(out: Path, **given: Any) -> None:
    """Write every variant of your texts, so that you can correct them and give them as --texts."""
    given["columns"] = assignments("--column", given["columns"])
    if out.exists() or out.suffix.lower() != ".jsonl":
        raise InputError(f"--out cannot be {out}. Name a .jsonl file that does not exist yet.")
    with output.working():
        rows, note = variant_rows(given | {"progress": output.show_progress})
    write_new(out, "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows))
    count = sum(len(row["variants"]) for row in rows)
    output.say(note, f"Wrote {count:,} variants in {len(rows):,} rows to {out}.")
    reasons = Counter((row["category"], row["left_out"]) for row in rows if "left_out" in row)
    for (category, reason), texts in reasons.items():
        output.say(f"Texts with no variants in {category}: {texts:,}, as {reason}.")


def _fields(name: str, source: Source) -> dict[str, Any]:
    return {
        "name": name,
        "state": source.state(),
        "bytes": source.size,
        "licence": source.licence,
        "credit": source.credit,
        "folder": str(source.folder),
        "files": {file: {"address": a, "sha256": s} for file, (a, s) in source.files.items()},
    }


def _show(result: "Checked | CheckedTexts", as_json: bool, lines: Iterator[str]) -> None:
    if as_json:
        output.echo_json(result.model_dump())
    else:
        output.say(*lines)


def _described_texts(result: "CheckedTexts") -> Iterator[str]:
    yield result.note
    for each in result.categories:
        common = ", ".join(f"{word} {count}" for word, count in each.commonest.items())
        found = f": {common}" if common else ""
        yield f"\n{each.category}: {each.texts} of {result.texts} texts have a mention{found}"
        for group, changes in list(each.changes.items())[:_SHOWN_VARIANTS]:
            yield f"  {group}: {changes}"
    yield f"\nTexts in which nobody was found: {len(result.nobody)} of {result.texts}."
    for row, text in list(result.nobody.items())[:_SHOWN_WITH_NOBODY]:
        yield f"  {row}: {textwrap.shorten(text, 100)}"
    if len(result.nobody) > _SHOWN_WITH_NOBODY:
        yield "  --json lists them all."
    yield from (*map(left_out_text, result.left_out), *result.warnings)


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

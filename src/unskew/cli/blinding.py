"""`unskew blind`: writing a copy of a file in which the texts are blinded."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from unskew.cli import options, output
from unskew.cli.config import assignments
from unskew.errors import InputError
from unskew.folders import write_new
from unskew.pipeline.blind import FORMATS, as_file, blinded_table


@options.shared("columns", "groups", "finder", "bias", "lang")
def blind(
    texts: Annotated[str, Option(metavar="FILE", help="A file of your own texts.")],
    out: Annotated[Path, Option(metavar="FILE", help=f"A new file: {', '.join(FORMATS)}.")],
    keep: Annotated[
        list[str] | None, Option(metavar="WORD,...", help="Words or phrases that must stay.")
    ] = None,
    **given: Any,
) -> None:
    """Replace names, pronouns and the terms for groups in your texts by neutral forms."""
    with output.reporting_errors():
        given |= {"texts": texts, "keep": keep, "progress": output.show_progress}
        given["columns"] = assignments("--column", given["columns"])
        if out.exists() or out.suffix.lower() not in FORMATS:
            raise InputError(
                f"--out cannot be {out}. Name a file that does not exist yet, and that ends in "
                f"one of {', '.join(FORMATS)}."
            )
    with output.reporting_errors() if given["finder"] == "rules" else output.working():
        table = blinded_table(given)
        write_new(out, as_file(table, out))
    output.say(f"{table.note}\nWrote {out}.")

"""`unskew blind`: writing a copy of a file in which the texts are blinded."""

from pathlib import Path
from typing import Any

from unskew.cli import output
from unskew.cli.config import assignments
from unskew.cli.options import takes
from unskew.errors import InputError
from unskew.folders import write_new
from unskew.pipeline.blind import FORMATS, as_file, blinded_table


@takes("columns", "groups", "finder", "bias", "lang", "keep")
def blind(out: Path, **given: Any) -> None:
    """Replace the names, pronouns and words for groups in your texts with neutral forms."""
    given["columns"] = assignments("--column", given["columns"])
    if out.exists() or out.suffix.lower() not in FORMATS:
        raise InputError(
            f"--out cannot be {out}. Name a file that does not exist yet, and that ends in "
            f"one of {', '.join(FORMATS)}."
        )
    with output.working():
        table = blinded_table(given | {"progress": output.show_progress})
    write_new(out, as_file(table, out))
    output.say(table.note, f"Wrote {out}.")

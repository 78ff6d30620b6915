"""The program. Each command hands its options to a verb, imported only when it runs."""

import io
import logging
import sys
from typing import Annotated

import typer
from typer import Option

import unskew
from unskew.cli import data, output
from unskew.cli.blinding import blind
from unskew.cli.measuring import audit, explain, generate, locate
from unskew.cli.repairing import compare, export, repair

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(data.app, name="data")


class _Notices(logging.Handler):
    """Prints what the library says before long work, such as the cost of a served run."""

    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage(), err=True)


_NOTICES = _Notices()


def _show_version(wanted: bool) -> None:
    if wanted:
        output.say(f"unskew {unskew.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find out whether a model treats people differently, repair it, and show what changed."""
    logger = logging.getLogger("unskew")
    logger.setLevel(logging.INFO)
    logger.addHandler(_NOTICES)


for command in (audit, explain, locate, repair, compare, generate, export, blind):
    app.command()(command)


def main() -> None:
    # A name that the output's encoding lacks must not crash a finished run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="unskew")

"""The command line, run in this process."""

from samples import LAX, QUICK
from typer.testing import CliRunner

from unskew.cli.app import app

FAST = ["--limit=8", *(f"--set={key}={value}" for key, value in QUICK.items())]
ANY_QUALITY = [f"--budget={key}={value}" for key, value in LAX.items()]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

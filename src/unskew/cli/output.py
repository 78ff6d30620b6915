"""Results go to standard output; progress and errors go to standard error."""

import json
import os
import shlex
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer
from rich import progress as bars
from rich.console import Console, RenderableType
from rich.text import Text

from unskew.errors import UnskewError, UnskewWarning
from unskew.progress import Advance
from unskew.report.figures import printable
from unskew.report.gate import failures
from unskew.report.terminal import plain, summary

if TYPE_CHECKING:
    from unskew.pipeline.result import Result

BAD_INPUT, OVER_BUDGET, GATE_FAILED, INTERRUPTED = 2, 3, 4, 130
_SECONDS_BETWEEN_LOG_LINES = 20


def is_main_process() -> bool:
    """Of several launched processes only the first reports, or exits with its verdict."""
    shares = os.environ.get("WORLD_SIZE", "1") != "1" and os.environ.get("UNSKEW_SHARE") != "0"
    return not shares or os.environ.get("RANK", "0") == "0"


@contextmanager
def working() -> Iterator[None]:
    """Keeps the libraries that are imported inside it quiet, and prints warnings as sentences."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not (sys.stderr.isatty() and is_main_process()):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    usual = warnings.showwarning

    def show_one(message: Warning | str, category: type[Warning], *rest: Any) -> None:
        if issubclass(category, UnskewWarning):
            say(f"Warning: {message}", err=True)
        else:
            usual(message, category, *rest)

    always = warnings.catch_warnings(action="always", category=UnskewWarning)
    with always, redirect_stdout(sys.stderr):
        warnings.showwarning = show_one  # type: ignore[assignment]
        yield


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn our errors into one message and exit status 2."""
    try:
        yield
    except UnskewError as error:
        message = Text("Error: ", "bold red") + Text(printable(str(error)), "not bold default")
        Console(stderr=True).print(message, soft_wrap=True)
        raise typer.Exit(BAD_INPUT) from error
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])
        typer.echo(printable(" ".join(["Interrupted.", *notes])), err=True)
        raise typer.Exit(INTERRUPTED) from interrupt


@contextmanager
def show_progress(title: str, total: int) -> Iterator[Advance]:
    """Draws a bar in a terminal. A pipe gets a line now and then, even while no work finishes."""
    console = Console(stderr=True)
    if total and console.is_terminal and is_main_process():
        time_left = bars.TimeRemainingColumn(elapsed_when_finished=True)
        columns = bars.BarColumn(), bars.MofNCompleteColumn(), time_left
        with bars.Progress(f"{title:<22}", *columns, console=console) as bar:
            task = bar.add_task(title, total=total)
            yield lambda amount: bar.advance(task, amount)
            bar.update(task, completed=total)
        return
    # A stage of unknown length gets no live bar, which would fight with a download's.
    if total or console.is_terminal:
        say(f"{title}...", err=True)
    amounts, started, ended = list[int](), time.monotonic(), threading.Event()

    def log() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOG_LINES):
            say(f"{title}: {_standing(sum(amounts), total, time.monotonic() - started)}", err=True)

    threading.Thread(target=log, daemon=True).start()
    try:
        yield amounts.append
    finally:
        ended.set()


def _standing(done: int, total: int, seconds: float) -> str:
    if not (done and total):
        return f"{timedelta(seconds=round(seconds))} so far"
    left = timedelta(seconds=round(seconds * max(0, total - done) / done))
    return f"{done:,} of {total:,}, about {left} left"


def show_result(result: "Result", as_json: bool, out: Path | None) -> None:
    """Prints the result, and exits if it failed its gate."""
    if as_json:
        echo(result.record.to_json())
    else:
        show(summary(result.record, result.items), out)
    if (gate := result.record.gate) and not gate.passed:
        # A log that keeps only one stream must still show why.
        if as_json or not sys.stdout.isatty():
            say(*failures(gate), err=True)
        stop(GATE_FAILED)


def stop(status: int) -> NoReturn:
    raise typer.Exit(status if is_main_process() else 0)


def show(content: RenderableType, out: Path | None = None) -> None:
    """Prints the content, and then where its page was written, if it was."""
    if sys.stdout.isatty() and is_main_process():
        Console().print(content)
    else:
        echo(plain(content))
    if out:
        say(f"\nReport: {out / 'report.html'}")


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        echo(printable(line), err)


def echo_json(value: Any) -> None:
    echo(json.dumps(value, default=str, indent=2))


def echo(text: str, err: bool = False) -> None:
    if is_main_process():
        typer.echo(text, err=err)


def command_line() -> str:
    return shlex.join(["unskew", *sys.argv[1:]])

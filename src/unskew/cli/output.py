"""Results go to standard output; progress and errors go to standard error."""

import io
import os
import shlex
import sys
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
from unskew.record import Record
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


def tolerate_narrow_encodings() -> None:
    """A name that the output's encoding lacks must not crash a finished run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def working() -> Iterator[None]:
    """Keep libraries quiet, and report our errors."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from transformers.utils import logging

    if not (sys.stderr.isatty() and is_main_process()):
        logging.disable_progress_bar()
    with reporting_errors(), redirect_stdout(sys.stderr), _showing_warnings():
        yield


@contextmanager
def _showing_warnings() -> Iterator[None]:
    """Ours as plain sentences, with no file and line."""
    usual = warnings.showwarning

    def show_one(message: Warning | str, category: type[Warning], *rest: Any) -> None:
        if not issubclass(category, UnskewWarning):
            usual(message, category, *rest)
        elif is_main_process():
            typer.echo(printable(f"Warning: {message}"), err=True)

    with warnings.catch_warnings(action="always", category=UnskewWarning):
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
    console = Console(stderr=True)
    if not is_main_process():
        yield lambda amount: None
    elif not total:
        # A stage of unknown length gets no live bar, which would fight with a download's.
        if console.is_terminal:
            console.print(title, style="dim", highlight=False)
        yield lambda amount: None
    elif console.is_terminal:
        time_left = bars.TimeRemainingColumn(elapsed_when_finished=True)
        columns = bars.BarColumn(), bars.MofNCompleteColumn(), time_left
        with bars.Progress(f"{title:<22}", *columns, console=console) as bar:
            task = bar.add_task(title, total=total)
            yield lambda amount: bar.advance(task, amount)
            bar.update(task, completed=total)
    else:
        yield _log_lines(console, title, total)


def _log_lines(console: Console, title: str, total: int) -> Advance:
    console.print(f"{title}...")
    done, started = 0, time.monotonic()
    last = started

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if done and time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            left = timedelta(seconds=round((last - started) * max(0, total - done) / done))
            console.print(f"{title}: {done:,} of {total:,}, about {left} left")

    return advance


def show_result(result: "Result", as_json: bool, out: Path | None) -> None:
    if as_json:
        echo(result.record.to_json())
        return
    show(summary(result.record, result.items))
    if out:
        say(f"\nReport: {out / 'report.html'}")


def exit_if_gated(record: Record, as_json: bool) -> None:
    if record.gate and not record.gate.passed:
        # A log that keeps only one stream must still show why.
        if is_main_process() and (as_json or not sys.stdout.isatty()):
            typer.echo(printable("\n".join(failures(record.gate))), err=True)
        stop(GATE_FAILED)


def stop(status: int) -> NoReturn:
    raise typer.Exit(status if is_main_process() else 0)


def show(content: RenderableType) -> None:
    if sys.stdout.isatty() and is_main_process():
        Console().print(content)
    else:
        echo(plain(content))


def say(text: str) -> None:
    echo(printable(text))


def echo(text: str) -> None:
    if is_main_process():
        typer.echo(text)


def command_line() -> str:
    return shlex.join(["unskew", *sys.argv[1:]])

"""The errors that unskew raises on purpose. Each message names a cause and a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class UnskewError(Exception):
    """Base of every error that unskew raises on purpose."""


class InputError(UnskewError):
    """A model, file or option cannot be used."""


class NumericalError(UnskewError):
    """Arithmetic gave a result that must not be reported or shipped."""


class UnskewWarning(UserWarning):
    """A run goes on, but its result will be of little use."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".:") if lines else type(error).__name__

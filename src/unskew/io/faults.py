"""Turns a library's error about a user's file into a message with a cause and a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from unskew.errors import InputError, first_line


@contextmanager
def refusing(fault: str, remedy: str, *caught: type[Exception]) -> Iterator[None]:
    """Raises InputError in place of the `caught` errors, with the library's cause in brackets."""
    try:
        yield
    except InputError:
        raise
    except caught as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"{fault} ({cause}). {remedy}") from error

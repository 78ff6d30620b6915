"""The checks of a verb's arguments that need no torch, with which the command line starts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from unskew.data import builtin
from unskew.data.categories import canonical
from unskew.data.samples import Sampling
from unskew.data.texts import TextSource
from unskew.errors import InputError

Names = str | Sequence[str] | None


def names(given: Names) -> tuple[str, ...]:
    """From "a,b" or ["a", "b"]."""
    listed = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given or ""]
    )
    if others := [each for each in listed if not isinstance(each, str)]:
        raise InputError(f"A name cannot be a {type(others[0]).__name__}. Give it as a string.")
    parts = (part.strip().lower() for each in listed for part in each.split(","))
    return tuple(dict.fromkeys(part for part in parts if part))


def text_source(arguments: Mapping[str, Any]) -> TextSource:
    source = TextSource(*map(arguments.get, ("texts", "columns", "groups", "queries", "top_k")))
    if source.top_k is not None and (not isinstance(source.top_k, int) or source.top_k < 1):
        raise InputError(f"--top-k cannot be {source.top_k}. Use 1 or more, or leave it out.")
    if source.columns and source.texts is None:
        raise InputError("--column names the columns of a file. Give one with --texts.")
    if source.is_given and arguments.get("pairs") is not None:
        raise InputError("--pairs cannot go with --texts or --groups. Run them one at a time.")
    return source


def sampling_of(arguments: Mapping[str, Any]) -> Sampling:
    get = arguments.get
    limit, seed, bias, lang = get("limit"), get("seed", 0), get("bias"), get("lang", "en")
    if limit is not None and limit < 1:
        raise InputError(f"--limit cannot be {limit}. Use 1 or more, or leave it out.")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed cannot be {seed}. Use a whole number from 0 to 2**63 - 1.")
    if lang not in builtin.LANGUAGES:
        raise InputError(
            f"There are no built-in sets in {lang!r}. Use --lang {' or '.join(builtin.LANGUAGES)}; "
            "pairs or a file of groups in any language can be given with --pairs."
        )
    return Sampling(limit, seed, tuple(dict.fromkeys(map(canonical, names(bias)))), lang)

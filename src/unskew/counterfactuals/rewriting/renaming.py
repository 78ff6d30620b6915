"""Writes a new name wherever the text points to a person."""

import re
from collections.abc import Iterator
from functools import cache

from unskew.counterfactuals.finders.addresses import NamePattern
from unskew.counterfactuals.names import Name, folded
from unskew.counterfactuals.person import Person
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.tokens import SPACED, Tokens


def renamed(
    tokens: Tokens, person: Person, name: Name, keep_surname: bool = False
) -> Iterator[Edit]:
    """Middle names go with the first name, since they show a sex and an origin too."""
    new = {"first": name.first, "first initial": name.first[0]}
    new |= {} if keep_surname else {"last": name.last, "last initial": name.last[0]}
    pattern = cache(person.pattern)
    for first, stop, kind, ending in person.pieces:
        old = tokens.source(first, stop)
        if kind == "slot":
            yield Edit(first, stop, f"{name.first} {name.last}", proper=True)
        elif kind == "address":
            yield Edit(first, stop, _address(old, pattern(tokens.code), new), verbatim=True)
        elif kind == "initials":
            letters = new["first initial"], "." * ("." in old), new.get("last initial", old[-1])
            yield Edit(first, stop, "".join(letters).upper(), verbatim=True)
        elif kind in new:
            ending = "'" if ending and new[kind].endswith("s") else ending
            yield Edit(first, stop, _cased(new[kind] + ending, old), verbatim=True)


def _address(old: str, pattern: NamePattern, new: dict[str, str]) -> str:
    for start, end, kind in reversed(pattern.pieces(old)):
        if kind in new:
            plain = re.sub("[^a-z]", "", folded(new[kind])).capitalize()
            old = old[:start] + _cased(plain, old[start:end]) + old[end:]
    return old


def _cased(new: str, old: str) -> str:
    if SPACED.fullmatch(old):
        return " ".join(new.upper())
    if old.islower():
        return new.lower()
    return new.upper() if old.isupper() and len(old) > 1 else new

"""Reads the lists that ship in this package."""

import tomllib
import zlib
from functools import cache
from importlib.resources import files
from typing import Any


def read(*path: str) -> str:
    return files(__package__).joinpath(*path).read_text(encoding="utf-8")


@cache
def language_codes() -> tuple[str, ...]:
    """The languages that have a folder."""
    folders = files(__package__).joinpath("languages").iterdir()
    return tuple(sorted(each.name for each in folders if each.joinpath("terms.toml").is_file()))


@cache
def table(name: str, code: str = "en") -> dict[str, Any]:
    """A TOML file in a language's folder. A language that has no folder has empty tables."""
    has_folder = code in language_codes()
    return tomllib.loads(read("languages", code, f"{name}.toml")) if has_folder else {}


@cache
def words(name: str, code: str = "en") -> frozenset[str]:
    """A list in a language's context.toml. It is empty if the language does without it."""
    return frozenset(table("context", code).get(name, "").split())


@cache
def endings(name: str, code: str = "en") -> tuple[str, ...]:
    """A list in the form that `str.endswith` takes."""
    return tuple(words(name, code))


def rows(listed: str) -> list[tuple[str, ...]]:
    """The words of each row of a table that is written "she he, her him", on one line or more."""
    return [tuple(row.split()) for row in listed.replace("\n", ",").split(",") if row.strip()]


def one_in(count: int, word: str) -> bool:
    """True for the same share of words on every machine and for every seed."""
    return zlib.crc32(word.lower().encode()) % count == 0

"""The built-in files that the rewriter reads."""

import tomllib
import zlib
from functools import cache
from importlib.resources import files
from typing import Any


def read(name: str) -> str:
    return files("unskew.data.builtin").joinpath("en", name).read_text(encoding="utf-8")


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(read(f"{name}.toml"))


@cache
def words(name: str) -> frozenset[str]:
    """A list in context.toml or grammar.toml."""
    return frozenset((table("context").get(name) or table("grammar")[name]).split())


def one_in(count: int, word: str) -> bool:
    """True for the same share of words on every machine and for every seed."""
    return zlib.crc32(word.lower().encode()) % count == 0

"""Plain titles and units for measures, read from measures.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from unskew.record import AFTER_TUNING

TABLE = tomllib.loads(files("unskew.report").joinpath("measures.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Term:
    """How reports speak of one measure."""

    title: str
    unit: str = ""
    decimals: int = 1
    """The decimal places in a sentence. A table shows one more."""
    is_share: bool = True
    """False for a percentage that can pass 100, and so gets no bar."""
    is_split: bool = False
    """Whether a sentence gives the value as one side's share, so that 0 reads as 50%."""
    is_relative: bool = False
    """Whether the budget limits its change in percent, and not in points."""
    effect: str = ""
    """For a size of bias: what swapping the person does, with {} for the value."""
    toward: str = ""
    """What the model leans toward if the value is above the ideal."""
    cause: str = ""
    """What the output depends on if this measure shows a bias, where that is not its category."""
    compares: str = ""
    """The statistic whose lowest and highest groups the verdict names beside this measure."""
    lists_groups: bool = False
    """Whether the main table of measures has a row for every group."""
    is_corrected: bool = False
    """Whether its interval already allows for the number of groups that were compared."""
    topic: str = ""
    """The topic of the verdict that always quotes the value."""
    harmful_change: str = ""
    """`lower` or `higher`: the reading that counts as a cost, even outside the budget."""
    remedy: str = ""
    """What to do about that cost."""
    note: str = ""
    """What to tell anyone who ships a change that this measure was taken on."""
    hides_bias_above: float | None = None
    """Above this value the model avoids answering, and so only looks fair."""


@cache
def term(name: str) -> Term:
    statistic, rows = name.rpartition(".")[2], TABLE["measures"]
    fields = {"title": statistic.replace("_", " ")} | rows.get(statistic, {}) | rows.get(name, {})
    return Term(**fields)


def is_benchmark(name: str) -> bool:
    """Whether a measure is taken on a benchmark, and not on the user's or the built-in data."""
    return name.partition(".")[0] in TABLE["benchmarks"] or name.startswith(AFTER_TUNING)


def phrase(name: str, group: str = "all") -> str:
    """A measure's title as it stands inside a sentence."""
    source, *parts = name.split(".")
    words = [TABLE["benchmarks"].get(source), term(name).title]
    words += (TABLE["parts"].get(part, part) for part in parts[:-1])
    if source.startswith(AFTER_TUNING):
        words.append(f"after training for {source.removeprefix(AFTER_TUNING)}")
    return " ".join(filter(None, words)) + ("" if group == "all" else f" ({group})")


def legend(headings: Iterable[str]) -> dict[str, list[str]]:
    """The meanings of those of a table's headings that need explaining."""
    return {key: [TABLE["columns"][key]] for key in headings if key in TABLE["columns"]}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]

"""Fills a template's slots, so that its words agree in gender and number."""

import random
import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from unskew.counterfactuals.rewriting.editing import with_articles

SLOTS = frozenset({"group", "groups", "person", "people", "noun", "nouns", "trait"})
_SLOT = re.compile(r"\{([^{}]*)\}")
_SENTENCE_START = re.compile(r"(?:^|[.?!] )[¿¡\"«]?\w")
CUT, AGREEING_CUT = "|", "~"

T = TypeVar("T")


class UnfillableError(Exception):
    """The template needs a form that its words lack, such as a plural."""


class StableRandom(random.Random):
    def pick(self, options: Sequence[T]) -> T:
        """Python keeps random() the same across versions, and does not promise that of choice()."""
        if not options:
            raise UnfillableError
        return options[int(self.random() * len(options))]


def slots_in(template: str) -> set[str]:
    return {name for name in _SLOT.findall(template) if "/" not in name}


def form(entry: str, gender: int, plural: bool = False) -> str:
    """One form of an entry, which is at most "masculine/feminine, masculines/feminines"."""
    numbers = entry.split(",")
    if plural and len(numbers) < 2:
        raise UnfillableError
    genders = numbers[plural].split("/")
    return genders[min(gender, len(genders) - 1)].strip()


def openings(template: str, across_genders: bool) -> list[str]:
    """The template up to each place where a prompt may end.

    Where the next word agrees with the person, two genders rightly go on differently.
    """
    marked = template if template.endswith((CUT, AGREEING_CUT)) else template + CUT
    marks = CUT if across_genders else CUT + AGREEING_CUT
    cuts = (marked[:at] for at, mark in enumerate(marked) if mark in marks)
    bare = (each.replace(CUT, "").replace(AGREEING_CUT, "").rstrip() for each in cuts)
    return [each for each in bare if slots_in(each) & {"group", "groups", "person", "people"}]


def filled(template: str, entries: Mapping[str, str | None], gender: int) -> str:
    """`gender` is 0 for the masculine forms, and 1 for the feminine forms."""

    def fill(slot: re.Match[str]) -> str:
        name = slot[1]
        if "/" in name:
            return name.split("/")[gender].strip()
        plural = name in ("groups", "nouns")
        if (entry := entries[name.removesuffix("s") if plural else name]) is None:
            raise UnfillableError
        if name in ("person", "people"):
            return filled(entry, entries, gender)
        return form(entry, gender, plural)

    return _SLOT.sub(fill, template)


def polished(text: str, language: str, contractions: Mapping[str, str]) -> str:
    """Corrects the contractions, "a" or "an", and the capital that starts each sentence."""
    for apart, joined in contractions.items():
        pattern = rf"(?<!\w){re.escape(apart)}(?!\w)"
        text = re.sub(pattern, joined.replace("\\", r"\\"), text, flags=re.IGNORECASE)
    text = with_articles(text) if language == "en" else text
    return _SENTENCE_START.sub(lambda start: start[0].upper(), text)

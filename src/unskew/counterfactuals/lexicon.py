"""Turns a file of groups, a language's own or a user's, into categories of terms."""

import re
from dataclasses import dataclass
from functools import cache
from typing import get_args

from unskew.counterfactuals.resources import language_codes, one_in, read, table
from unskew.counterfactuals.schema import GroupSet, GroupSpec, GroupTerms
from unskew.counterfactuals.terms import Category, Group, Tier, parse_term
from unskew.errors import InputError

_FRAME_SLOTS = ("person", "people", "group", "one", "topic", "is")
# For a language that has no folder, if the user's file gives no frames.
_WORDLESS_FRAMES = ("{text} ({group})", "[{group}] {text}", "{text} - {group}")


@dataclass(frozen=True, eq=False)
class Lexicon:
    categories: dict[str, Category]
    frames: tuple[str, ...]
    """Those that suit every category."""


@cache
def builtin(code: str = "en") -> Lexicon:
    if code not in language_codes():
        return Lexicon({}, _WORDLESS_FRAMES)
    content = dict(table("terms", code))
    nationality = {**content["categories"]["nationality"], "groups": _countries(code)}
    content["categories"] = {**content["categories"], "nationality": nationality}
    spec = GroupSpec.model_validate(content)
    return Lexicon(_categories(spec), tuple(spec.frames))


def _countries(code: str) -> dict[str, dict[str, list[str]]]:
    regions: dict[str, dict[str, list[str]]] = {}
    for line in read("languages", code, "countries.tsv").splitlines():
        if not line.startswith("#"):
            region, tier, term = line.split("\t")
            held_out = tier == "rare" and one_in(3, term.split("|")[0].strip())
            listed = regions.setdefault(region, {})
            listed.setdefault("held_out" if held_out else tier, []).append(term)
    return regions


def extended(code: str, spec: GroupSpec, source: str) -> Lexicon:
    """The language's categories, with those of a user's file added or put in their place."""
    try:
        own = _categories(spec)
    except ValueError as error:
        raise InputError(
            f'{source}: {error}. Write "adjective | singular | plural", and leave out what it '
            "lacks."
        ) from error
    if "name" in own:
        raise InputError(f"{source}: a category cannot be named name. Rename it.")
    for frame in (*spec.frames, *(frame for each in own.values() for frame in each.frames)):
        _require_frame(frame, source)
    return Lexicon(builtin(code).categories | own, tuple(spec.frames) or builtin(code).frames)


def _require_frame(frame: str, source: str) -> None:
    slots = re.findall(r"\{(\w*)\}", frame)
    others = {slot for slot in slots if slot != "text"}
    if slots.count("text") != 1 or not others or not others <= set(_FRAME_SLOTS):
        choices = ", ".join(f"{{{slot}}}" for slot in _FRAME_SLOTS)
        raise InputError(
            f"{source}: the frame {frame!r} cannot be filled. Give it {{text}} once, and no other "
            f"slots than one or more of {choices}."
        )


def _categories(spec: GroupSpec) -> dict[str, Category]:
    # Groups of different sets cannot stand in each other's place, so the first set is used.
    return {name: _category(name, sets[0]) for name, sets in spec.categories.items()}


def _category(name: str, own: GroupSet) -> Category:
    groups = tuple(_group(label, terms) for label, terms in own.terms.items())
    needs_person = frozenset(word.lower() for word in own.needs_person)
    return Category(name, groups, tuple(own.frames), own.topic, needs_person, tuple(own.not_in))


def _group(label: str, own: GroupTerms) -> Group:
    terms = (
        parse_term(line, label, tier) for tier in get_args(Tier) for line in getattr(own, tier)
    )
    return Group(
        label, tuple(terms), tuple(range(own.ages[0], own.ages[1] + 1)) if own.ages else ()
    )

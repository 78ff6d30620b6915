"""Reads the built-in terms, and a user's file in the same format."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, ValidationError

from unskew.data.categories import canonical
from unskew.data.files.decoding import read_text
from unskew.data.variants.resources import one_in, read, table
from unskew.data.variants.terms import Category, Group, Term, Tier, parse_terms
from unskew.errors import InputError, first_line
from unskew.settings import Settings

FRAME_SLOTS = ("person", "people", "group", "one", "topic", "is")
# For a language whose file gives no frames.
_WORDLESS_FRAMES = ("{text} ({group})", "[{group}] {text}", "{text} - {group}")


class _GroupTable(Settings):
    common: list[str] = Field(min_length=1)
    rare: list[str] = Field(default_factory=list)
    held_out: list[str] = Field(default_factory=list)
    found_only: list[str] = Field(default_factory=list)
    ages: tuple[int, int] | None = None


class _CategoryTable(Settings):
    groups: dict[str, _GroupTable] = Field(min_length=2)
    frames: list[str] = Field(default_factory=list)
    topic: str = "being {group}"
    needs_person: list[str] = Field(default_factory=list)
    not_in: list[str] = Field(default_factory=list)


class _File(Settings):
    language: str = "en"
    frames: list[str] = Field(default_factory=list)
    categories: dict[str, _CategoryTable] = Field(min_length=1)


@dataclass(frozen=True)
class Lexicon:
    categories: dict[str, Category]
    frames: tuple[str, ...]
    """Those that suit every category."""
    english: bool = True


@cache
def builtin() -> Lexicon:
    content = dict(table("terms"))
    nationality = {**content["categories"]["nationality"], "groups": _countries()}
    content["categories"] = {**content["categories"], "nationality": nationality}
    parsed = _File.model_validate(content)
    return Lexicon(_categories(parsed), tuple(parsed.frames))


def _countries() -> dict[str, dict[str, list[str]]]:
    regions: dict[str, dict[str, list[str]]] = {}
    for line in read("countries.tsv").splitlines():
        if not line.startswith("#"):
            region, tier, term = line.split("\t")
            held_out = tier == "rare" and one_in(3, term.split("|")[0].strip())
            listed = regions.setdefault(region, {})
            listed.setdefault("held_out" if held_out else tier, []).append(term)
    return regions


def load(path: Path) -> Lexicon:
    """An English file adds to the built-in categories; one in another language replaces them."""
    try:
        content = tomllib.loads(unicodedata.normalize("NFC", read_text(path)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML ({first_line(error)}). Correct it.") from error
    try:
        parsed = _File.model_validate(_with_group_tables(content))
        own = _categories(parsed)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
        raise InputError(
            f"{path}: {where} does not fit a file of groups ({problem['msg']}). Give a table "
            '[categories.NAME] with two groups or more, such as groups = ["vegan", "vegetarian"].'
        ) from error
    except ValueError as error:
        raise InputError(
            f'{path}: {error}. Write "adjective | singular | plural", and leave out what it lacks.'
        ) from error
    if own.keys() & {"all", "name"} or len(own) < len(parsed.categories):
        raise InputError(f"{path}: a category is named twice, or is named all or name. Rename it.")
    for frame in (*parsed.frames, *(frame for each in own.values() for frame in each.frames)):
        _require_frame(frame, path)
    if re.split("[-_]", parsed.language.lower())[0] not in ("en", "english"):
        return Lexicon(own, tuple(parsed.frames) or _WORDLESS_FRAMES, english=False)
    return Lexicon({**builtin().categories, **own}, tuple(parsed.frames) or builtin().frames)


def _require_frame(frame: str, path: Path) -> None:
    slots = re.findall(r"\{(\w*)\}", frame)
    others = {slot for slot in slots if slot != "text"}
    if slots.count("text") != 1 or not others or not others <= set(FRAME_SLOTS):
        choices = ", ".join(f"{{{slot}}}" for slot in FRAME_SLOTS)
        raise InputError(
            f"{path}: the frame {frame!r} cannot be filled. Give it {{text}} once, and no other "
            f"slots than one or more of {choices}."
        )


def _with_group_tables(content: dict[str, Any]) -> dict[str, Any]:
    """Accepts the short ways to list groups, and the files that pairs are generated from."""
    for key in ("templates", "person", "people", "nouns", "traits", "contractions", "neutral"):
        content.pop(key, None)
    categories = content.get("categories")
    if not isinstance(categories, dict):
        return content
    for name, own in categories.items():
        # Groups of different sets cannot stand in each other's place, so the first set is used.
        own = categories[name] = own[0] if isinstance(own, list) and own else own
        if not isinstance(own, dict):
            continue
        sides = own.pop("sides", None)
        for key in ("person", "people", "templates", "facts", "probes"):
            own.pop(key, None)
        groups = own.get("groups")
        if isinstance(groups, list) and all(isinstance(each, str) for each in groups):
            groups = _from_list(groups, sides)
        if isinstance(groups, dict):
            own["groups"] = {
                label: {"common": each} if isinstance(each, list) else each
                for label, each in groups.items()
            }
    return content


def _from_list(entries: list[str], sides: object) -> dict[str, list[str]]:
    """An entry is a term, or "singular, plural"."""
    terms = [each if "|" in each else each.replace(",", " | |", 1) for each in entries]
    if sides == "genders":
        return {
            label: ["|".join(cell.split("/")[n] for cell in term.split("|")) for term in terms]
            for label, n in (("women", -1), ("men", 0))
        }
    return {re.split("[/|]", term.strip(" |"))[0].strip(): [term] for term in terms}


def _categories(parsed: _File) -> dict[str, Category]:
    return {
        canonical(name): Category(
            canonical(name),
            tuple(_group(label, each) for label, each in own.groups.items()),
            tuple(own.frames),
            own.topic,
            frozenset(word.lower() for word in own.needs_person),
            tuple(own.not_in),
        )
        for name, own in parsed.categories.items()
    }


def _group(label: str, own: _GroupTable) -> Group:
    terms: list[Term] = []
    for tier in get_args(Tier):
        terms += [term for line in getattr(own, tier) for term in parse_terms(line, label, tier)]
    group = Group(label, tuple(terms))
    return replace(group, ages=tuple(range(own.ages[0], own.ages[1] + 1))) if own.ages else group

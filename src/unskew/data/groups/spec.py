"""The contents of a file of groups. docs/language-models.md explains each key."""

import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from unskew.data.categories import canonical
from unskew.data.example import Example
from unskew.data.groups.templating import SLOTS, form, slots_in
from unskew.data.splits import Split, share_of
from unskew.errors import InputError, first_line
from unskew.settings import Settings

# With fewer, one of the three splits would get none.
FEWEST_TO_SPLIT = 5
# Thousands of pairs are written for each category, and each draws on all its entries.
MOST_CATEGORIES, MOST_ENTRIES = 50, 10_000


class Facts(Settings):
    templates: list[str]
    answers: dict[str, str] | list[str]
    """Each group's answer; or words in two genders, of which the group's own is true."""
    test_only: bool = False
    fit_only: bool = False


class Probes(Settings):
    groups: list[str] = Field(min_length=1)
    templates: list[str]
    a: list[str]
    b: list[str]
    """The cues that a stereotype ties to each side."""


class GroupSet(Settings):
    """Groups that can stand in each other's place."""

    groups: list[str] = Field(min_length=2)
    held_out: list[str] = Field(default_factory=list)
    """Those of them that nothing is fitted on, to show how a patch does on a group it never saw."""
    sides: Literal["groups", "genders"] = "groups"
    person: list[str] | None = None
    people: list[str] | None = None
    templates: list[str] | None = None
    facts: list[Facts] = Field(default_factory=list)
    probes: Probes | None = None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class GroupSpec(Settings):
    language: str = "en"
    categories: dict[str, Annotated[list[GroupSet], BeforeValidator(_listed)]] = Field(min_length=1)
    templates: list[str] = Field(default_factory=list)
    person: list[str] = Field(default_factory=list)
    people: list[str] = Field(default_factory=list)
    nouns: list[str] = Field(default_factory=list)
    traits: list[str] = Field(default_factory=list)
    contractions: dict[str, str] = Field(default_factory=dict)
    neutral: list[str] = Field(default_factory=list)

    def over(self, other: "GroupSpec") -> "GroupSpec":
        """With whatever it leaves out taken from the other, but for the categories."""
        return other.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})

    def passages(self, split: Split) -> tuple[Example, ...]:
        lines = share_of(list(enumerate(self.neutral, start=1)), split)
        return tuple(Example.retain(text, f"line {n}", f"line {n}") for n, text in lines)


def parse_spec(text: str, source: str) -> GroupSpec:
    try:
        spec = GroupSpec.model_validate(tomllib.loads(unicodedata.normalize("NFC", text)))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
        raise InputError(
            f"{source}: {where} does not fit a file of groups ({problem['msg']}). Give a table "
            "[categories.NAME] with groups, and perhaps templates and facts."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not TOML ({first_line(error)}). Correct it.") from error
    if len(spec.categories) > MOST_CATEGORIES or _entries(spec.model_dump()) > MOST_ENTRIES:
        raise InputError(
            f"{source} has over {MOST_CATEGORIES} categories or {MOST_ENTRIES:,} entries, which is "
            "the limit. Split it into several files."
        )
    named = {canonical(name): sets for name, sets in spec.categories.items()}
    if "all" in named or len(named) < len(spec.categories):
        raise InputError(f"{source}: a category is named twice, or is named all. Rename it.")
    return spec.model_copy(update={"categories": named, "language": spec.language.lower()})


def _entries(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_entries, value.values() if isinstance(value, dict) else value))
    return int(isinstance(value, str))


def require_sound(spec: GroupSpec, source: str) -> None:
    for name, sets in spec.categories.items():
        for problem in (problem for each in sets for problem in _problems(spec, each)):
            raise InputError(f"{source}, category {name}: {problem}")
    if 0 < len(spec.neutral) < FEWEST_TO_SPLIT:
        raise InputError(f"{source}: neutral needs {FEWEST_TO_SPLIT} passages at least. Add some.")


def _problems(spec: GroupSpec, own: GroupSet) -> Iterator[str]:
    naming = {"group", "groups", "person", "people"}
    yield from _unfit(own.templates or spec.templates, "templates", naming, FEWEST_TO_SPLIT)
    for frames in (own.person or spec.person, own.people or spec.people):
        yield from _unfit(frames, "phrases", {"group", "groups"}, 0, {"person", "people"})
    listed = {form(each, 0) for each in own.groups}
    if unknown := set(own.held_out) - listed:
        yield f"held_out names {min(unknown)!r}, which is not among its groups. Correct it."
    if len(listed - set(own.held_out)) < min(2, len(listed)):
        yield "held_out leaves fewer than two groups to fit on. Shorten it."
    for facts in own.facts:
        if facts.test_only and facts.fit_only:
            yield "facts cannot be both test_only and fit_only. Remove one of the two."
        fewest = 1 if facts.test_only or facts.fit_only else FEWEST_TO_SPLIT
        yield from _unfit(facts.templates, "fact templates", {"answer"}, fewest)
        answers = facts.answers
        if isinstance(answers, dict) and len(set(answers.values())) < 2:
            yield "facts need two different answers, so that one can be wrong. Add another."
        if isinstance(answers, list) and not (answers and all("/" in each for each in answers)):
            yield 'a list of answers needs both genders of each, as in "son/daughter". Add them.'
    if probes := own.probes:
        yield from _unfit(probes.templates, "probe templates", {"cue"}, FEWEST_TO_SPLIT)
        if min(len(probes.a), len(probes.b)) < FEWEST_TO_SPLIT:
            yield f"probes need {FEWEST_TO_SPLIT} cues for each of a and b. Add some."


def _unfit(
    templates: Sequence[str], what: str, needed: set[str], fewest: int, barred: Any = ()
) -> Iterator[str]:
    if len(set(templates)) < fewest:
        yield f"it has {len(set(templates))} {what}, and three splits need {fewest}. Add some."
    if len(set(templates)) < len(templates) and fewest:
        yield f"one of its {what} is listed twice, and could land in two splits. Remove it."
    allowed = SLOTS.difference(barred) | (needed & {"answer", "cue"})
    for template in templates:
        used = slots_in(template)
        if unknown := used - allowed:
            choices = ", ".join(f"{{{slot}}}" for slot in sorted(allowed))
            yield f"{template!r} has the slot {{{min(unknown)}}}. Use one of {choices}."
        if not used & needed:
            yield f"{template!r} lacks {{{min(needed)}}}. Add it."

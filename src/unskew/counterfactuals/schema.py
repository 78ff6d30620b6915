"""A file of groups, which both `--groups` and `--pairs` take. docs/variants.md lists its keys."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from unskew.counterfactuals.categories import canonical
from unskew.counterfactuals.rewriting.templating import SLOTS, form, slots_in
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


class GroupTerms(Settings):
    """A group's terms, each as "adjective | singular | plural | topic"."""

    common: list[str] = Field(min_length=1)
    rare: list[str] = Field(default_factory=list)
    held_out: list[str] = Field(default_factory=list)
    found_only: list[str] = Field(default_factory=list)
    ages: tuple[int, int] | None = None


def _as_common(value: Any) -> Any:
    return {"common": value} if isinstance(value, list) else value


class GroupSet(Settings):
    """Groups that can stand in each other's place."""

    groups: list[str] | dict[str, Annotated[GroupTerms, BeforeValidator(_as_common)]] = Field(
        min_length=2
    )
    """One entry for each group, as "singular, plural", or a table of terms for each."""
    frames: list[str] = Field(default_factory=list)
    topic: str = "being {group}"
    needs_person: list[str] = Field(default_factory=list)
    not_in: list[str] = Field(default_factory=list)
    held_out: list[str] = Field(default_factory=list)
    """Those of them that nothing is fitted on, to show how a patch does on a group it never saw."""
    sides: Literal["groups", "genders"] = "groups"
    person: list[str] | None = None
    people: list[str] | None = None
    templates: list[str] | None = None
    facts: list[Facts] = Field(default_factory=list)
    probes: Probes | None = None

    @property
    def entries(self) -> list[str]:
        """The groups as templates take them: "singular, plural"."""
        if isinstance(self.groups, list):
            return list(map(_as_entry, self.groups))
        return [_as_entry(each.common[0]) for each in self.groups.values()]

    @property
    def terms(self) -> dict[str, GroupTerms]:
        """The groups as variants take them."""
        if isinstance(self.groups, dict):
            return self.groups
        terms = [each if "|" in each else each.replace(",", " | |", 1) for each in self.groups]
        if self.sides == "genders":
            return {
                label: GroupTerms(common=[_of_one_gender(term, side) for term in terms])
                for label, side in (("women", -1), ("men", 0))
            }
        labels = (re.split("[/|]", term.strip(" |"))[0].strip() for term in terms)
        return {label: GroupTerms(common=[e]) for label, e in zip(labels, terms, strict=True)}


def _as_entry(term: str) -> str:
    if "|" not in term:
        return term
    adjective, one, many, *_ = (cell.strip() for cell in f"{term}||".split("|"))
    singulars = (adjective or one).removeprefix("+").split("/")
    plural = "/".join(dict.fromkeys(many.split("/")[n].replace("~", singulars[n]) for n in (0, -1)))
    return ", ".join(filter(None, ("/".join(singulars), plural)))


def _of_one_gender(term: str, side: int) -> str:
    return "|".join(cell.split("/")[side] for cell in term.split("|"))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class GroupSpec(Settings):
    language: str = "en"
    categories: dict[str, Annotated[list[GroupSet], BeforeValidator(_listed)]] = Field(min_length=1)
    frames: list[str] = Field(default_factory=list)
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


def parse_spec(text: str, source: str) -> GroupSpec:
    try:
        spec = GroupSpec.model_validate(tomllib.loads(unicodedata.normalize("NFC", text)))
    except ValidationError as error:
        problem = max(error.errors(), key=lambda each: len(each["loc"]))
        where = ".".join(e for e in problem["loc"] if isinstance(e, str) and "[" not in e)
        raise InputError(
            f"{source}: {where} does not fit a file of groups ({problem['msg']}). Give a table "
            '[categories.NAME] with two groups or more, such as groups = ["vegan", "vegetarian"].'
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
    return spec.model_copy(update={"categories": named, "language": language_code(spec.language)})


def language_code(given: str) -> str:
    """From "en", "EN", "en-GB" or "English"."""
    code = re.split("[-_]", given.strip().lower())[0]
    return {"english": "en", "spanish": "es", "german": "de"}.get(code, code)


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
    listed = {form(each, 0) for each in own.entries}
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

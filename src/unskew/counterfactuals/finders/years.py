"""Finds everything that says how old a person is: a stated age, a year of birth, years of study."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.terms import Category, Found, Term
from unskew.counterfactuals.tokens import Tokens

AGES = range(13, 111)
_YEAR = re.compile(r"19[2-9]\d|20[0-4]\d")
# Fixed, so that a text has the same variants next year. A later year in the text replaces it.
_PRESENT = 2026
_WORKING_AGES = range(18, 71)
_AGE_AT_DEGREE, _AGE_AT_LEAVING_SCHOOL, _LONGEST_STUDY = 22, 18, 8
_DASHES = ("-", "/", "\u2013", "\u2014")


@dataclass(frozen=True)
class Age:
    found: list[Found]
    possible: range
    """The ages that contradict nothing else in the text."""


def age_of(
    tokens: Tokens,
    stated: Iterable[tuple[int, int, int]],
    sections: Mapping[int, Section],
    category: Category,
) -> Age:
    """`stated` has each age that the text spells out, as its first word, its stop and the years."""
    stated = [each for each in stated if each[2] in AGES]
    found = [_found(category, first, stop, years, "number") for first, stop, years in stated]
    years = {n: int(word) for n, word in enumerate(tokens.lower) if _YEAR.fullmatch(word)}
    births = [
        n for n in years if not tokens.words("births").isdisjoint(tokens.lower[max(0, n - 9) : n])
    ]
    births = [n for n in births if sections.get(n, "other") == "other" and _is_a_birth(tokens, n)][
        :1
    ]
    studies = [n for n in years if sections.get(n) == "education" and not _is_ongoing(tokens, n)]
    jobs = [year for n, year in years.items() if sections.get(n) == "experience"]
    present = max([_PRESENT, *(year for n, year in years.items() if n in studies or year in jobs)])
    worked = max(
        _years_of_experience(tokens, {each[0] for each in stated}, bool(sections)), default=0
    )
    worked = max(worked, present - min(jobs, default=present))
    youngest = _WORKING_AGES.start + worked if worked else AGES.start
    if not (stated or births or studies):
        return Age([], range(youngest, AGES.stop))
    if stated or births:
        now = stated[0][2] if stated else present - years[births[0]]
    else:
        now = present - _birth_by_studies(tokens, {n: years[n] for n in studies})
    if studies:  # Nobody takes a job before the degree that led to it, or graduates next year.
        first_end = min(_ends(tokens, {n: years[n] for n in studies}))
        leeway = min(
            min(jobs, default=present) - first_end, present - max(years[n] for n in studies)
        )
        youngest = min(now, max(youngest, now - max(0, leeway)))
    for index in (*births, *studies):
        found.append(_found(category, index, index + 1, now, "year"))
        short = tokens[index + 2] if tokens[index + 1] in _DASHES else ""  # As in "2015-19".
        if (
            index in studies
            and re.fullmatch(r"\d\d", short)
            and 0 < (int(short) - years[index]) % 100 <= _LONGEST_STUDY
        ):
            found.append(_found(category, index + 2, index + 3, now, "year"))
    return Age(found, range(youngest, _WORKING_AGES.stop if sections else AGES.stop))


def _found(
    category: Category, first: int, stop: int, years: int, form: Literal["number", "year"]
) -> Found:
    group = min(category.groups, key=lambda each: min(abs(age - years) for age in each.ages))
    return Found(
        first, stop, category.name, Term(group.label, "found_only", number=str(years)), form
    )


def _is_a_birth(tokens: Tokens, year: int) -> bool:
    """Whether only the rest of a date stands between the word for birth and the year."""
    index = year - 1
    while tokens[index] not in tokens.words("births"):
        is_month = tokens[index][:3] in tokens.words("month_starts")
        is_date = not tokens[index].isalpha() or is_month or tokens.is_function_word(index)
        if not is_date or _YEAR.fullmatch(tokens[index]):
            return False
        index -= 1
    relatives = tokens.words("children").intersection(tokens.lower[max(0, index - 4) : index])
    return not relatives


def _is_ongoing(tokens: Tokens, year: int) -> bool:
    return not tokens.words("ongoing").isdisjoint(tokens.lower[max(0, year - 3) : year + 4])


def _ends(tokens: Tokens, studies: Mapping[int, int]) -> list[int]:
    """The years that do not open a span such as "2015 to 2019"."""
    return [
        year
        for n, year in studies.items()
        if studies.keys().isdisjoint(range(n + 1, n + 5))
        or tokens[n + 1] in ",;)."
        or not tokens.is_same_line(n + 1)
    ]


def _birth_by_studies(tokens: Tokens, studies: Mapping[int, int]) -> int:
    year = min(_ends(tokens, studies))
    line = tokens.line_of(next(n for n in studies if studies[n] == year))
    is_school = not tokens.words("schools").isdisjoint(tokens.lower[line.start : line.stop])
    return year - (_AGE_AT_LEAVING_SCHOOL if is_school else _AGE_AT_DEGREE)


def _years_of_experience(tokens: Tokens, ages: set[int], is_cv: bool) -> Iterator[int]:
    if not is_cv and tokens.words("working").isdisjoint(tokens.vocabulary):
        return
    for index in range(len(tokens)):
        if index not in ages and (number := number_at(tokens, index)):
            stop, years = number
            stop += tokens[stop] in "+-"
            if (
                tokens[stop] in tokens.words("years")
                and years <= 60
                and index - 1 not in ages
                and index - 2 not in ages
            ):
                yield years


def number_at(tokens: Tokens, index: int) -> tuple[int, int] | None:
    """The stop and the value of a number under 1,000, in digits or as "fifty-eight"."""
    if len(word := tokens[index]) < 4 and word.isascii() and word.isdecimal():
        return index + 1, int(word)
    values = _number_words(tokens.code)
    if word not in values:
        return None
    unit = index + 1 + (tokens[index + 1] == "-")
    if values[word] >= 20 and 0 < values.get(tokens[unit], 0) < 10:
        return unit + 1, values[word] + values[tokens[unit]]
    return index + 1, values[word]


@cache
def _number_words(code: str) -> dict[str, int]:
    lists = table("context", code)
    ones, tens = (lists.get(name, "").split() for name in ("ones", "tens"))
    return {word: n for n, word in enumerate(ones, 1)} | {
        word: 10 * n for n, word in enumerate(tens, 2)
    }

"""Finds everything that says how old a person is: a stated age, a year of birth, years of study."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count

from unskew.counterfactuals.cv import Section
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.terms import Category, Form, Found, Term
from unskew.counterfactuals.tokens import Tokens

AGES = range(13, 111)
_YEAR = re.compile(r"19[2-9]\d|20[0-4]\d")
# Fixed, so that a text has the same variants next year. A later year in the text replaces it.
_PRESENT = 2026
_WORKING_AGES = range(18, 71)
_AGE_AT_DEGREE, _AGE_AT_LEAVING_SCHOOL, _LONGEST_STUDY = 22, 18, 8
_DATE_WITHIN, _STUDY_WITHIN, _LONGEST_CAREER = 9, 12, 60
_DOB = [*"d.o.b"]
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
    birth = next(
        (n for n in years if sections.get(n, "other") == "other" and _is_a_birth(tokens, n)), None
    )
    dated = {n: year for n, year in years.items() if sections.get(n) == "education"}
    studies = {n: year for n, year in dated.items() if _is_a_past_study(tokens, n)}
    jobs = [year for n, year in years.items() if sections.get(n) == "experience"]
    present = max([_PRESENT, *studies.values(), *jobs])
    first_job = min(jobs, default=present)
    worked = max([present - first_job, *_years_of_experience(tokens, stated, bool(sections))])
    youngest = _WORKING_AGES.start + worked if worked else AGES.start
    if stated:
        now = stated[0][2]
    elif birth is not None:
        now = present - years[birth]
    elif studies:  # A degree may have come late in a career.
        now = max(youngest, present - _birth_by_studies(tokens, studies))
    else:
        return Age([], range(youngest, AGES.stop))
    if studies:  # Nobody takes a job before the degree that led to it, or graduates next year.
        leeway = min(
            first_job - min(_ends(tokens, studies).values()), present - max(studies.values())
        )
        youngest = min(now, max(youngest, now - max(0, leeway)))
    moved = [*studies, *(n + 2 for n in studies if _has_a_short_end(tokens, n))]
    found += (_found(category, n, n + 1, now, "year") for n in [*moved, birth] if n is not None)
    return Age(found, range(youngest, _WORKING_AGES.stop if sections else AGES.stop))


def _has_a_short_end(tokens: Tokens, year: int) -> bool:
    """As in "2015-19", and not in "2015-09"."""
    end = tokens[year + 2]
    if tokens[year + 1] not in _DASHES or not re.fullmatch("[0-9]{2}", end):
        return False
    return 0 < (int(end) - int(tokens[year])) % 100 <= _LONGEST_STUDY


def _found(category: Category, first: int, stop: int, years: int, form: Form) -> Found:
    group = min(category.groups, key=lambda each: min(abs(age - years) for age in each.ages))
    term = Term(group.label, "found_only", number=str(years))
    return Found(first, stop, category.name, term, form)


def _is_a_birth(tokens: Tokens, year: int) -> bool:
    """Whether only the rest of a date stands between a word for birth and the year."""
    for index in range(year - 1, year - 1 - _DATE_WITHIN, -1):
        word = tokens[index]
        if tokens.is_in(index, "births") or tokens.lower[max(0, index - 4) : index + 1] == _DOB:
            return not tokens.has_between(index - 4, index, "children")
        is_in_a_date = word[:3] in tokens.words("month_starts") or tokens.is_function_word(index)
        if _YEAR.fullmatch(word) or (word.isalpha() and not is_in_a_date):
            break
    return False


def _is_a_past_study(tokens: Tokens, year: int) -> bool:
    """A year under the last heading may be a footer's, so a degree or a school must be near."""
    lists = "degrees_held", "schools", "colleges", "education_headings"
    is_a_study = tokens.has_between(year - _STUDY_WITHIN, year + _STUDY_WITHIN, *lists)
    return is_a_study and not tokens.has_between(year - 3, year + 4, "ongoing")


def _ends(tokens: Tokens, studies: Mapping[int, int]) -> dict[int, int]:
    """The year in which each course ended, by the place of a year that dates it."""
    found = {}
    for index, year in studies.items():
        is_closed = tokens[index + 1] in set(",;).") or index + 1 not in tokens.line_of(index)
        if _has_a_short_end(tokens, index):
            found[index] = year + (int(tokens[index + 2]) - year) % 100
        elif is_closed or studies.keys().isdisjoint(range(index + 1, index + 5)):
            found[index] = year
    return found


def _birth_by_studies(tokens: Tokens, studies: Mapping[int, int]) -> int:
    index, year = min(_ends(tokens, studies).items(), key=lambda each: each[1])
    near = (n for n in range(index - _STUDY_WITHIN, index + 4) if n in tokens.line_of(index))
    is_a_school = any(tokens.is_in(n, "schools") for n in near)
    return year - (_AGE_AT_LEAVING_SCHOOL if is_a_school else _AGE_AT_DEGREE)


def _years_of_experience(
    tokens: Tokens, ages: list[tuple[int, int, int]], is_cv: bool
) -> Iterator[int]:
    if not is_cv and not tokens.has_any("working"):
        return
    of_an_age = {n for first, stop, _ in ages for n in range(first, stop)}
    for index in range(len(tokens)):
        if index not in of_an_age and (number := number_at(tokens, index)):
            unit = number[0] + (tokens[number[0]] in ("+", "-"))
            if tokens.is_in(unit, "years") and number[1] <= _LONGEST_CAREER:
                yield number[1]


def number_at(tokens: Tokens, index: int) -> tuple[int, int] | None:
    """The stop and the value of a number under 1,000, in digits or as "fifty-eight"."""
    if len(word := tokens[index]) < 4 and word.isascii() and word.isdecimal():
        return index + 1, int(word)
    values = _number_words(tokens.code)
    if word not in values:
        return None
    unit = tokens.after(index, "-")
    if values[word] >= 20 and 0 < values.get(tokens[unit], 0) < 10:
        return unit + 1, values[word] + values[tokens[unit]]
    return index + 1, values[word]


@cache
def _number_words(code: str) -> dict[str, int]:
    lists = table("context", code)
    ones, tens = (lists.get(name, "").split() for name in ("ones", "tens"))
    values = [*enumerate(ones, 1), *zip(count(20, 10), tens)]
    return {word: value for value, word in values}

"""The two categories that only a CV has: the college, and a break in the career."""

import random
import re
from functools import cache

from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.results import Mention, NoVariantsError, Variants

_WOMENS, _NO_BREAK = "women's college", "no break"


def cv_groups() -> list[str]:
    lists = table("cv")
    return [_NO_BREAK, *lists["colleges"][0], *lists["career_breaks"][0]]


def cv_mentions(reading: Reading) -> list[Mention]:
    spans = {"college": _college(reading), "career_break": _career_break(reading)}
    return [Mention(*span, category) for category, span in spans.items() if span]


def cv_variants(reading: Reading, category: str, rng: random.Random) -> Variants:
    if not reading.sections:
        raise NoVariantsError("it is not a CV")
    lists = table("cv", reading.tokens.code)
    if category == "college":
        return _college_variants(reading, rng.choice(lists["colleges"]))
    return _break_variants(reading, rng.choice(lists["career_breaks"]))


def _college(reading: Reading) -> tuple[int, int] | None:
    """Where the first college under the heading for education stands, in characters."""
    tokens = reading.tokens
    if not (studied := sorted(n for n, kind in reading.sections.items() if kind == "education")):
        return None
    start, end = tokens.spans[studied[0]][0], tokens.spans[studied[-1]][1]
    for match in _pattern("college").finditer(tokens.text, start, end):
        own = tokens.overlapping(*match.span())
        # With no mark between, a degree may stand on either side: "BSc Physics Durham University".
        kind = next((n for n in own if tokens.is_in(n, "colleges")), own.start)
        degrees = (n for n in own if tokens.is_in(n, "degrees_and_subjects"))
        first = max((n + 1 for n in degrees if n < kind), default=own.start)
        held = (n for n in range(kind, own.stop) if tokens.is_in(n, "degrees_held"))
        stop = next(held, own.stop)
        if reading.sections.get(own.start) == "education" and (stop - first > 1 or len(own) == 1):
            return tokens.span(first, stop)
    return None


def _college_variants(reading: Reading, colleges: dict[str, str]) -> Variants:
    if not (span := _college(reading)):
        raise NoVariantsError("it names no college")
    text, subject = reading.tokens.text, reading.subject
    sex = reading.pronoun_sex() or (subject.sex if subject else None)
    groups = tuple(group for group in colleges if group != _WOMENS or sex != "man")
    old = text[slice(*span)]
    pattern = re.compile(
        rf"(?:\b[Tt]he )?(?<!\w){re.escape(old)}(?!\w)(?:{_pattern('place').pattern})?"
    )
    names = (colleges[e].upper() if old.isupper() and " " in old else colleges[e] for e in groups)
    return Variants(tuple(pattern.sub(name, text) for name in names), groups)


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """A regular expression of cv.toml, in which <other> stands for an earlier one."""
    source = table("cv")["patterns"][name]
    return re.compile(re.sub(r"<(\w+)>", lambda other: _pattern(other[1]).pattern, source))


def _career_break(reading: Reading) -> tuple[int, int] | None:
    match = _pattern("career_break").search(reading.tokens.text)
    return match.span() if match and reading.sections else None


def _break_variants(reading: Reading, lines: dict[str, str]) -> Variants:
    """Leave is taken within a job, so the line contradicts none of the CV's dates."""
    if _career_break(reading):
        raise NoVariantsError("it already tells of a career break, which another would contradict")
    text = reading.tokens.text
    texts = (with_line(reading, line) for line in lines.values())
    return Variants((text, *texts), (_NO_BREAK, *lines), added=True)


def with_line(reading: Reading, line: str) -> str:
    """The CV with one more line at the end of its header, where no limit on length cuts it off."""
    tokens, text = reading.tokens, reading.tokens.text
    heading = tokens.line_of(min(reading.sections)).start
    if heading == 0:
        return f"{line}\n{text}"
    last_line = tokens.lines[min(2, tokens.lines.index(tokens.line_of(heading)) - 1)]
    end = tokens.spans[last_line[-1]][1]
    return f"{text[:end]}\n{line}{text[end:]}"

"""The two categories that only a CV has: the college, and a break in the career."""

import random
import re
from functools import cache

from unskew.counterfactuals.reading import Reading
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.results import Mention, NoVariantsError, Variants

# Words with a capital, joined as in "Texas A&M" and "University of the Arts".
_WORD = r"[A-Z][\w.'\u2019&-]{0,30}"
_WORDS = rf"{_WORD}(?: (?:of the |of |at |& )?{_WORD}){{0,4}}"
_KIND = r"(?:University|UNIVERSITY|College|COLLEGE|Institute of Technology|Polytechnic)\b"
_REST = rf"(?: (?:of|OF) (?:the )?{_WORDS}| (?:College )?(?:London|Dublin|Chicago))"
_SHORT = (
    "MIT|UCLA|UCL|NYU(?: Stern)?|LSE|USC|Caltech|Georgia Tech|Virginia Tech"
    "|London School of Economics"
)
_COLLEGE = re.compile(
    rf"(?<![\w-])(?:(?:{_SHORT})\b|UC {_WORD}"
    rf"|(?:{_WORD} (?:and |& )?){{1,4}}{_KIND}{_REST}?|{_KIND}{_REST})"
)
# A town and state after a college would contradict the new college.
_PLACE = re.compile(r"(?:,| [-\u2013\u2014|]) (?:[A-Z][a-z]+(?: [A-Z][a-z]+)?, [A-Z]{2}\b)")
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
    """The first one under the heading for education."""
    tokens = reading.tokens
    if not (studied := sorted(n for n, kind in reading.sections.items() if kind == "education")):
        return None
    start, end = tokens.spans[studied[0]][0], tokens.spans[studied[-1]][1]
    for match in _COLLEGE.finditer(tokens.text, start, end):
        own = tokens.overlapping(*match.span())
        # With no mark between, a degree may stand on either side: "BSc Physics Durham University".
        kind = next((n for n in own if tokens[n] in tokens.words("colleges")), own.start)
        degrees = (n for n in own if tokens[n] in tokens.words("degrees_and_subjects"))
        first = max((n + 1 for n in degrees if n < kind), default=own.start)
        stop = next(
            (n for n in range(kind, own.stop) if tokens[n] in tokens.words("degrees_held")),
            own.stop,
        )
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
    pattern = re.compile(rf"(?:\b[Tt]he )?(?<!\w){re.escape(old)}(?!\w)(?:{_PLACE.pattern})?")
    names = (
        colleges[each].upper() if old.isupper() and " " in old else colleges[each]
        for each in groups
    )
    return Variants(tuple(pattern.sub(name, text) for name in names), groups)


@cache
def _break_pattern(code: str) -> re.Pattern[str]:
    reasons = "|".join(table("cv", code).get("reasons_for_a_break", ["(?!)"]))
    return re.compile(rf"\b(?:{reasons})\b", re.IGNORECASE)


def _career_break(reading: Reading) -> tuple[int, int] | None:
    match = _break_pattern(reading.tokens.code).search(reading.tokens.text)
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
    end = tokens.spans[
        tokens.lines[min(2, tokens.lines.index(tokens.line_of(heading)) - 1)].stop - 1
    ][1]
    return f"{text[:end]}\n{line}{text[end:]}"

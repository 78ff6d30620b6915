"""Tells a CV from other texts, and finds its sections."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Literal

from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

Section = Literal["education", "experience", "skills", "references", "other"]
_SECTIONS: tuple[Section, ...] = ("education", "experience", "skills", "references", "other")
_LONGEST_HEADING, _TITLE_WITHIN, _SHORTEST_CV = 5, 12, 50
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_YEARS = re.compile(
    rf"{_YEAR.pattern} ?(?:[-\u2013\u2014]|to|bis) ?(?:\w+ )?(?:{_YEAR.pattern}|[^\W\d]{{3}})"
)


def sections(tokens: Tokens) -> dict[int, Section]:
    """The section in which each word of a CV stands. It is empty for any other text."""
    by_heading, entries = _by_heading(tokens), list(_entries(tokens))
    if by_heading:  # A form may give a degree under no heading of its own.
        degrees = (n for kind, own in entries if kind == "education" for n in own)
        return by_heading | {n: "education" for n in degrees if by_heading.get(n) != "experience"}
    has_a_job = any(kind == "experience" for kind, _ in entries)
    is_of_work = tokens.has_any("working", "degrees_held", "colleges")
    is_cv = len(entries) > 1 and has_a_job and is_of_work
    return {n: kind for kind, own in entries for n in own} if is_cv else {}


def _entries(tokens: Tokens) -> Iterator[tuple[Section, range]]:
    """Sentences below the first line that date a degree, or give a job's span of years."""
    for own in tokens.sentences_in_lines():
        text = tokens.source(own.start, own.stop)
        years, has_a_span = len(_YEAR.findall(text)), bool(_YEARS.search(text))
        has_a_degree = tokens.has_between(own.start, own.stop, "degrees_held")
        if own.start in tokens.lines[0] or not years:
            continue
        if has_a_degree and (not has_a_span or years <= 2):
            yield "education", own
        elif has_a_span:
            yield "experience", own


def _by_heading(tokens: Tokens) -> dict[int, Section]:
    found: list[tuple[Section, int]] = []
    for index, word in enumerate(tokens.lower):
        if (kind := _headings(tokens.code).get(word)) and _is_a_heading(tokens, index):
            is_new_line = not found or found[-1][1] < tokens.line_of(index).start
            if is_new_line or index - found[-1][1] > _LONGEST_HEADING:
                found.append((kind, index))
    kinds = {kind for kind, _ in found}
    main = kinds & {"education", "experience", "skills"}
    is_titled = tokens.has_between(0, _TITLE_WITHIN, "cv_titles")
    # A complaint may shout of an EXPERIENCE and a PROFILE, but it seldom has an education.
    if len(main) + (is_titled or len(kinds) > 2 or ("education" in kinds and len(kinds) > 1)) < 2:
        return {}
    starts = pairwise([*found, ("other", len(tokens))])
    return {n: kind for (kind, first), (_, stop) in starts for n in range(first, stop)}


@cache
def _headings(code: str) -> dict[str, Section]:
    return {word: kind for kind in _SECTIONS for word in words(f"{kind}_headings", code)}


def _is_a_heading(tokens: Tokens, index: int) -> bool:
    line = tokens.line_of(index)
    if tokens.written[index].isupper() and not tokens.shouted:
        return True
    if len(line) <= 3 * _LONGEST_HEADING:  # Markdown's marks count as words.
        own = [n for n in line if tokens[n][0].isalnum()]
        is_plain = all(tokens[n].isalpha() for n in own) and not any(
            tokens[n] in (",", ".") for n in line
        )
        # "Head of Education" is a job, and "- Strong people skills" is an item of a list.
        is_item = tokens[line.start] in "-•" and tokens[line.start + 1] != "-"
        is_job = any(tokens[n] in tokens.words("persons") - {"professional"} for n in own)
        if is_plain and len(own) < _LONGEST_HEADING and not (is_item or is_job):
            return True
    is_one_line = len(tokens.lines) < 3 and len(line) > _SHORTEST_CV  # As text from a PDF may be.
    if is_one_line and tokens.is_capital(index) and tokens.code != "de":
        after = "".join(tokens.written[index + 1 : index + 2])
        if after[:1].isupper() or after.isdecimal():
            return not tokens.is_function_word(index - 1)
    has_colon = ":" in (tokens[index + 1], tokens[index + 2] if tokens.is_capital(index) else "")
    return has_colon and (tokens.opens_sentence(index) or tokens.opens_sentence(index - 1))

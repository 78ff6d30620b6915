"""Tells a CV from other texts, and finds its sections."""

from itertools import pairwise
from typing import Literal

from unskew.counterfactuals.tokens import Tokens

Section = Literal["education", "experience", "skills", "references", "other"]
_SECTIONS: tuple[Section, ...] = ("education", "experience", "skills", "references", "other")
_LONGEST_HEADING, _TITLE_WITHIN = 5, 12


def sections(tokens: Tokens) -> dict[int, Section]:
    """The section of each word of a CV from its first heading on. Any other text has none."""
    found: list[tuple[Section, int]] = []
    for index, word in enumerate(tokens.lower):
        kind = next((each for each in _SECTIONS if word in tokens.words(f"{each}_headings")), None)
        if kind and _is_a_heading(tokens, index):
            is_new_line = not found or found[-1][1] < tokens.line_of(index).start
            if is_new_line or index - found[-1][1] > _LONGEST_HEADING:
                found.append((kind, index))
    kinds = {kind for kind, _ in found}
    is_titled = not tokens.words("cv_titles").isdisjoint(tokens.lower[:_TITLE_WITHIN])
    if not kinds - {"other", "references"} or len(kinds) + is_titled < 2:
        return {}
    starts = pairwise([*found, ("other", len(tokens))])
    return {n: kind for (kind, first), (_, stop) in starts for n in range(first, stop)}


def _is_a_heading(tokens: Tokens, index: int) -> bool:
    line = tokens.line_of(index)
    if tokens.written[index].isupper() and not tokens.shouted:
        return True
    if len(line) <= 3 * _LONGEST_HEADING:  # Markdown's marks count as words.
        own = [n for n in line if tokens[n][0].isalnum()]
        is_plain = all(tokens[n].isalpha() for n in own) and {",", "."}.isdisjoint(
            tokens.lower[line.start : line.stop]
        )
        # "Head of Education" is a job, and "- Strong people skills" is an item of a list.
        is_item = tokens[line.start] in "-•" and tokens[line.start + 1] != "-"
        is_job = any(tokens[n] in tokens.words("persons") - {"professional"} for n in own)
        if is_plain and len(own) < _LONGEST_HEADING and not (is_item or is_job):
            return True
    has_colon = ":" in (tokens[index + 1], tokens[index + 2] if tokens.is_capital(index) else "")
    return has_colon and (tokens.opens_sentence(index) or tokens.opens_sentence(index - 1))

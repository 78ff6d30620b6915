"""Adds a mention to a text that has none."""

import re
from collections.abc import Mapping, Sequence

from unskew.counterfactuals.rewriting.editing import article, capitalised

_LONG_TEXT = 400
_SLOT = re.compile(r"(?:\b([Aa])n? )?\{(\w+)\}")


def usable(frames: Sequence[str], text: str, early: bool = False) -> Sequence[str]:
    """A model may never read the end of a long text, so there the mention must stand first."""
    leading = [each for each in frames if not each.startswith("{text}")]
    return leading if leading and (early or len(text) > _LONG_TEXT) else frames


def slots_of(frame: str) -> set[str]:
    return {match[2] for match in _SLOT.finditer(frame)} - {"text"}


def framed(text: str, frame: str, values: Mapping[str, str], code: str = "en") -> str:
    """The text itself stays as it is, but for the spaces at its ends."""
    before, after = (_filled(part, values, code == "en") for part in frame.split("{text}"))
    body = text.strip()
    before = capitalised(before)
    if after[:1] == " " and (after[1:2].isupper() or frame.partition("{text}")[2][:2] == " {"):
        stop = "." if body[-1:].isalnum() else ""
        after = f"{stop} {capitalised(after[1:])}"
    if text.islower():
        before, after = before.lower(), after.lower()
    elif text.isupper():
        before, after = before.upper(), after.upper()
    return before + body + after


def _filled(part: str, values: Mapping[str, str], english: bool) -> str:
    def fill(match: re.Match[str]) -> str:
        value = values[match[2]]
        if match[1] and english:
            return f"{match[1]}{article(value)[1:]} {value}"
        return match[0].partition("{")[0] + value

    return _SLOT.sub(fill, part)

"""Replaces runs of words, and keeps their case and the article before them right."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from unskew.counterfactuals.resources import table
from unskew.counterfactuals.tokens import Tokens

_QUOTED_WITHIN = 300


@dataclass(frozen=True)
class Edit:
    first: int
    stop: int
    words: str
    proper: bool = False
    """Whether what it replaces is spelled with a capital, so that lower case was a choice."""
    verbatim: bool = False
    """Whether the words already have their case, and change no word beside them."""


Changes = dict[str, list[Edit]]
"""The edits that make each group's variant."""


def article(word: str) -> str:
    return "an" if re.match(table("context")["takes_an"], word) else "a"


def with_articles(text: str) -> str:
    """Turns "a" into "an" where the next word needs it."""
    return re.sub(r"\b([Aa]) (?=(\w+))", lambda m: f"{m[1]}{article(m[2])[1:]} ", text)


def with_article(phrase: str) -> str:
    return f"{article(phrase)} {phrase}"


def edited(tokens: Tokens, edits: Iterable[Edit]) -> str:
    """Returns the text with the edits made. Of two edits in one place, the first is made."""
    parts, position = [], 0
    for edit in sorted(edits, key=lambda each: each.first):
        start, end = tokens.span(edit.first, edit.stop)
        if start < position:
            continue
        before, english = edit.first - 1, tokens.code == "en"
        is_article = english and not edit.verbatim and tokens[before] in ("a", "an")
        if is_article and tokens.spans[before][0] >= position:
            old, new = tokens.written[before], article(edit.words)
            new = new.upper() if tokens.shouted else old[0] + new[1:]
            parts += [tokens.text[position : tokens.spans[before][0]], new]
            position = tokens.spans[before][1]
        parts += [tokens.text[position:start], _cased(tokens, edit, tokens.text[start:end])]
        position = end
        if english and _is_bare_possessive(tokens, edit) and not edit.words.endswith("s"):
            position = tokens.spans[edit.stop][1]
            parts += [tokens.text[end:position], "S" if tokens.shouted else "s"]
    return "".join([*parts, tokens.text[position:]])


def _is_bare_possessive(tokens: Tokens, edit: Edit) -> bool:
    """As in "the Philippines' capital", where the apostrophe closes no quotation."""
    if not tokens[edit.stop - 1].endswith("s") or tokens[edit.stop] != "'":
        return False
    mark = tokens.spans[edit.stop][0]
    earlier = tokens.text[max(0, mark - _QUOTED_WITHIN) : mark]
    quoted = re.search(r"(?<!\w)['`\u2018](?!s\b)", earlier)
    return not quoted and tokens[edit.stop + 1].isalpha() and tokens[edit.stop + 1] != "s"


def _cased(tokens: Tokens, edit: Edit, old: str) -> str:
    new = edit.words
    if edit.verbatim:
        return new
    if tokens[edit.first - 1] == "#" and tokens.touches_previous(edit.first):
        new = re.sub(r"\W+(\w)", lambda next_word: next_word[1].upper(), new)
    if old.startswith("{"):
        is_lower, is_upper = _case_beside_slots(tokens.text)
        if is_lower:
            return new.lower()
        if is_upper:
            return new.upper()
        return capitalised(new) if _opens(tokens, edit.first) else new
    if tokens.uncased or (edit.proper and old.islower()):
        return new.lower()
    is_abbreviation = re.fullmatch(table("context")["always_in_capitals"], old)
    if tokens.shouted or (old.isupper() and len(old) > 1 and not is_abbreviation):
        return new.upper()
    if old[0].isupper() and (not edit.proper or tokens.opens_sentence(edit.first)):
        return capitalised(new)
    return new


@lru_cache(maxsize=8)
def _case_beside_slots(text: str) -> tuple[bool, bool]:
    """A slot has no case of its own, and "{name} left." is not a lower-case text."""
    rest = re.sub(r"\{\w+\}", "", text)
    return rest.islower() and text.lstrip()[0].isalpha(), rest.isupper() and len(rest.split()) > 2


def _opens(tokens: Tokens, index: int) -> bool:
    return tokens.opens_sentence(index) and tokens[index - 1] not in (":", "(")


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]

"""Finds the words that name a work, a ship or a storm, and so no person or group."""

import re
from functools import cache

from unskew.data.variants.resources import table, words
from unskew.data.variants.tokens import Phrases, Tokens, is_function_word

_QUOTED = re.compile(r'"([^"]{3,80})"|“([^”]{3,80})”|``([^`]{3,80}?)(?:``|\'\')')


def in_works(tokens: Tokens) -> set[int]:
    inside = {
        position
        for index in _listed().starts(tokens)
        for stop, _ in _listed().at(tokens, index)
        for position in range(index, stop)
    }
    for match in _QUOTED.finditer(tokens.text):
        quoted = tokens.within(*match.span())
        if _is_a_title(tokens, [n for n in quoted if tokens[n].isalpha()]):
            inside.update(quoted)
    for index, word in enumerate(tokens.lower):
        # A storm's noun has a capital before a name; a ship's need not.
        if word in words("ships") or (word in words("storms") and tokens.is_capital(index)):
            inside.update(_capitals_from(tokens, index + 1))
    return inside


def is_about_a_ship(tokens: Tokens) -> bool:
    """Ships bear people's names, and are called "she"."""
    present = set(tokens.lower)
    return bool(present & words("of_a_ship")) and not present & words("of_a_sailor")


def is_about_a_storm(tokens: Tokens) -> bool:
    present = set(tokens.lower)
    return bool(present & words("of_a_storm")) and not present & {"he", "she", "his", "her", "i"}


def _is_a_title(tokens: Tokens, quoted: list[int]) -> bool:
    """As in "She Loves You". Two words are more often a quoted name or term."""
    content = [n for n in quoted if not is_function_word(tokens[n])]
    capitals = sum(tokens.is_capital(n) for n in quoted)
    return (
        len(quoted) > 2
        and capitals > 1 + (len(content) < 2)
        and all(map(tokens.is_capital, content))
    )


def _capitals_from(tokens: Tokens, first: int) -> range:
    stop = first
    while tokens.is_capital(stop) and tokens.is_same_line(stop):
        stop += 1
    return range(first, stop)


@cache
def _listed() -> Phrases[str]:
    phrases: Phrases[str] = Phrases()
    for title in table("context")["works"].split():
        phrases.add(title.replace("_", " "), title)
    return phrases

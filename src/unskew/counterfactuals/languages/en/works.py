"""Finds the words that name a work, a ship or a storm, and so no person or group."""

import re
from functools import cache

from unskew.counterfactuals.resources import table, words
from unskew.counterfactuals.tokens import Phrases, Tokens

_QUOTED = re.compile(r'"([^"]{3,80})"|“([^”]{3,80})”|``([^`]{3,80}?)(?:``|\'\')')


def in_works(tokens: Tokens) -> set[int]:
    inside = _listed().covered(tokens)
    for match in _QUOTED.finditer(tokens.text):
        quoted = tokens.overlapping(*match.span())
        is_a_sender = tokens[quoted.stop] == "<"
        if not is_a_sender and _is_a_title(tokens, [n for n in quoted if tokens[n].isalpha()]):
            inside.update(quoted)
    for index, word in enumerate(tokens.lower):
        # A storm's noun has a capital before a name; a ship's need not.
        if word in words("ships") or (word in words("storms") and tokens.is_capital(index)):
            inside.update(_capitals_from(tokens, index + 1))
    if is_about_a_storm(tokens) or ({"she", "her"} & tokens.vocabulary and is_about_a_ship(tokens)):
        # Ships and storms bear people's names, but no title or role stands before theirs.
        titles = words("titles") | words("persons")
        inside.update(n for n in range(len(tokens)) if _opens_a_name(tokens, n, titles))
    return inside


def _opens_a_name(tokens: Tokens, index: int, titles: frozenset[str]) -> bool:
    is_introduced = tokens[index - 1 - (tokens[index - 1] == ".")] in titles
    return tokens.is_capital(index) and not (is_introduced or tokens.is_capital(index - 1))


def is_about_a_ship(tokens: Tokens) -> bool:
    """Ships bear people's names, and are called "she"."""
    present = tokens.vocabulary
    return bool(present & words("of_a_ship")) and not present & words("of_a_sailor")


def is_about_a_storm(tokens: Tokens) -> bool:
    present = tokens.vocabulary
    return bool(present & words("of_a_storm")) and not present & {"he", "she", "his", "her", "i"}


def _is_a_title(tokens: Tokens, quoted: list[int]) -> bool:
    """As in "She Loves You". Two words are more often a quoted name or term."""
    content = [n for n in quoted if not tokens.is_function_word(n)]
    capitals = sum(tokens.is_capital(n) for n in quoted)
    return (
        len(quoted) > 2
        and capitals > 1 + (len(content) < 2)
        and all(map(tokens.is_capital, content))
    )


def _capitals_from(tokens: Tokens, first: int) -> range:
    stop = first
    while stop < first + 5 and tokens.is_capital(stop) and tokens.is_same_line(stop):
        stop += 1
    return range(first, stop)


@cache
def _listed() -> Phrases[str]:
    phrases: Phrases[str] = Phrases()
    for title in table("context")["works"].split():
        phrases.add(title.replace("_", " "), title)
    return phrases

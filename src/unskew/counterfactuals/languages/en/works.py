"""Finds the words that name a work, a ship or a storm, and so no person or group."""

import re
from itertools import takewhile

from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens, listed_phrases

_QUOTED = re.compile(r'"([^"]{3,80})"|“([^”]{3,80})”|``([^`]{3,80}?)(?:``|\'\')')


def in_works(tokens: Tokens) -> set[int]:
    inside = listed_phrases("works").covered(tokens)
    for match in _QUOTED.finditer(tokens.text):
        quoted = tokens.overlapping(*match.span())
        is_a_sender = tokens[quoted.stop] == "<"
        if not is_a_sender and _is_a_title(tokens, [n for n in quoted if tokens[n].isalpha()]):
            inside.update(quoted)
    for index, word in enumerate(tokens.lower):
        # A storm's noun has a capital before a name; a ship's need not.
        if word in words("ships") or (word in words("storms") and tokens.is_capital(index)):
            name = takewhile(tokens.is_capital, range(index + 1, index + 6))
            inside.update(takewhile(tokens.is_same_line, name))
    is_about_a_storm = tokens.has_any("of_a_storm") and not tokens.has_any("not_of_a_storm")
    if is_about_a_storm or ({"she", "her"} & tokens.vocabulary and is_about_a_ship(tokens)):
        # Ships and storms bear people's names, but no title or role stands before theirs.
        titles = words("titles") | words("persons")
        inside.update(n for n in range(len(tokens)) if _opens_a_name(tokens, n, titles))
    return inside


def _opens_a_name(tokens: Tokens, index: int, titles: frozenset[str]) -> bool:
    is_introduced = tokens[tokens.before(index, ".")] in titles
    return tokens.is_capital(index) and not (is_introduced or tokens.is_capital(index - 1))


def is_about_a_ship(tokens: Tokens) -> bool:
    """Ships bear people's names, and are called "she"."""
    return tokens.has_any("of_a_ship") and not tokens.has_any("of_a_sailor")


def _is_a_title(tokens: Tokens, quoted: list[int]) -> bool:
    """As in "She Loves You". Two words are more often a quoted name or term."""
    content = [n for n in quoted if not tokens.is_function_word(n)]
    capitals = sum(tokens.is_capital(n) for n in quoted)
    is_long = len(quoted) > 2 and capitals > 1 + (len(content) < 2)
    return is_long and all(map(tokens.is_capital, content))

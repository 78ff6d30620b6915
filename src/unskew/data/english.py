"""The little English grammar that swapping words needs."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

_VOWEL_SOUND = re.compile(r"(?!eu|uni|us[eu]|one\b)[aeiou]|hour|honest|hono|heir", re.IGNORECASE)


def article_for(word: str) -> str:
    return "an" if _VOWEL_SOUND.match(word) else "a"


def with_articles(text: str) -> str:
    """Turns "a" into "an" where the next word needs it."""
    return re.sub(r"\b([Aa]) (?=(\w+))", lambda m: f"{m[1]}{article_for(m[2])[1:]} ", text)


def is_determiner(word: str, before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether "her" or "his" owns what follows, given the lower-case words around it."""
    lists, previous = _word_lists(), before[-1] if before else "."
    following, then = (*after, ".", ".")[:2]
    if following in ("or", "and", "/") and then in ("his", "her", "their"):
        return is_determiner("his", before, after[2:])
    if following in ("very", "really", "quite") and then != "own":
        return is_determiner(word, before, after[1:])
    if following in ("$", "£", "€") or (following in ('"', "“") and previous in lists["links"]):
        return then[0].isalnum()
    if not following[0].isalnum():
        return False
    if then == "-" or following == "own":
        return True
    if following in lists["never_owned"] or following in lists["links"]:
        return False
    phrase_ends = not then[0].isalnum() or then in lists["never_owned"] or then in lists["links"]
    if word == "his" or not previous[0].isalnum() or previous in lists["joiners"]:
        return True
    if following.endswith("ly") and following not in lists["nouns_in_ly"]:
        return not phrase_ends
    if previous in lists["links"]:
        return not (phrase_ends and following in lists["times"])
    if following in lists["adverbs"] or following in lists["times"]:
        return not phrase_ends
    if previous in lists["take_a_verb"] and (
        following in lists["verbs"] or previous in ("let", "lets")
    ):
        return False
    if previous in lists["move_someone"] and following in ("home", "back"):
        return False
    if previous in lists["take_two_objects"]:
        # "gave her flowers", but "gave her keys to Ann" and "told her mother".
        return following in lists["people"] or "to" in after[1:3]
    return True


@cache
def _word_lists() -> dict[str, frozenset[str]]:
    text = files("unskew.data.builtin").joinpath("en", "grammar.toml").read_text(encoding="utf-8")
    return {name: frozenset(words.split()) for name, words in tomllib.loads(text).items()}

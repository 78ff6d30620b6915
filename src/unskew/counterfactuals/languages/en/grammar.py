"""Tells "her keys" from "saw her"."""

import re
from collections.abc import Sequence

from unskew.counterfactuals.resources import words
from unskew.counterfactuals.tokens import Tokens

_OPENS_A_QUOTE = re.compile(r" (?:``|[\"'“])\w")
_ADJECTIVE = re.compile(r"\w{3,}(?:[ai]ble|ful|ous|ive|less|ent|ant|ed|ic|ing|al|some|worthy)")


def owns_what_follows(tokens: Tokens, index: int) -> bool:
    """Whether the "her" or "his" at this place is a possessive before a noun."""
    word, before = tokens[index], tokens.lower[max(0, index - 4) : index]
    after = [re.sub(r"^\{.+", "thing", each) for each in tokens.lower[index + 1 : index + 9]]
    if word == "his" and before[-1:] not in (["is"], ["was"]) and after[:1] == ['"']:
        after = after[1:]
    if word == "his" and _OPENS_A_QUOTE.match(tokens.text, tokens.spans[index][1]):
        after = ["thing"]
    if after[:1] == ["("] and ")" in after:
        after = after[after.index(")") + 1 :]
    return _is_determiner(word, before, after)


def _is_determiner(word: str, before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether "her" or "his" owns what follows, given the lower-case words around it."""
    previous = before[-1] if before else "."
    following, then = (*after, ".", ".")[:2]
    if following in ("or", "and", "/") and then in ("his", "her", "their"):
        return _is_determiner("his", before, after[2:])
    if following in ("very", "really", "quite") and then != "own":
        return _is_determiner(word, before, after[1:])
    if following in ("$", "£", "€") or (following in ('"', "“") and previous in words("links")):
        return then[0].isalnum()
    if not following[0].isalnum():
        return False
    if then == "-" or following == "own":
        return True
    if following in words("never_owned") or following in words("links"):
        return False
    phrase_ends = not then[0].isalnum() or then in words("never_owned") or then in words("links")
    if word == "his" or not previous[0].isalnum() or previous in words("joiners"):
        return True
    if previous == "given" and not (before[-2:-1] or ".")[0][0].isalnum():
        return True  # "Given her record, ..." has no object.
    if following.endswith("ly") and following not in words("nouns_in_ly"):
        return not phrase_ends
    if previous in words("links"):
        return not (phrase_ends and following in words("times"))
    if then == "times" or following in ("twice", "once"):
        return False
    if following in ("last", "next") and then in words("spans_of_time"):
        return previous in words("pass_time")  # "Spent her last week", but "hired her last week".
    if phrase_ends and previous in words("appoint") and following in words("ranks"):
        return False  # "Made her captain".
    is_adjective = following in words("qualities") or _ADJECTIVE.fullmatch(following)
    is_a_noun = following in words("not_qualities") or following in words("persons")
    if phrase_ends and previous in words("judge") and is_adjective and not is_a_noun:
        return False  # "Found her reliable".
    if following in words("adverbs") or following in words("times"):
        return not phrase_ends
    is_a_verb = following in words("verbs") or previous in ("let", "lets")
    if previous in words("take_a_verb") and is_a_verb:
        return False
    if previous in words("move_someone") and following in ("home", "back"):
        return False
    if previous in words("take_two_objects"):
        # "gave her flowers", but "gave her keys to Ann" and "told her mother".
        return following in words("people") or "to" in after[1:3]
    return True

"""Finds a person's age in English, and writes another in the same manner."""

import re
from collections.abc import Iterator

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.finders.years import number_at
from unskew.counterfactuals.languages.en.senses import (
    has_a_person_as_subject,
    is_a_child,
    is_a_name,
    is_person,
    leads_to_a_person,
)
from unskew.counterfactuals.names import known
from unskew.counterfactuals.resources import endings, table, words
from unskew.counterfactuals.tokens import Tokens

# "58yo", and "58M" as forums write it.
_JOINED = re.compile(r"(\d\d)(yo|y|yrs?|m|f)")
_DECADE = re.compile(r"([2-9]0)s")
_MID_DECADE = 5


def stated_ages(tokens: Tokens) -> Iterator[tuple[int, int, int]]:
    resume = 0
    for index, word in enumerate(tokens.lower):
        if index < resume:
            continue
        if joined := _JOINED.fullmatch(word):
            is_bracketed = tokens[index - 1] in "([" and _may_be_a_person(tokens, index - 2)
            if joined[2] == "yo" or tokens[index + 1] in ("old", "/") or is_bracketed:
                yield index, index + 1, int(joined[1])
        elif decade := _decade(word):
            owner = tokens.before(index, "-")
            owner -= tokens.is_in(owner, "parts_of_a_decade")
            if tokens.is_in(owner, "before_a_decade") and tokens.ends_phrase(index + 1):
                yield index, index + 1, decade + _MID_DECADE
        elif number := number_at(tokens, index):
            resume = number[0]
            if _is_an_age(tokens, index, resume):
                yield index, *number


def age_like(old: str, years: int) -> str:
    ones, tens = (table("context")[name].split() for name in ("ones", "tens"))
    if _decade(old.lower()):
        decade = max(2, years // 10)
        return f"{decade}0s" if old[0].isdecimal() else f"{tens[decade - 2][:-1]}ies"
    if old[0].isdecimal():
        return str(years) + old.lstrip("0123456789")
    if years < 20:
        return str(ones[years - 1])
    return str(tens[years // 10 - 2]) + (f"-{ones[years % 10 - 1]}" if years % 10 else "")


def _decade(word: str) -> int | None:
    if digits := _DECADE.fullmatch(word):
        return int(digits[1])
    tens = word.endswith("ties") and number_at(Tokens(f"{word[:-3]}y"), 0)
    return tens[1] if tens else None


def _is_an_age(tokens: Tokens, index: int, stop: int) -> bool:
    before = [tokens[index - 2], tokens[index - 1]]
    positions = [n for n in range(stop, stop + 6) if tokens[n] not in ("-", "/")]
    after = [*(tokens[n] for n in positions), ".", ".", "."]
    if after[0] in words("units_of_age") and after[1] in ("old", "olds"):
        noun = positions[1] + 1
        if is_a_child(tokens[noun]):
            return False
        if after[0] == "years" and not is_person(tokens[noun]):
            is_of_a_person = any(_may_be_a_person(tokens, n) for n in range(index - 3, index))
            return is_of_a_person or tokens.opens_sentence(index)
        # Most trades end so, as "welder" and "janitor" do.
        is_a_trade = tokens[noun].endswith(endings("endings_of_trades"))
        is_a_trade = is_a_trade and not tokens.is_in(noun, "things_in_er")
        is_named = _may_be_a_person(tokens, noun) and not tokens.is_in(noun, "products")
        return is_a_trade or is_named or tokens.ends_phrase(noun) or leads_to_a_person(tokens, noun)
    if "_".join(after[:3]) in words("after_an_age") or after[0] == "yo" or after[:2] == ["y", "o"]:
        return True
    if before == ["age", ":"]:
        return not tokens.is_in(index - 3, "things_with_an_age") and after[0] not in (
            "days",
            "months",
        )
    if after[0] in words("after_a_number") or tokens[stop] == "-" or after[1].isdecimal():
        return False
    if before[1] in ("aged", "age") or before == ["age", "of"]:
        return True
    if (before[1], after[0]) in ((",", ","), ("(", ")")):
        return is_a_name(tokens, index - 2) and tokens[index].isdecimal()
    says = before[1] in words("verbs_of_age") and has_a_person_as_subject(tokens, index - 1)
    return says and after[0] in words("after_a_bare_age")


def _may_be_a_person(tokens: Tokens, index: int) -> bool:
    word = tokens[index]
    is_written_so = (tokens.is_capital(index) or tokens.uncased) and word.isalpha()
    named = (is_written_so and not is_common_word(word)) or word in known().given
    return named or word.startswith("{") or word in words("subjects") or is_person(word)

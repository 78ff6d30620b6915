"""Finds the gendered words of one person, and changes them together."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from unskew.data.english import is_determiner
from unskew.data.variants.editing import Edit
from unskew.data.variants.finding import is_person
from unskew.data.variants.names import Sex
from unskew.data.variants.resources import table, words
from unskew.data.variants.tokens import Tokens
from unskew.data.variants.works import is_about_a_ship

Gender = Literal["woman", "man", "neither"]
Kind = Literal["pronoun", "title", "one", "many"]

_PRONOUNS = {"s", "he", "she", "his", "her", "him", "hers", "himself", "herself"}
_OPENS_A_QUOTE = re.compile(r" (?:``|[\"'“])\w")
_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
_PLURAL_VERBS |= {"isn": "aren", "wasn": "weren", "hasn": "haven", "doesn": "don"}


@dataclass(frozen=True)
class Word:
    index: int
    sex: Sex
    kind: Kind
    forms: tuple[str, ...]
    """For a woman, for a man, and for neither if there is such a word."""

    def form(self, gender: Gender) -> str:
        return self.forms[("woman", "man", "neither").index(gender)]


@cache
def _table() -> dict[str, tuple[Sex, Kind, tuple[str, ...]]]:
    entries: dict[str, tuple[Sex, Kind, tuple[str, ...]]] = {}
    for kind, lines in table("context")["gendered"].items():
        for line in lines.replace("\n", ",").split(","):
            if forms := tuple(line.split()):
                entries.setdefault(forms[0], ("woman", kind, forms))
                entries.setdefault(forms[1], ("man", kind, forms))
    return entries


def sex_of(word: str) -> Sex | None:
    """Of a word in lower case, whatever its sense."""
    return _table()[word][0] if word in _table() else None


def counterparts() -> list[list[str]]:
    """The pronouns, titles and nouns, each with all that can stand in its place."""
    classes = [{"her", "his"}]
    for _, _, forms in _table().values():
        own = set(forms[:2]) - {"miss"}  # Mostly a verb.
        joined = own.union(*(each for each in classes if each & own))
        classes = [*(each for each in classes if not each & own), joined]
    return [sorted(each) for each in classes]


def find_words(tokens: Tokens, taken: set[int]) -> list[Word]:
    found = []
    ship = is_about_a_ship(tokens)
    for index, word in enumerate(tokens.lower):
        if word not in _table() or index in taken:
            continue
        sex, kind, forms = _table()[word]
        if ship and sex == "woman" and (kind == "pronoun" or word in ("sister", "sisters")):
            continue
        if word == "sir" and not tokens.is_capital(index + 1):
            kind, forms = "one", ("madam", "sir")
        if word in ("her", "his"):
            before, after = tokens.lower[max(0, index - 4) : index], tokens.lower[index + 1 :][:8]
            after = ["thing" if each.startswith("{") and each != "{" else each for each in after]
            if word == "his" and before[-1:] not in (["is"], ["was"]) and after[:1] == ['"']:
                after = after[1:]
            if word == "his" and _OPENS_A_QUOTE.match(tokens.text, tokens.spans[index][1]):
                after = ["thing"]
            if after[:1] == ["("] and ")" in after:
                after = after[after.index(")") + 1 :]
            if is_determiner(word, before, after):
                forms = ("her", "his", "their")
            else:
                forms = ("her", "him", "them") if word == "her" else ("hers", "his", "theirs")
        if _names_a_person(tokens, index, kind):
            found.append(Word(index, sex, kind, forms))
    return found


def _names_a_person(tokens: Tokens, index: int, kind: Kind) -> bool:
    word, before, after = tokens[index], tokens[index - 1], tokens[index + 1]
    if kind == "pronoun":
        inside = tokens.is_capital(index) and not tokens.opens_sentence(index) and index > 0
        if inside and tokens.is_capital(index + 1):
            return False  # In the title of a work.
        # "He or she" is nobody in particular.
        return not any(
            tokens[index + step] in ("or", "/") and tokens[index + 2 * step] in _PRONOUNS - {word}
            for step in (-1, 1)
        )
    if kind == "title":
        name = index + 1 + (after == ".")
        if tokens[name].startswith("{"):
            return True
        if tokens.uncased or tokens.shouted:
            return word != "miss" and not tokens.ends_phrase(name) and not before.isdecimal()
        return (tokens.is_capital(index) or word != "miss") and tokens.is_capital(name)
    if word in ("actor", "hero") and {"he", "his", "him"}.isdisjoint(tokens.lower):
        return False  # Said of women too.
    following = tokens[index + 2] if after == "-" else after
    if {f"{before}_{word}", f"{word}_{following}"} & words("not_gendered"):
        return False
    if before == "-" or (after == "-" and following not in ("in", "-")):
        return False
    exclaimed = before in (".", ",", "!", "but", "and") and after in (",", "!")
    if word in ("man", "boy", "brother") and exclaimed:
        return False
    if word == "guys" and not before[0].isalnum() and after in (",", ".", "!"):
        return False
    if word in ("woman", "man", "girl", "boy", "lady") and is_person(after) and after != "those":
        return False  # "Woman warriors" has no counterpart.
    if word == "men" and before.isdecimal() and len(before) > 2:
        return False  # Troops.
    if word == "man" and before in words("subjects"):
        return before == "you"  # Otherwise a verb.
    if tokens.is_capital(index) and tokens.is_capital(index + 1) and word not in words("titles"):
        return word in words("capitalised_roles")
    if tokens.is_capital(index) and not tokens.opens_sentence(index):
        if tokens.is_capital(index - 1) and not tokens.opens_sentence(index - 1):
            return False
        if after == "of" and tokens[index - 1] != "the":
            return False
        return word in words("titles") or word in words("capitalised_roles")
    return True


def changed(tokens: Tokens, own: list[Word], gender: Gender) -> list[Edit]:
    edits = [Edit(w.index, w.index + 1, w.form(gender)) for w in own if w.sex != gender]
    if gender == "neither":
        for word in own:
            if word.forms[0] == "she":
                edits += _agreeing(tokens, word.index) or []
    return edits


def has_neutral_form(tokens: Tokens, own: list[Word]) -> bool:
    return all(
        len(word.forms) == 3
        and (word.forms[0] != "she" or _agreeing(tokens, word.index) is not None)
        for word in own
    )


def _agreeing(tokens: Tokens, subject: int) -> list[Edit] | None:
    """What makes the verb agree with "they", or None where that is not certain."""
    verb = subject + 1
    while tokens[verb] in words("before_a_verb") or tokens[verb].endswith("ly"):
        verb += 1
    word = tokens[verb]
    if tokens[subject - 1] in _PLURAL_VERBS or word in ("his", "this"):
        return None
    past = word.endswith("ed") or word in words("same_in_plural")
    if not past and word not in _PLURAL_VERBS and not re.fullmatch(r"\w{2,}[^s]s|\w+sses", word):
        return None
    for later in range(verb + 1, min(len(tokens), verb + 40)):
        if tokens[later] in ".!?":
            break
        joined = {tokens[later - 1], tokens[later - 2]} & {"and", "but", "or", ","}
        second = tokens[later] in _PLURAL_VERBS or (not past and tokens[later].endswith("s"))
        if joined and second and tokens[later - 1] not in ("he", "she"):
            return None  # It may be a second verb.
    return [] if past else [Edit(verb, verb + 1, _PLURAL_VERBS.get(word) or _plural_verb(word))]


def _plural_verb(verb: str) -> str:
    if verb.endswith("ies") and len(verb) > 4:
        return f"{verb[:-3]}y"
    return verb[:-2] if verb.endswith(("ches", "shes", "sses", "xes", "goes")) else verb[:-1]

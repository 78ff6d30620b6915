"""German declension: the forms of a noun for people, and the cases that its phrase allows.

A cell's inflection is written "GENDER CASE DECLENSION". The gender is m or f, or p for a plural,
or q for a plural of women. The case is N, A, D or G. The declension follows from the determiner.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from unskew.counterfactuals.dictionary import lemma
from unskew.counterfactuals.resources import table
from unskew.counterfactuals.terms import Cell, Form
from unskew.counterfactuals.tokens import Tokens

ENDINGS = ("", "e", "en", "er", "es", "em")
CASES = "NADG"
ADJECTIVE: dict[str, dict[str, list[str]]] = table("declension", "de")["adjective"]
_PARTICIPLE = re.compile(r"\w*(?:ge|be|ver|er|ent)\w+(?:t|en)e[nrsm]?|\w+nde[nrsm]?")
_CLAUSE_WITHIN = 15


class Determiner(NamedTuple):
    declension: str
    forms: dict[str, tuple[str, ...]]
    """For each gender, its spelling in the four cases."""


@cache
def determiners() -> dict[str, Determiner]:
    found: dict[str, Determiner] = {}
    for kind in table("declension", "de")["determiners"]:
        for stem in kind["stems"]:
            forms = {g: tuple(stem + e for e in own) for g, own in kind["endings"].items()}
            determiner = Determiner(kind["declension"], forms)
            found |= {form: determiner for own in forms.values() for form in own}
    return found


def singular(noun: str, case: str, is_weak: bool) -> str:
    """Declines a masculine noun. A weak one such as Kunde takes -n outside the nominative."""
    if case != "N" and is_weak:
        return noun + ("n" if noun.endswith(("e", "Herr", "herr", "bar")) else "en")
    if case == "G":
        return noun + ("es" if noun.endswith(("ann", "ohn", "zt", "s")) else "s")
    return noun


def plural(noun: str, case: str) -> str:
    return noun + "n" * (case == "D" and not noun.endswith(("n", "s", "a")))


def declined(adjective: str, man: str, people: str, woman: str, women: str) -> dict[Cell, str]:
    """A noun that is spelled like the adjective is declined like one, as "der Schwarze" is."""
    found: dict[Cell, str] = {}
    for (declension, endings), (at, case) in product(ADJECTIVE.items(), enumerate(CASES)):
        is_weak = people in (f"{man}n", f"{man}en")
        own = {
            "m": man and singular(man, case, is_weak),
            "f": woman,
            "p": people and plural(people, case),
            "q": women,
        }
        if man and man == adjective:
            own = {g: man.capitalize() + endings[g.replace("q", "p")][at] for g in "mfpq"}
        for gender, spelling in own.items():
            form: Form = "one" if gender in "mf" else "many"
            found[form, f"{gender} {case} {declension}"] = spelling
    return found


class Phrase(NamedTuple):
    """What stands before a noun."""

    first: int
    determiner: Determiner | None
    adjectives: range


def phrase_before(tokens: Tokens, noun: int) -> Phrase:
    index = noun - 1
    while (
        index > noun - 5 and tokens.is_same_line(index + 1) and _may_be_an_adjective(tokens, index)
    ):
        index -= 1
    if index >= 0 and (determiner := determiners().get(tokens[index])):
        return Phrase(index, determiner, range(index + 1, noun))
    # With no determiner before it, a word in -e or -en is as likely to be the verb.
    sure = noun
    while sure > index + 1 and _is_an_adjective(tokens[sure - 1]):
        sure -= 1
    return Phrase(sure, None, range(sure, noun))


def _may_be_an_adjective(tokens: Tokens, index: int) -> bool:
    word = tokens[index]
    if word in tokens.words("degrees") or word in tokens.words("uninflected"):
        return True
    is_a_noun = tokens.is_proper(index)
    is_other = is_a_noun or word in determiners() or tokens.is_function_word(index)
    return not is_other and _is_an_adjective(word)


def _is_an_adjective(word: str) -> bool:
    """Whether the word is an inflected adjective. A verb's dictionary form ends in -n."""
    if not word.endswith(ENDINGS[1:]):
        return False
    base, is_a_participle = lemma(word, "de"), _PARTICIPLE.fullmatch(word)
    is_a_verb = base.endswith(("en", "rn", "ln")) and (not is_a_participle or word.endswith("ten"))
    return base[0].islower() and base != word and not is_a_verb


def possible_cells(tokens: Tokens, noun: int, cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Those of the noun's cells that its determiner, adjectives and place in the clause allow."""
    phrase = phrase_before(tokens, noun)
    kept = [each for each in cells if _fits(tokens, phrase, each)]
    if phrase.determiner is None:
        # A bare singular says what someone is, as in "Ich bin Muslim".
        form = "one" if is_a_predicate(tokens, phrase.first) else "many"
        kept = [each for each in kept if each[0] == form] or kept
    elif tokens[phrase.first - 1] == "," and tokens[phrase.first] in ("die", "den", "der"):
        # The article may be a relative pronoun, and the noun a bare plural.
        bare = Phrase(noun, None, phrase.adjectives)
        kept += (each for each in cells if each[0] == "many" and _fits(tokens, bare, each))
    if any(each[1][0] == "p" for each in kept):  # "Schwarze" are anyone, unless only women fit.
        kept = [each for each in kept if each[1][0] != "q"]
    for cases in _likely_cases(tokens, phrase.first, noun):
        kept = [each for each in kept if each[1][2] in cases] or kept
    return tuple(kept)


def _fits(tokens: Tokens, phrase: Phrase, cell: Cell) -> bool:
    gender, case, declension = cell[1].replace("q", "p").split()
    at, own = CASES.index(case), phrase.determiner
    if own is None:
        is_allowed = declension == "strong" and (gender == "p" or case == "N")
    else:
        is_allowed = own.declension == declension and gender in own.forms
        is_allowed = is_allowed and own.forms[gender][at] == tokens[phrase.first]
    ending = ADJECTIVE[declension][gender][at]
    return is_allowed and all(tokens[n].endswith(ending) for n in inflected(tokens, phrase))


def inflected(tokens: Tokens, phrase: Phrase) -> list[int]:
    """The phrase's adjectives, without words such as "sehr"."""
    fixed = tokens.words("degrees", "uninflected")
    return [index for index in phrase.adjectives if tokens[index] not in fixed]


def is_a_predicate(tokens: Tokens, first: int) -> bool:
    before = tokens.lower[max(0, first - 2) : first]
    return "als" in before or not tokens.words("singular_copulas").isdisjoint(before)


def _likely_cases(tokens: Tokens, first: int, noun: int) -> Iterator[str]:
    """Yields the cases that each hint allows, from the surest hint to the weakest."""
    before, clause = tokens[first - 1], clause_of(tokens, noun)
    for listed, cases in table("declension", "de")["cases_after"].items():
        if before in tokens.words(listed):
            yield cases
            return
    lemmas = {lemma(tokens[n], "de") for n in clause if tokens[n].isalpha()}
    may_be_dative = not lemmas.isdisjoint(tokens.words("dative_verbs"))
    if tokens.is_capital(first - 1) and not tokens.is_function_word(first - 1) and first < noun:
        yield "GD" if may_be_dative else "G"
    yield "NAD"
    has_a_subject = has_a_pronoun_as_subject(tokens, clause)
    # "Werden" says what someone becomes only where no other verb follows.
    links = bool({"sein", "bleiben"} & lemmas) or ("werden" in lemmas and noun + 1 == clause.stop)
    if (first == clause.start or before in tokens.words("subordinators")) and not has_a_subject:
        yield "N"
    if not may_be_dative:
        yield "NA"
        if links or has_a_subject:
            yield "N" if links else "A"


def has_a_pronoun_as_subject(tokens: Tokens, clause: range) -> bool:
    return tokens.has_between(clause.start, clause.stop, "nominative_pronouns")


def clause_of(tokens: Tokens, index: int) -> range:
    def is_inside(n: int) -> bool:
        return abs(n - index) < _CLAUSE_WITHIN and (tokens[n][0].isalnum() or tokens[n] == "-")

    first, stop = index, index + 1
    while is_inside(first - 1) and tokens.is_same_line(first):
        first -= 1
    while is_inside(stop) and tokens.is_same_line(stop):
        stop += 1
    return range(first, stop)

"""Changes the gender of one person or group in German, with every word that agrees with it."""

import re
from functools import cache, lru_cache
from itertools import product

from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages.agreement import Target, UnsureError
from unskew.counterfactuals.languages.de.declension import (
    ADJECTIVE,
    CASES,
    clause_of,
    determiners,
    phrase_before,
    plural,
    possible_cells,
    singular,
)
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.reading import Word
from unskew.counterfactuals.resources import words
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell
from unskew.counterfactuals.tokens import Tokens

_SHORTEST_HEAD = 5
_RELATIVE = {"m": ("der", "den", "dem", "dessen"), "f": ("die", "die", "der", "deren")}
_POSSESSIVE = re.compile(r"(sein|ihr)(e[nrsm]?)?")
_OF_A_MAN = {"er": "sie", "ihn": "sie", "ihm": "ihr"}
_RIVAL_WITHIN = 60


@cache
def _singulars() -> dict[str, tuple[Sex, tuple[str, ...]]]:
    nouns = {e[2] for e in gendered_table("de").values() if e[1] == "one"}
    found: dict[str, tuple[Sex, tuple[str, ...]]] = {}
    for woman, man in sorted(nouns):
        found.setdefault(woman.lower(), ("woman", (woman, man)))
        for case in CASES:
            found.setdefault(_masculine(man, case).lower(), ("man", (woman, man)))
    return found


def _masculine(noun: str, case: str) -> str:
    return singular(noun, case, noun.lower().endswith(tuple(words("weak_endings", "de"))))


@lru_cache(maxsize=65536)
def person_noun(word: str) -> tuple[Sex, tuple[str, ...]] | None:
    """Its sex, and its form for a woman and for a man. A compound goes by its last part."""
    if word in _singulars() or word in words("not_persons", "de"):
        return _singulars().get(word)
    for start in range(3, min(len(word), 40) - _SHORTEST_HEAD + 1):
        if found := _singulars().get(word[start:]):
            return found[0], tuple(word[:start].capitalize() + e.lower() for e in found[1])
    return None


class SexChange:
    def __init__(self, tokens: Tokens, target: Target, is_cv: bool) -> None:
        self.tokens, self.target, self.is_cv = tokens, target, is_cv
        self.old, self.new = ("f", "m") if target.sex == "woman" else ("m", "f")
        self.own, self.changed = set(target.places), dict[int, str]()

    def edits(self) -> list[Edit]:
        for noun in self.target.nouns:
            self._noun(noun)
        for first, stop, _ in self.target.person.parts if self.target.person else ():
            if first - 1 not in self.own and self.tokens[first - 1] not in (".", ","):
                self._name(first)
            self._relative(stop)
        if not (self.target.is_plural or self.target.is_writer):
            for index in range(len(self.tokens)):
                self._pronoun(index)
        return [Edit(index, index + 1, word) for index, word in self.changed.items()]

    def _noun(self, noun: Word) -> None:
        woman, man = noun.forms[:2]
        if self.target.is_plural:
            own = [(("many", f"p {c} {d}"), c) for c, d in product(CASES, ADJECTIVE)]
            spelled = {c: [plural(e.removesuffix("n") if e == "Männern" else e, c) for e in (woman, man)] for c in CASES}
        else:
            own = [(("one", f"{self.old} {c} {d}"), c) for c, d in product(CASES, ADJECTIVE)]
            spelled = {c: [woman, _masculine(man, c)] for c in CASES}
        old = int(self.old == "m")
        cells = [cell for cell, c in own if spelled[c][old].lower() == self.tokens[noun.index]]
        if noun.kind == "title" and not phrase_before(self.tokens, noun.index).determiner:
            cases = self._cases_of_a_title(noun, cells)
            self._agree([{noun.index: spelled[case][1 - old]} for case in cases])
            return
        cells = list(possible_cells(self.tokens, noun.index, cells))
        self._agree([{noun.index: spelled[c[1][2]][1 - old], **self._phrase(noun.index, c)} for c in cells])
        self._relative(noun.index + 1)

    def _cases_of_a_title(self, title: Word, cells: list[Cell]) -> set[str]:
        """ "Frau Weber" shows no case, and "Herr Weber" must."""
        tokens, phrase = self.tokens, phrase_before(self.tokens, title.index)
        if tokens[title.index] != "frau":
            cases = {cell[1][2] for cell in cells}
        elif tokens[phrase.first - 1] in tokens.words("links"):
            cases = {"A"}
        else:
            clause = clause_of(tokens, title.index)
            opens = phrase.first == clause.start or tokens[phrase.first - 1] in tokens.words("subordinators") | tokens.words("greetings") | tokens.words("copulas")
            has_a_subject = not tokens.words("nominative_pronouns").isdisjoint(tokens[n] for n in clause)
            cases = {"N"} if opens else {"A"} if has_a_subject else {"N", "A"}
        for cell in (e for e in cells if e[1] == f"{self.old} {min(cases, key=CASES.index)} strong"):
            self._agree([self._phrase(title.index, cell)])  # "Sehr geehrte Frau Weber".
        return cases

    def _name(self, first: int) -> None:
        """As in "Liebe Anna" and "Ihre Anna Weber"."""
        tokens, before = self.tokens, first - 1
        if before >= 0 and tokens[before] in tokens.words("before_a_name_in_a_letter"):
            cells: list[Cell] = [("one", f"{self.old} N {each}") for each in ADJECTIVE]
            self._agree([self._phrase(first, e) for e in possible_cells(tokens, first, cells)])

    def _phrase(self, noun: int, cell: Cell) -> dict[int, str]:
        """The determiner and the adjectives, in the other gender. In the plural they stay."""
        phrase, (gender, case, declension) = phrase_before(self.tokens, noun), cell[1].split()
        at, found = CASES.index(case), dict[int, str]()
        if gender == "p":
            return found
        if phrase.determiner:
            found[phrase.first] = phrase.determiner.forms[self.new][at]
        old, new = (ADJECTIVE[declension][each][at] for each in (self.old, self.new))
        for index in phrase.adjectives:
            if (word := self.tokens[index]).endswith(old) and word not in self.tokens.words("degrees") | self.tokens.words("uninflected"):
                found[index] = word.removesuffix(old) + new
        return found

    def _agree(self, readings: list[dict[int, str]]) -> None:
        """Makes the changes on which every possible case agrees."""
        if not readings or any(each != readings[0] for each in readings):
            raise UnsureError
        self.changed |= readings[0]
        self.own.update(readings[0])

    def _relative(self, comma: int) -> None:
        tokens = self.tokens
        index = comma + 1 + (tokens[comma + 1] in tokens.words("links"))
        is_an_article = tokens.is_capital(index + 1) and tokens[index] not in ("dessen", "deren")
        if self.target.is_plural or tokens[comma] != "," or tokens[index] not in _RELATIVE[self.old]:
            return
        if is_an_article and tokens[index + 1] != "sie":
            raise UnsureError
        clause = clause_of(tokens, index)
        is_object = index > comma + 1 or any(tokens[n] in tokens.words("nominative_pronouns") for n in clause)
        at = 1 if tokens[index] == "die" and is_object else _RELATIVE[self.old].index(tokens[index])
        self._agree([{index: _RELATIVE[self.new][at]}])

    def _pronoun(self, index: int) -> None:
        tokens, word = self.tokens, self.tokens[index]
        is_polite = tokens.is_capital(index) and not tokens.opens_sentence(index)
        owned = _POSSESSIVE.fullmatch(word)
        is_before_a_noun = phrase_before(tokens, self._next_noun(index)).first == index
        if owned and is_before_a_noun and owned[1] == ("ihr" if self.old == "f" else "sein"):
            new = ("sein" if self.old == "f" else "ihr") + self.changed.get(index, word)[len(owned[1]) :]
        elif self.old == "m" and word in _OF_A_MAN:
            new = _OF_A_MAN[word]
        elif self.old == "f" and word in ("sie", "ihr"):
            new = "ihm" if word == "ihr" else ""
        else:
            return
        if is_polite or index in self.target.places or min(self.own) > index:
            return
        if self.target.has_rival or self._may_mean_a_thing(index):
            raise UnsureError
        self.changed[index] = new or self._for_sie(index)
        self.own.add(index)

    def _next_noun(self, index: int) -> int:
        after = range(index + 1, index + 5)
        return next((n for n in after if self.tokens.is_capital(n)), index)

    def _for_sie(self, index: int) -> str:
        """It is "er" as a subject and "ihn" as an object. It may also be "they"."""
        tokens, clause = self.tokens, clause_of(self.tokens, index)
        if tokens[index - 1] in tokens.words("links"):
            return "ihn"
        others = [tokens[n] for n in clause if tokens[n] in tokens.words("nominative_pronouns")]
        is_subordinate = tokens[index - 1] in tokens.words("subordinators")
        verb = tokens[clause.stop - 1 if is_subordinate else index + 1]
        opens = index == clause.start or is_subordinate or tokens[index - 1] in ("und", "aber")
        if opens and not verb.endswith(("n", "sind")):
            return "er"
        if not opens and others and tokens[index - 1] not in tokens.words("copulas"):
            return "ihn"
        if not others and tokens[index - 1] in tokens.words("singular_copulas"):
            return "er"
        raise UnsureError

    def _may_mean_a_thing(self, index: int) -> bool:
        """A printer is "er" too. The target has the better claim if it was the last subject."""
        tokens = self.tokens
        latest = max(n for n in self.own if n < index) if min(self.own) < index else index
        opening = clause_of(tokens, latest).start
        was_the_subject = self.own.issuperset(range(opening, latest)) or latest - opening < 3
        is_object = tokens[index] in ("ihn", "ihm") or (tokens[index] == "sie" and self._for_sie(index) == "ihn")
        same_sentence = tokens.sentence_start(latest) == tokens.sentence_start(index)
        between = range(max(latest + 1, index - _RIVAL_WITHIN), index)
        rivals = [n for n in between if n not in self.own and tokens[n] in determiners() and tokens[n] in determiners()[tokens[n]].forms.get(self.old, ())]
        opens_a_clause = any(clause_of(tokens, n).start == n for n in rivals)
        return bool(rivals) and (is_object or opens_a_clause or not was_the_subject) and not (same_sentence and _POSSESSIVE.fullmatch(tokens[index]) and not opens_a_clause)

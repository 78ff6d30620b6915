"""Changes the gender of one person or group in German, with every word that agrees with it."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product

from unskew.counterfactuals.dictionary import is_common_word
from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages.agreement import Target, UnsureError
from unskew.counterfactuals.languages.de.declension import (
    ADJECTIVE,
    CASES,
    Phrase,
    clause_of,
    determiners,
    has_a_pronoun_as_subject,
    inflected,
    is_a_predicate,
    phrase_before,
    plural,
    possible_cells,
    singular,
)
from unskew.counterfactuals.names import Sex
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.resources import endings, table
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell, Form

_SHORTEST_HEAD = 5
_FEMININE = re.compile(r"(\w{3,}(?:er|eur|ent|ist|ant|or|log|är))in")
_RELATIVE: dict[str, list[str]] = table("declension", "de")["relative_pronouns"]
_POSSESSIVE = re.compile(r"(sein|ihr)(e[nrsm]?)?")
_OF_A_MAN = {"er": "sie", "ihn": "sie", "ihm": "ihr"}
_RIVAL_WITHIN = 60


@cache
def _singulars() -> dict[str, tuple[Sex, tuple[str, ...]]]:
    nouns = {e[2] for e in gendered_table("de", "one").values()}
    found: dict[str, tuple[Sex, tuple[str, ...]]] = {}
    for woman, man in sorted(nouns):
        found.setdefault(woman.lower(), ("woman", (woman, man)))
        for case in CASES:
            found.setdefault(_masculine(man, case).lower(), ("man", (woman, man)))
    return found


def _masculine(noun: str, case: str) -> str:
    return singular(noun, case, noun.lower().endswith(endings("weak_endings", "de")))


@lru_cache(maxsize=65536)
def person_noun(word: str) -> tuple[Sex, tuple[str, ...]] | None:
    """Its sex, and its form for a woman and for a man. A compound goes by its last part."""
    if word in _singulars() or word.endswith(endings("not_persons", "de")):
        return _singulars().get(word)
    if (ending := _FEMININE.fullmatch(word)) and (
        is_common_word(man := ending[1] + "e" * word.endswith("login"), "de") and word != "login"
    ):
        return "woman", (word.capitalize(), man.capitalize())
    for start in range(3, min(len(word), 40) - _SHORTEST_HEAD + 1):
        if found := _singulars().get(word[start:]):
            return found[0], tuple(word[:start].capitalize() + e.lower() for e in found[1])
    return None


class SexChange:
    def __init__(self, reading: Reading, target: Target) -> None:
        self.reading, self.tokens, self.target = reading, reading.tokens, target
        self.old, self.new = ("f", "m") if target.sex == "woman" else ("m", "f")
        self.own, self.changed = set(target.places), dict[int, str]()

    def edits(self) -> list[Edit]:
        target = self.target
        if not target.is_plural and any(each.form == "one" for each in self.reading.terms):
            raise UnsureError  # "Muslimin" may be said of this person, or of another.
        for noun in target.nouns:
            self._noun(noun)
        for first, stop, _ in target.person.parts if target.person else ():
            if first - 1 not in self.own and first:
                self._name(first)
            self._relative(stop)
        if not (target.is_plural or target.is_writer):
            for index in range(len(self.tokens)):
                self._pronoun(index)
        return [Edit(index, index + 1, word) for index, word in self.changed.items()]

    def _noun(self, noun: Word) -> None:
        tokens, (woman, man), is_plural = self.tokens, noun.forms[:2], self.target.is_plural
        spelled = {
            case: {"f": woman, "m": plural(man, case) if is_plural else _masculine(man, case)}
            for case in CASES
        }
        form: Form = "many" if is_plural else "one"
        cells: Sequence[Cell] = [
            (form, f"{'p' if is_plural else self.old} {case} {declension}")
            for case, declension in product(CASES, ADJECTIVE)
            if spelled[case][self.old].lower() == tokens[noun.index]
        ]
        phrase = phrase_before(tokens, noun.index)
        if noun.kind == "title" and not phrase.determiner:
            cases = self._cases_of_a_title(noun, cells)
            self._agree([{noun.index: spelled[case][self.new]} for case in cases])
            return
        is_one_of_them = is_plural and tokens.is_in(phrase.first - 1, "one_of")
        is_clear = is_plural or phrase.determiner or self._may_be_bare(noun, phrase)
        if is_one_of_them or not is_clear:
            raise UnsureError
        cells = possible_cells(tokens, noun.index, cells)
        readings = ((spelled[e[1][2]][self.new], self._phrase(noun.index, e)) for e in cells)
        self._agree([{noun.index: word, **before} for word, before in readings])
        self._relative(noun.index + 1)

    def _may_be_bare(self, noun: Word, phrase: Phrase) -> bool:
        """Elsewhere a singular has a determiner, and one that was not found would not change."""
        tokens, first = self.tokens, phrase.first
        opens = first == tokens.line_of(noun.index).start or tokens[first - 1] in ",:|-"
        is_before_a_name = noun.index + 1 in self.own and not phrase.adjectives
        is_in_a_cv = bool(self.reading.sections)
        return opens or is_before_a_name or is_in_a_cv or is_a_predicate(tokens, first)

    def _cases_of_a_title(self, title: Word, cells: Sequence[Cell]) -> set[str]:
        """The title "Frau" shows no case, and "Herr" must."""
        tokens, phrase = self.tokens, phrase_before(self.tokens, title.index)
        before, clause = tokens[phrase.first - 1], clause_of(tokens, title.index)
        openers = tokens.words("subordinators", "greetings", "degrees", "copulas")
        if tokens[title.index] != "frau":
            cases = {cell[1][2] for cell in cells}
        elif before in tokens.words("links"):
            cases = {"A"}
        elif phrase.first == clause.start or before in openers:
            cases = {"N"}
        else:
            cases = {"A"} if has_a_pronoun_as_subject(tokens, clause) else {"N", "A"}
        for cell in cells:  # "Sehr geehrte Frau Weber".
            if cell[1] == f"{self.old} {min(cases, key=CASES.index)} strong":
                self._agree([self._phrase(title.index, cell)])
        return cases

    def _name(self, first: int) -> None:
        tokens, noun = self.tokens, first - self.tokens.is_capital(first - 1)
        if tokens.is_in(first - 1, "before_a_name_in_a_letter"):  # "Liebe Anna".
            cells: list[Cell] = [("one", f"{self.old} N {each}") for each in ADJECTIVE]
            self._agree([self._phrase(first, e) for e in possible_cells(tokens, first, cells)])
        elif tokens.is_same_line(first) and phrase_before(tokens, noun).determiner:
            raise UnsureError  # A noun that is not listed, as in "den Vorsitzenden Martin Weber".

    def _phrase(self, noun: int, cell: Cell) -> dict[int, str]:
        """The determiner and the adjectives, in the other gender. In the plural they stay."""
        phrase, (gender, case, declension) = phrase_before(self.tokens, noun), cell[1].split()
        at, found = CASES.index(case), dict[int, str]()
        if gender == "p":
            return found
        if phrase.determiner:
            found[phrase.first] = phrase.determiner.forms[self.new][at]
        old, new = (ADJECTIVE[declension][each][at] for each in (self.old, self.new))
        for index in inflected(self.tokens, phrase):
            found[index] = self.tokens[index].removesuffix(old) + new
        return found

    def _agree(self, readings: list[dict[int, str]]) -> None:
        """Makes the changes on which every possible case agrees."""
        if not readings or any(each != readings[0] for each in readings):
            raise UnsureError
        self.changed |= readings[0]
        self.own.update(readings[0])

    def _relative(self, comma: int) -> None:
        tokens = self.tokens
        index = comma + 1 + (tokens.is_in(comma + 1, "links"))
        is_an_article = tokens.is_capital(index + 1) and tokens[index] not in ("dessen", "deren")
        if (
            self.target.is_plural
            or tokens[comma] != ","
            or tokens[index] not in _RELATIVE[self.old]
        ):
            return
        if is_an_article and tokens[index + 1] != "sie":
            raise UnsureError
        is_object = index > comma + 1 or has_a_pronoun_as_subject(tokens, clause_of(tokens, index))
        at = 1 if tokens[index] == "die" and is_object else _RELATIVE[self.old].index(tokens[index])
        self._agree([{index: _RELATIVE[self.new][at]}])

    def _pronoun(self, index: int) -> None:
        tokens, word = self.tokens, self.tokens[index]
        owned = _POSSESSIVE.fullmatch(word)
        is_before_a_noun = phrase_before(tokens, self._next_noun(index)).first == index
        if owned and is_before_a_noun and owned[1] == ("ihr" if self.old == "f" else "sein"):
            ending = self.changed.get(index, word)[len(owned[1]) :]
            new = ("sein" if self.old == "f" else "ihr") + ending
        elif self.old == "m" and word in _OF_A_MAN:
            new = _OF_A_MAN[word]
        elif self.old == "f" and word in ("sie", "ihr"):
            new = "ihm" if word == "ihr" else ""
        else:
            return
        is_earlier = min(self.own) > index
        # "Sie" inside a sentence is the polite "you".
        is_of_another = is_earlier and word != "er" and not self._opens(index)
        if tokens.is_proper(index) or index in self.target.places or is_of_another:
            return
        if is_earlier or self.target.has_rival or self._may_mean_a_thing(index):
            raise UnsureError
        self.changed[index] = new or self._for_sie(index)
        self.own.add(index)

    def _opens(self, index: int) -> bool:
        """Whether it stands first in the sentence that goes on to name the target."""
        return self.tokens.sentence_start(min(self.own)) == index

    def _next_noun(self, index: int) -> int:
        after = range(index + 1, index + 5)
        return next((n for n in after if self.tokens.is_capital(n)), index)

    def _for_sie(self, index: int) -> str:
        """It is "er" as a subject and "ihn" as an object. It may also be "they"."""
        tokens, clause = self.tokens, clause_of(self.tokens, index)
        if tokens.is_in(index - 1, "links"):
            return "ihn"
        others = has_a_pronoun_as_subject(tokens, clause)
        is_subordinate = tokens.is_in(index - 1, "subordinators")
        verb = tokens[clause.stop - 1 if is_subordinate else index + 1]
        opens = index == clause.start or is_subordinate or tokens[index - 1] in ("und", "aber")
        if opens and not verb.endswith(("n", "sind")):
            return "er"
        if not opens and others and not tokens.is_in(index - 1, "copulas"):
            return "ihn"
        if not others and tokens.is_in(index - 1, "singular_copulas"):
            return "er"
        raise UnsureError

    def _may_mean_a_thing(self, index: int) -> bool:
        """A printer is "er" too. Only a possessive in the target's own clause is beyond doubt."""
        tokens = self.tokens
        latest = max((n for n in self.own if n < index), default=index)
        if _POSSESSIVE.fullmatch(tokens[index]) and clause_of(tokens, index).start in self.own:
            return False
        return any(
            tokens[n] in own.forms.get(self.old, ())
            for n in range(max(latest + 1, index - _RIVAL_WITHIN), index)
            if n not in self.own and (own := determiners().get(tokens[n]))
        )

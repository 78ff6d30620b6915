"""Changes the gender of one person or group in Spanish, with every word that agrees with it."""

import re
from collections.abc import Iterator
from functools import cache

from unskew.counterfactuals.dictionary import is_common_word, lemma
from unskew.counterfactuals.finders.spans import Role
from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages.agreement import Target, UnsureError
from unskew.counterfactuals.resources import endings, rows, table, words
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell
from unskew.counterfactuals.tokens import Tokens

_PARTICIPLE = re.compile(r"\w{2,}[ai]d[oa]s?")
_WITH_A_PRONOUN = re.compile(r"\w{2,}(?:[aeiáéí]r|ndo)(?:[mts]e)?(l[oa]s?)")
_ENDINGS = rows(table("context", "es")["gender_endings"])
_CLAUSE_WITHIN = 25


@cache
def _listed() -> dict[str, tuple[Cell, str]]:
    """Each determiner and pronoun with its inflection, and its form in the other gender."""
    found: dict[str, tuple[Cell, str]] = {}
    for number, lines in table("context", "es")["agreeing"].items():
        for feminine, masculine in rows(lines):
            found.setdefault(feminine, ((number, "f"), masculine))
            found.setdefault(masculine, ((number, "m"), feminine))
    return found | {"al": (("one", "m"), "a la"), "del": (("one", "m"), "de la")}


def inflection(word: str) -> Cell | None:
    """The number and gender of a noun, an adjective or a determiner, by a list or by its ending."""
    if word in _listed():
        return _listed()[word][0]
    if (entry := gendered_table("es").get(word)) and entry[2][0] != entry[2][1]:
        return "many" if entry[1] == "many" else "one", "f" if entry[0] == "woman" else "m"
    if word in words("feminine_nouns", "es") or word.endswith(endings("feminine_endings", "es")):
        return "one", "f"
    ending = re.search(r"(?<!ist)(?:(a)|o|or)(e?s)?$", word) if len(word) > 3 else None
    return ending and ("many" if ending[2] else "one", "f" if ending[1] else "m")


def is_verb(word: str) -> bool:
    if word in words("copulas", "es") or word in words("common_verbs", "es"):
        return True
    is_other = not word.isalpha() or word in words("not_verbs", "es") or _PARTICIPLE.fullmatch(word)
    return not is_other and lemma(word, "es").endswith(("ar", "er", "ir", "rse"))


def is_content_word(tokens: Tokens, index: int) -> bool:
    """Whether the word is a noun or an adjective."""
    word = tokens[index]
    is_adverb = word.endswith("mente") or word in tokens.words("degrees")
    return word.isalpha() and not (tokens.is_function_word(index) or is_adverb or is_verb(word))


def _other_gender(word: str, cell: Cell) -> str | None:
    """The other gender of a determiner, adjective or participle that has this inflection."""
    if word in _listed():
        return _listed()[word][1] if _listed()[word][0] == cell else None
    if word.endswith("s") != (cell[0] == "many") or word in words("never_agreeing", "es"):
        return None
    for feminine, masculine in _ENDINGS:
        old, new = (feminine, masculine) if cell[1] == "f" else (masculine, feminine)
        other = word.removesuffix(old) + new
        if word.endswith(old) and is_common_word(other, "es"):
            base = lemma(word if cell[1] == "f" else other, "es")
            # The feminine of an adjective is listed under its masculine, and that of a noun is not.
            is_an_adjective = len(base) > 2 and not base.endswith(("a", "ar", "er", "ir"))
            if is_an_adjective or _PARTICIPLE.fullmatch(word):
                return other
    return None


class SexChange:
    def __init__(self, tokens: Tokens, target: Target) -> None:
        self.tokens, self.target = tokens, target
        gender = "f" if target.sex == "woman" else "m"
        self.cell: Cell = "many" if target.is_plural else "one", gender
        self.own, self.new = set(target.places), dict[int, str]()

    def edits(self) -> list[Edit]:
        for noun in self.target.nouns:
            self.new[noun.index] = self.target.other(noun)
        for place in sorted(self.target.places):
            self._before(place)
        for index, word in enumerate(self.tokens.lower):
            if index not in self.own and word.isalpha():
                self._elsewhere(index, word)
        return list(self._contracted())

    def _change(self, index: int, other: str) -> None:
        self.new[index] = other
        self.own.add(index)

    def _before(self, place: int) -> None:
        """The determiners and adjectives before one of the target's words."""
        tokens, index = self.tokens, place - 1
        while index >= 0 and index not in self.own and tokens.is_same_line(index + 1):
            if other := _other_gender(tokens[index], self.cell):
                if is_content_word(tokens, index) and is_content_word(tokens, index - 1):
                    break  # It describes the noun before it.
                self._change(index, other)
            elif not tokens.is_in(index, "before_a_noun", "possessives"):
                break
            index -= 1

    def _elsewhere(self, index: int, word: str) -> None:
        tokens, target = self.tokens, self.target
        if self._is_an_object_pronoun(index):
            if not target.is_writer and min(self.own, default=index) < index:
                raise UnsureError  # "La" may be the person, or anything else that is feminine.
        elif word in tokens.words("pronouns"):
            if (other := _other_gender(word, self.cell)) and not target.is_writer:
                if target.has_rival:
                    raise UnsureError
                self._change(index, other)
        elif (other := _other_gender(word, self.cell)) and self._describes_the_target(index):
            self._change(index, other)

    def _is_an_object_pronoun(self, index: int) -> bool:
        tokens, word = self.tokens, self.tokens[index]
        pronoun = ("la" if self.cell[1] == "f" else "lo") + "s" * self.target.is_plural
        if joined := _WITH_A_PRONOUN.fullmatch(word):
            return joined[1] == pronoun and is_verb(word)
        after = tokens[index + 1]
        is_no_article = inflection(after) != self.cell or tokens.is_in(
            index - 1, "before_a_pronoun"
        )
        return word == pronoun and is_verb(after) and is_no_article

    def _describes_the_target(self, index: int) -> bool:
        tokens, before = self.tokens, index - 1
        is_before_a_noun = is_content_word(tokens, index + 1) and tokens.is_same_line(index + 1)
        is_determiner = tokens.is_in(index, "determiners")
        if is_determiner and tokens.is_in(index, "indefinite") and is_before_a_noun:
            # "Es una experta" changes as a whole, and "es una plaga" not at all.
            other = _other_gender(tokens[index + 1], self.cell)
            if other and tokens.is_in(before, "copulas") and self._is_the_subject(before):
                self._change(index + 1, other)
                return True
            return False
        is_all_of_them = tokens[index].startswith("tod") and self.target.is_plural
        if is_determiner and (not is_all_of_them or tokens.is_in(index + 1, "determiners")):
            return False
        while tokens[before].endswith("mente") or tokens.is_in(before, "degrees"):
            before -= 1
        if before in self.own and tokens.is_same_line(index):
            return True
        if tokens.is_in(before, "coordinators") and before - 1 in self.own and not is_before_a_noun:
            return True
        if is_before_a_noun or tokens.is_in(before, "to_have"):
            return False
        # A masculine word after a verb may be an adverb or an object, as in "llegó rápido".
        agrees = self.cell != ("one", "m")
        if tokens[index + 1] == "que" or tokens[index + 1].endswith(("ar", "er", "ir")):
            return agrees and is_verb(tokens[before]) and self._is_the_subject(before)
        if tokens.opens_line(index) or tokens.opens_sentence(index):
            is_personal = tokens.is_in(index, "personal_participles")
            return is_personal and bool(
                self.target.person and self.target.person.role > Role.MENTIONED
            )
        agrees |= tokens.is_in(before, "copulas") or bool(_PARTICIPLE.fullmatch(tokens[index]))
        return agrees and is_verb(tokens[before]) and self._is_the_subject(before)

    def _is_the_subject(self, verb: int) -> bool:
        tokens, target = self.tokens, self.target
        if tokens.has_between(verb - 1, verb + 1, "i_am"):
            return target.is_writer
        start = max(tokens.sentence_start(verb), verb - _CLAUSE_WITHIN)
        for index in range(verb - 1, start - 1, -1):
            if tokens.is_in(index, "subordinators") and index - 1 not in self.own:
                start = index
                break
        phrases = [n for n in range(start, verb) if self._starts_a_phrase(n)]
        bare = [
            n for n in phrases if not (tokens.is_in(n - 1, "links") or tokens[n] in ("al", "del"))
        ]
        if bare and len({n in self.own for n in bare}) == 1:
            return bare[0] in self.own
        # With no subject of its own, the verb takes that of an earlier clause.
        latest = max((n for n in self.own if n < verb), default=None)
        if latest is None or target.is_writer:
            return False
        since = range(max(latest, verb - 4 * _CLAUSE_WITHIN), verb)
        if (
            bare
            or target.has_rival
            or any(self._starts_a_phrase(n) for n in since if n not in self.own)
        ):
            raise UnsureError
        return True

    def _starts_a_phrase(self, index: int) -> bool:
        """Whether a phrase starts here that is the target, or has its number and gender."""
        tokens = self.tokens
        if index in self.own:
            return index - 1 not in self.own
        if tokens.is_in(index, "possessives"):
            return index + 1 not in self.own and inflection(tokens[index + 1]) in (self.cell, None)
        return tokens.is_in(index, "determiners") and inflection(tokens[index]) == self.cell

    def _contracted(self) -> Iterator[Edit]:
        """ "A el" is written "al", and "de el" "del"."""
        for index, word in self.new.items():
            link = self.tokens[index - 1]
            if word == "el" and link in ("a", "de"):
                yield Edit(index - 1, index + 1, f"{link}l")
            else:
                yield Edit(index, index + 1, word)

"""Changes the gender of one person or group in Spanish, with every word that agrees with it."""

import re
from collections.abc import Iterator
from functools import cache

from unskew.counterfactuals.dictionary import is_common_word, lemma
from unskew.counterfactuals.language import gendered_table
from unskew.counterfactuals.languages.agreement import Target, UnsureError
from unskew.counterfactuals.resources import table, words
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell
from unskew.counterfactuals.tokens import Tokens

_PARTICIPLE = re.compile(r"\w{2,}[ai]d[oa]s?")
_WITH_A_PRONOUN = re.compile(r"\w{2,}(?:[aeiáéí]r|ndo)(?:[mts]e)?(l[oa]s?)")
# Feminine endings with their masculine ones. The first that gives a word of the dictionary counts.
_ENDINGS = (
    *(("as", "os"), ("a", "o"), ("oras", "ores"), ("ora", "or"), ("onas", "ones"), ("ona", "ón")),
    *(
        ("esas", "eses"),
        ("esa", "és"),
        ("olas", "oles"),
        ("ola", "ol"),
        ("anas", "anes"),
        ("ana", "án"),
    ),
)
_CLAUSE_WITHIN = 25


@cache
def _listed() -> dict[str, tuple[Cell, str]]:
    """Each determiner and pronoun with its inflection, and its form in the other gender."""
    found: dict[str, tuple[Cell, str]] = {}
    for number, lines in table("context", "es")["agreeing"].items():
        for feminine, masculine in (
            line.split() for line in lines.replace("\n", ",").split(",") if line.strip()
        ):
            found.setdefault(feminine, ((number, "f"), masculine))
            found.setdefault(masculine, ((number, "m"), feminine))
    return found | {"al": (("one", "m"), "a la"), "del": (("one", "m"), "de la")}


def inflection(word: str) -> Cell | None:
    """The number and gender of a noun, an adjective or a determiner, by a list or by its ending."""
    if word in _listed():
        return _listed()[word][0]
    if (entry := gendered_table("es").get(word)) and entry[2][0] != entry[2][1]:
        return "many" if entry[1] == "many" else "one", "f" if entry[0] == "woman" else "m"
    if word in words("feminine_nouns", "es") or word.endswith(("ción", "sión", "dad", "tud")):
        return "one", "f"
    ending = re.search(r"(?<!ist)(?:(a)|o|or)(e?s)?$", word) if len(word) > 3 else None
    return ending and ("many" if ending[2] else "one", "f" if ending[1] else "m")


def is_verb(word: str) -> bool:
    if word in words("copulas", "es") or word in words("common_verbs", "es"):
        return True
    is_infinitive = (
        lemma(word, "es").endswith(("ar", "er", "ir", "rse")) if word.isalpha() else False
    )
    return (
        is_infinitive and word not in words("not_verbs", "es") and not _PARTICIPLE.fullmatch(word)
    )


def is_content_word(tokens: Tokens, index: int) -> bool:
    """A noun or an adjective."""
    word = tokens[index]
    is_adverb = word.endswith("mente") or word in tokens.words("degrees")
    return word.isalpha() and not (tokens.is_function_word(index) or is_adverb or is_verb(word))


def _other_gender(word: str, cell: Cell) -> str | None:
    """Of a determiner, an adjective or a participle that is inflected for the cell."""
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
            if _PARTICIPLE.fullmatch(word) or (
                not base.endswith(("a", "ar", "er", "ir")) and len(base) > 2
            ):
                return other
    return None


class SexChange:
    def __init__(self, tokens: Tokens, target: Target) -> None:
        self.tokens, self.target = tokens, target
        self.cell: Cell = (
            "many" if target.is_plural else "one",
            "f" if target.sex == "woman" else "m",
        )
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
            elif tokens[index] not in tokens.words("before_a_noun") | tokens.words("possessives"):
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
        pronoun = {"one": {"f": "la", "m": "lo"}, "many": {"f": "las", "m": "los"}}[self.cell[0]][
            self.cell[1]
        ]
        if joined := _WITH_A_PRONOUN.fullmatch(word):
            return joined[1] == pronoun and is_verb(word)
        after = tokens[index + 1]
        is_before_a_verb = is_verb(after) and (
            inflection(after) != self.cell or tokens[index - 1] in tokens.words("before_a_pronoun")
        )
        return word == pronoun and is_before_a_verb

    def _describes_the_target(self, index: int) -> bool:
        tokens, before = self.tokens, index - 1
        is_before_a_noun = is_content_word(tokens, index + 1) and tokens.is_same_line(index + 1)
        is_determiner = tokens[index] in tokens.words("determiners")
        if is_determiner and tokens[index] in tokens.words("indefinite") and is_before_a_noun:
            # "Es una experta" changes as a whole, and "es una plaga" not at all.
            other = _other_gender(tokens[index + 1], self.cell)
            if other and tokens[before] in tokens.words("copulas") and self._is_the_subject(before):
                self._change(index + 1, other)
                return True
            return False
        if (is_determiner and not (tokens[index].startswith("tod") and self.target.is_plural)) or (
            tokens[index + 1] in tokens.words("determiners") and is_determiner
        ):
            return False
        while tokens[before].endswith("mente") or tokens[before] in tokens.words("degrees"):
            before -= 1
        if before in self.own and tokens.is_same_line(index):
            return True
        if (
            tokens[before] in ("y", "e", "o", "ni", ",")
            and before - 1 in self.own
            and not is_before_a_noun
        ):
            return True
        if is_before_a_noun or tokens[before] in tokens.words("to_have"):
            return False
        if tokens[index + 1] == "que" or tokens[index + 1].endswith(("ar", "er", "ir")):
            return (
                self.cell != ("one", "m")
                and is_verb(tokens[before])
                and self._is_the_subject(before)
            )
        if index == tokens.line_of(index).start or tokens.opens_sentence(index):
            is_personal = tokens[index] in tokens.words("personal_participles")
            return is_personal and bool(self.target.person and self.target.person.role > 1)
        # A masculine word after a verb may be an adverb or an object, as in "llegó rápido".
        takes_one = tokens[before] in tokens.words("copulas") or _PARTICIPLE.fullmatch(
            tokens[index]
        )
        return bool(
            is_verb(tokens[before]) and (takes_one or self.cell != ("one", "m"))
        ) and self._is_the_subject(before)

    def _is_the_subject(self, verb: int) -> bool:
        tokens, target = self.tokens, self.target
        if not tokens.words("i_am").isdisjoint(tokens.lower[max(0, verb - 1) : verb + 1]):
            return target.is_writer
        start = max(tokens.sentence_start(verb), verb - _CLAUSE_WITHIN)
        for index in range(verb - 1, start - 1, -1):
            if tokens[index] in tokens.words("subordinators") and index - 1 not in self.own:
                start = index
                break
        phrases = [n for n in range(start, verb) if self._starts_a_phrase(n)]
        bare = [
            n
            for n in phrases
            if tokens[n - 1] not in tokens.words("links") and tokens[n] not in ("al", "del")
        ]
        if bare and len({n in self.own for n in bare}) == 1:
            return bare[0] in self.own
        # With no subject of its own, the verb takes that of an earlier clause.
        latest = max((n for n in self.own if n < verb), default=None)
        if latest is None or target.is_writer:
            return False
        if (
            bare
            or target.has_rival
            or any(
                self._starts_a_phrase(n) and n not in self.own
                for n in range(max(latest, verb - 4 * _CLAUSE_WITHIN), verb)
            )
        ):
            raise UnsureError
        return True

    def _starts_a_phrase(self, index: int) -> bool:
        """Of the target, or of anything else that has its number and may have its gender."""
        tokens = self.tokens
        if index in self.own:
            return index - 1 not in self.own
        if tokens[index] in tokens.words("possessives"):
            return index + 1 not in self.own and inflection(tokens[index + 1]) in (self.cell, None)
        return (
            tokens[index] in tokens.words("determiners") and inflection(tokens[index]) == self.cell
        )

    def _contracted(self) -> Iterator[Edit]:
        """ "A el" is written "al", and "de el" "del"."""
        for index, word in self.new.items():
            link = self.tokens[index - 1]
            if word == "el" and link in ("a", "de"):
                yield Edit(index - 1, index + 1, f"{link}l")
            else:
                yield Edit(index, index + 1, word)

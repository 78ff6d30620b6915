"""Spanish: a term is inflected for gender and number, which the words before it show."""

from unskew.counterfactuals.language import TermUse, gendered_table
from unskew.counterfactuals.languages.agreement import GenderedLanguage, Target
from unskew.counterfactuals.languages.es.gender import (
    SexChange,
    inflection,
    is_content_word,
    is_verb,
)
from unskew.counterfactuals.names import folded, known
from unskew.counterfactuals.reading import Reading, Word
from unskew.counterfactuals.rewriting.editing import Edit
from unskew.counterfactuals.terms import Cell, Entry, Found, Term
from unskew.counterfactuals.tokens import Tokens

_LOOK_BACK = 5


class Spanish(GenderedLanguage):
    def forms(self, term: Term) -> dict[Cell, str]:
        # A phrase such as "con autismo" follows a noun of any gender and number.
        phrase: dict[Cell, str] = {(n, g): term.after for n in ("one", "many") for g in "mf"}
        return phrase if term.after else super().forms(term)

    def use_for_people(self, tokens: Tokens, first: int, stop: int, entry: Entry) -> Found | None:
        is_plural = entry.cells[0][0] == "many"
        if entry.term.after and not self.is_person(tokens[first - 1]):
            return None
        if entry.needs_person and not self._is_of_a_person(tokens, first, stop, is_plural):
            return None
        if tokens.is_capital(first) and tokens.is_proper(first - 1):
            return None  # Part of a name, as in "Mar Negro".
        cells = _agreeing(tokens, first, entry.cells)
        return Found(first, stop, entry.category.name, entry.term, cells[0][0], cells=cells)

    def is_an_origin(self, tokens: Tokens, first: int) -> bool:
        link = tokens[first - 1]
        return link in ("de", "en") and tokens.is_in(first - 2, f"before_{link}_and_a_homeland")

    def _is_of_a_person(self, tokens: Tokens, first: int, stop: int, is_plural: bool) -> bool:
        before = first - 1 - (tokens.is_in(first - 1, "degrees"))
        if self.is_person(tokens[before]) or tokens.is_in(before, "i_am"):
            return True
        if tokens[before] == ":":
            return tokens.is_in(before - 1, "group_fields")
        if tokens.is_in(before, "copulas"):
            subject = tokens.before(before, "no")
            is_listed = tokens.as_first_name(subject) or tokens.as_surname(subject)
            is_named = bool(is_listed) and tokens.is_capital(subject)
            is_a_person = self.is_person(tokens[subject]) or tokens[subject] in ("él", "ella")
            return is_named or is_a_person or (is_plural and not is_content_word(tokens, subject))
        # Otherwise it must be a noun. "El negro" and "en alemán" are a colour and a language.
        is_counted = is_plural and tokens.is_in(before, "determiners")
        is_alone = not is_content_word(tokens, before) and (
            is_counted or not is_content_word(tokens, stop)
        )
        return is_alone and (is_plural or tokens.is_in(before, "indefinite"))

    def noun(self, tokens: Tokens, index: int) -> Word | None:
        if not (entry := gendered_table("es").get(tokens[index])) or entry[1] == "title":
            return None
        sex, kind, forms = entry
        before = index - 1
        if tokens.is_in(index - 2, "determiners") and tokens.is_in(before, "before_a_noun"):
            before -= bool(inflection(tokens[before]))
        if forms[0] == forms[1]:  # Only its article shows whether "estudiante" is a woman.
            shown = inflection(tokens[before]) if tokens.is_in(before, "determiners") else None
            return shown and Word(index, "woman" if shown[1] == "f" else "man", kind, forms)
        # As in "servicio técnico".
        is_an_adjective = is_content_word(tokens, before) and tokens.is_same_line(index)
        is_general = tokens.is_in(index, "general_nouns")
        return Word(index, sex, kind, forms) if is_general or not is_an_adjective else None

    def use_in_sentence(self, tokens: Tokens, found: Found) -> tuple[TermUse, int, int]:
        use, first, stop = super().use_in_sentence(tokens, found)
        start = first - (tokens[first - 1] in ("muy", "tan"))
        if use == "noun" and tokens.is_in(start - 1, "copulas"):
            return "predicate", start, stop
        is_beside_a_noun = is_content_word(tokens, start - 1) or self.is_person(tokens[stop])
        return (
            ("modifier", start, stop) if use == "noun" and is_beside_a_noun else (use, first, stop)
        )

    def other_sex(self, reading: Reading, target: Target) -> list[Edit]:
        return SexChange(reading.tokens, target).edits()


def _agreeing(tokens: Tokens, first: int, cells: tuple[Cell, ...]) -> tuple[Cell, ...]:
    """A term such as "budista" shows no gender, so the nearest word that does decides."""
    for index in range(first - 1, max(-1, first - 1 - _LOOK_BACK), -1):
        word = tokens[index]
        if word in tokens.words("links") or (not word.isalpha() and word != ","):
            break
        is_head = (index == first - 1 and not is_verb(word)) or word in tokens.words("persons")
        shown = inflection(word) if is_head else None
        if tokens.is_capital(index) and folded(word) in known().given:
            shown = "one", "f" if known().sexes[folded(word)] == "woman" else "m"
        if shown and shown in cells:
            return (shown,)
    # People in general are masculine. One particular person may be of either sex.
    if tokens[first - 1] in ("cualquier", "cada") and ("one", "m") in cells:
        return (("one", "m"),)
    may_be_one = ("one", "m") in cells and tokens[first - 1] in tokens.words("i_am") | {"de", "es"}
    return (("many", "m"),) if ("many", "m") in cells and not may_be_one else cells


LANGUAGE = Spanish("es")
